"""`tal evaluate`."""

import json
from argparse import Namespace
from pathlib import Path

from pipeline.commands.options import Group, add_command, positive
from pipeline.core.console import say
from pipeline.localizing.evaluation import evaluate


def numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def add(group: Group) -> None:
    summary = "score a submission: AUC and AR@AN, and with classes mAP, F1, edit score and accuracy"
    parser = add_command(group, "evaluate", execute, summary)
    parser.add_argument("labels", type=Path, help="a label file, or a folder of them")
    parser.add_argument("submission", type=Path, help="a .json, .zip or .csv file")
    parser.add_argument(
        "--max-proposals", type=positive, default=100, help="the budget a video (default: 100)"
    )
    thresholds = parser.add_mutually_exclusive_group()
    thresholds.add_argument(
        "--tious",
        type=numbers,
        metavar="FIRST,LAST,STEP",
        help="the thresholds, as in 0.3,0.7,0.1, or a single one",
    )
    thresholds.add_argument(
        "--max-tiou",
        type=float,
        default=0.9,
        help="the last threshold (default: 0.9; ActivityNet: 0.95)",
    )
    parser.add_argument(
        "--tolerance",
        type=float,
        metavar="SECONDS",
        help="how near an instant a row must be (default: two frames)",
    )
    parser.add_argument("--fps", type=float, help="the rate of labels that count in frames")
    parser.add_argument(
        "--subset",
        choices=("train", "validation", "test"),
        help="score only this part of the labels",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def execute(arguments: Namespace) -> None:
    options = "max_proposals", "max_tiou", "subset", "tious", "tolerance", "fps"
    given = {name: getattr(arguments, name) for name in options}
    scores = evaluate(arguments.labels, arguments.submission, **given)
    say(json.dumps(scores.as_json()) if arguments.json else str(scores))
