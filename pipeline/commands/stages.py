"""`tal run`, and a command for each of its stages."""

from argparse import Namespace

from pipeline.commands.options import Group, add_command, add_training, request
from pipeline.families import LOCALIZERS, family_for
from pipeline.runs.paths import STAGES
from pipeline.stages import run_stages

SUMMARIES = {
    "run": "all seven stages, skipping those that are current",
    "split": "1: split the labels into training and validation",
    "instances": "2: size the grid and list the training windows",
    "features": "3: pack the features",
    "train": "4: train the model",
    "export": "5: export the model and choose its decoder",
    "infer": "6: predict the test videos",
    "submission": "7: check and write submission.zip",
}


def add(group: Group) -> None:
    for name, summary in SUMMARIES.items():
        parser = add_command(group, name, execute, summary)
        add_training(parser, "runs/default")
        parser.add_argument(
            "--family", choices=LOCALIZERS, help="the kind of model (default: the run's, else bmn)"
        )


def execute(arguments: Namespace) -> None:
    names = STAGES if arguments.command == "run" else [arguments.command]
    asked = request(arguments)
    run_stages(family_for(asked.folder, arguments.family), names, asked)
