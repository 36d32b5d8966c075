"""`tal weak`."""

from argparse import Namespace
from pathlib import Path

from pipeline.commands import check, predict
from pipeline.commands.options import Group, add_command, add_training, request
from pipeline.core.console import say
from pipeline.families import WEAK, load_model
from pipeline.formats.labels import write_labels
from pipeline.runs.outputs import check_output
from pipeline.runs.paths import STAGES, RunPaths
from pipeline.stages import run_stages
from pipeline.weak.labelling import model_labels

RUN = "runs/weak"


def add(group: Group) -> None:
    weak = group.add_parser("weak", help="localize actions from video-level labels")
    steps = weak.add_subparsers(required=True, metavar="STEP")
    add_training(add_command(steps, "train", train, "all seven stages, with the weak model"), RUN)
    check.add(steps, WEAK, RUN)
    predict.add(steps, RUN)
    summary = "write the training videos' detections as labels for BMN"
    parser = add_command(steps, "label", label, summary)
    parser.add_argument("--run", type=Path, default=Path(RUN))
    parser.add_argument("--out", type=Path, required=True, help="a new .json file")


def train(arguments: Namespace) -> None:
    run_stages(WEAK, STAGES, request(arguments))


def label(arguments: Namespace) -> None:
    check_output(arguments.out, (), (".json",))
    labels = model_labels(RunPaths(arguments.run), load_model(arguments.run))
    made = labels.having(video for video in labels.videos.values() if video.model_made)
    written = write_labels(arguments.out, labels)
    counts = f"{made.action_count} model-labelled actions in {len(made.videos)} videos"
    say(f"weak: {counts}, in {written}")
