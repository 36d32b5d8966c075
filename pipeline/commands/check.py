"""`tal check`."""

from argparse import Namespace
from pathlib import Path

from pipeline.commands.options import Group, add_command, add_settings, changes
from pipeline.families import DEFAULT
from pipeline.formats.recipes import load_settings
from pipeline.stages.check import check


def add(group: Group) -> None:
    parser = add_command(group, "check", execute, "list a data folder's problems and statistics")
    parser.add_argument("data", type=Path)
    add_settings(parser)


def execute(arguments: Namespace) -> None:
    settings = load_settings(DEFAULT.settings, arguments.config or "default", changes(arguments))
    check(DEFAULT, arguments.data, settings)
