"""`tal ensemble`."""

from argparse import Namespace
from pathlib import Path

from pipeline.commands.options import Group, add_command
from pipeline.core.console import say
from pipeline.families import read_card
from pipeline.formats.submission import write_submission
from pipeline.localizing.ensemble import ensemble
from pipeline.runs.outputs import check_output


def add(group: Group) -> None:
    parser = add_command(group, "ensemble", execute, "fuse several runs into one submission")
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN")
    parser.add_argument("--out", type=Path, required=True, help="a .zip or .json file")


def execute(arguments: Namespace) -> None:
    check_output(arguments.out, (), (".zip", ".json"))
    results = ensemble(arguments.runs, [read_card(run) for run in arguments.runs])
    written = write_submission(arguments.out, results)
    say(f"ensemble: {len(arguments.runs)} runs on {len(results)} videos, in {written}")
