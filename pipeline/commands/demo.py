"""`tal demo`."""

from argparse import Namespace
from pathlib import Path

from pipeline.commands.options import Group, add_command, add_training, request
from pipeline.core.console import say
from pipeline.dataset.demo import generate
from pipeline.families import DEFAULT
from pipeline.localizing.evaluation import evaluate
from pipeline.runs.paths import STAGES, RunPaths
from pipeline.stages import run_stages


def add(group: Group) -> None:
    parser = add_command(group, "demo", execute, "all seven stages on generated matches")
    add_training(parser, "runs/demo", Path("data/demo"))


def execute(arguments: Namespace) -> None:
    held_out = generate(arguments.data, train=70, test=20)
    asked = request(arguments)._replace(config=arguments.config or "default")
    run_stages(DEFAULT, STAGES, asked)
    scores = evaluate(held_out, RunPaths(Path(asked.folder)).submission_zip)
    say(f"\nOn held-out generated matches (not a leaderboard score):\n{scores}")
