"""`tal clean`."""

from argparse import Namespace
from pathlib import Path

from pipeline.commands.options import Group, add_command
from pipeline.core.console import say
from pipeline.runs.cleaning import clean


def add(group: Group) -> None:
    summary = "delete a run's shelved models, and packed videos that it no longer uses"
    parser = add_command(group, "clean", execute, summary)
    parser.add_argument("--run", type=Path, required=True)


def execute(arguments: Namespace) -> None:
    say(f"clean: deleted {clean(arguments.run) / 1e6:,.1f} MB from {arguments.run}")
