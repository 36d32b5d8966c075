"""`tal evaluate`."""

import json
from argparse import Namespace
from pathlib import Path

from pipeline.commands.options import Group, add_command, positive
from pipeline.core.console import say
from pipeline.localizing.evaluation import evaluate


def add(group: Group) -> None:
    summary = "score a submission: AUC, AR@AN, and mAP if rows have labels"
    parser = add_command(group, "evaluate", execute, summary)
    parser.add_argument("labels", type=Path)
    parser.add_argument("submission", type=Path, help="a .json or .zip file")
    parser.add_argument(
        "--max-proposals", type=positive, default=100, help="the budget a video (default: 100)"
    )
    parser.add_argument(
        "--max-tiou",
        type=float,
        default=0.9,
        help="the last threshold (default: 0.9; ActivityNet: 0.95)",
    )
    parser.add_argument(
        "--subset",
        choices=("train", "validation", "test"),
        help="score only this part of the labels",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def execute(arguments: Namespace) -> None:
    scores = evaluate(
        arguments.labels,
        arguments.submission,
        arguments.max_proposals,
        arguments.max_tiou,
        arguments.subset,
    )
    say(json.dumps(scores.as_json()) if arguments.json else str(scores))
