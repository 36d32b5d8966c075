"""`tal weak`."""

from argparse import Namespace
from pathlib import Path

from pipeline.commands import predict
from pipeline.commands.options import Group, add_command, add_training, changes, run_folder
from pipeline.runs.outputs import check_output

RUN = "runs/weak"


def add(group: Group) -> None:
    weak = group.add_parser("weak", help="localize actions from video-level labels")
    steps = weak.add_subparsers(required=True, metavar="STEP")
    add_training(add_command(steps, "train", train, "all seven stages, with the weak model"), RUN)
    predict.add(steps, RUN)
    summary = "write the training videos' detections as labels for BMN"
    parser = add_command(steps, "label", label, summary)
    parser.add_argument("--run", type=Path, default=Path(RUN))
    parser.add_argument("--out", type=Path, required=True, help="a new .json file")


def train(arguments: Namespace) -> None:
    from pipeline.weak.steps import train

    train(arguments.data, run_folder(arguments), arguments.config, changes(arguments))


def label(arguments: Namespace) -> None:
    from pipeline.weak.labelling import write_model_labels

    check_output(arguments.out, (), (".json",))
    write_model_labels(arguments.run, arguments.out)
