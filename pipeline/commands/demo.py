"""`tal demo`."""

from argparse import Namespace
from pathlib import Path

from pipeline import api
from pipeline.commands.options import Group, add_command, add_training, changes, run_folder
from pipeline.core.console import say
from pipeline.dataset.demo import generate


def add(group: Group) -> None:
    parser = add_command(group, "demo", execute, "all seven stages on generated matches")
    add_training(parser, "runs/demo", Path("data/demo"))


def execute(arguments: Namespace) -> None:
    held_out = generate(arguments.data, train=70, test=20)
    result = api.run(
        arguments.data, run_folder(arguments), arguments.config or "default", changes(arguments)
    )
    scores = api.evaluate(held_out, result.submission)
    say(f"\nOn held-out generated matches (not a leaderboard score):\n{scores}")
