"""`tal two-stream`."""

from argparse import Namespace

from more_itertools import chunked

from pipeline.commands.options import (
    Group,
    add_command,
    add_predicting,
    add_training,
    request,
)
from pipeline.core import runtime
from pipeline.core.console import progress, say
from pipeline.core.errors import MOST_SHOWN, UserError, attempt, raise_all
from pipeline.core.parallel import in_parallel
from pipeline.families import load_classifier
from pipeline.formats import folders
from pipeline.formats.inputs import list_inputs
from pipeline.formats.submission import write_classes
from pipeline.runs.outputs import check_output
from pipeline.two_stream.settings import STEPS
from pipeline.two_stream.steps import run_steps

RUN = "runs/two-stream"
SUMMARIES = {
    "train": "all four steps, skipping those that are current",
    "flow": "1: compute and cache optical flow",
    "spatial": "2: train the stream on frames",
    "temporal": "3: train the stream on flow",
    "fusion": "4: train the fusion, then export and test",
}


def add(group: Group) -> None:
    parser = group.add_parser("two-stream", help="classify clips from appearance and motion")
    steps = parser.add_subparsers(dest="step", required=True, metavar="STEP")
    for name, summary in SUMMARIES.items():
        add_training(add_command(steps, name, train, summary), RUN)
    parser = add_command(steps, "predict", predict, "rank the classes of clips")
    add_predicting(parser, RUN, "a .json file")


def train(arguments: Namespace) -> None:
    is_whole = arguments.step in ("train", "fusion")
    names = STEPS if is_whole else STEPS[: STEPS.index(arguments.step) + 1]
    run_steps(names, request(arguments))


def predict(arguments: Namespace) -> None:
    inputs = list_inputs(arguments.inputs, folders.is_video)
    check_output(arguments.out, inputs.values(), (".json",))
    classifier = load_classifier(arguments.run, arguments.device)
    clips = (
        clip
        for paths in chunked(inputs.values(), 4 * runtime.threads())  # few in memory at once
        for clip in in_parallel(attempt(classifier.read), paths)
    )
    results = [
        clip if isinstance(clip, UserError) else classifier.predict(clip)
        for clip in progress(clips, "clips", len(inputs))
    ]
    ranked = {n: own for n, own in zip(inputs, results, strict=True) if isinstance(own, list)}
    if ranked:
        for name, [(label, score), *_] in list(ranked.items())[:MOST_SHOWN]:
            say(f"  {name}: {label} ({score:.0%})")
        written = write_classes(arguments.out, ranked)
        say(f"predict: the classes of {len(ranked)} clips, in {written}")
    raise_all(results)
