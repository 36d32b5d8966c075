"""`tal check`, which `tal weak check` also is."""

from argparse import Namespace
from pathlib import Path

from pipeline.commands.options import Group, add_command, add_settings, request
from pipeline.core.console import say
from pipeline.families import DEFAULT
from pipeline.localizing.family import AnyFamily
from pipeline.runs.folder import peek_run
from pipeline.stages.check import check
from pipeline.stages.job import Job


def add(group: Group, family: AnyFamily = DEFAULT, run: str = "runs/default") -> None:
    summary = "show what is understood of a data folder, and list its problems"
    parser = add_command(group, "check", execute, summary)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--run",
        type=Path,
        help=f"a run whose settings and packed features count; it is only read (default: {run})",
    )
    add_settings(parser)
    parser.set_defaults(family=family, usual_run=Path(run))


def execute(arguments: Namespace) -> None:
    family = arguments.family
    run = peek_run(family.settings, request(arguments), family.recipes)
    check(Job(family, run, is_dry=True))
    say("no problems found")
