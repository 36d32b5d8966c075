"""Arguments that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pipeline.core.errors import UserError
from pipeline.runs.folder import Request

Group = Any  # what `add_subparsers` returns, which has no public type


def positive(text: str) -> int:
    if not text.isdigit() or not int(text):
        raise ArgumentTypeError("expected a whole number above 0")
    return int(text)


def not_negative(text: str) -> float:
    if not 0 <= float(text) < float("inf"):
        raise ArgumentTypeError("expected a number, 0 or more")
    return float(text)


def share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise ArgumentTypeError("expected a number from 0 to 1")
    return float(text)


def add_threshold(parser: ArgumentParser, effect: str) -> None:
    parser.add_argument("--threshold", type=share, metavar="SCORE", help=f"{effect} (0 to 1)")


def add_command(
    group: Group, name: str, action: Callable[[Namespace], None], summary: str
) -> ArgumentParser:
    parser: ArgumentParser = group.add_parser(name, help=summary, description=summary)
    parser.set_defaults(action=action)
    return parser


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto, cpu, gpu or gpu:N")


def add_settings(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        help="a recipe's name or a YAML file (default: what the run last used, else 'default')",
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change a setting; repeatable",
    )


def add_training(parser: ArgumentParser, run: str, data: Path | None = None) -> None:
    usual = data or "what the run last used, else data/raw"
    parser.add_argument(
        "--data", type=Path, default=data, help=f"the data folder (default: {usual})"
    )
    parser.add_argument(
        "--run",
        type=Path,
        help=f"the folder for all outputs (default: {run}, or one named after --config)",
    )
    parser.set_defaults(usual_run=Path(run))
    add_settings(parser)


def recipe_folder(usual: Path, config: str | None) -> Path:
    """By default each recipe has a folder of its own, so that none inherits another's settings."""
    recipe = Path(config or "default").stem
    if recipe == "default":
        return usual
    return usual.with_name(recipe if usual.name == "default" else f"{usual.name}-{recipe}")


def request(arguments: Namespace) -> Request:
    if loose := [text for text in arguments.set if "=" not in text]:
        raise UserError(f"--set {loose[0]}: expected KEY=VALUE, as in seed=1")
    folder = arguments.run or recipe_folder(arguments.usual_run, arguments.config)
    changes = dict(text.split("=", 1) for text in arguments.set)
    return Request(folder, arguments.data, arguments.config, changes)


def add_inputs(parser: ArgumentParser, name: str, help: str = "files, or folders of them") -> None:
    parser.add_argument("inputs", nargs="+", type=Path, metavar=name, help=help)


def add_predicting(parser: ArgumentParser, run: str, out_help: str) -> None:
    add_inputs(parser, "INPUT")
    parser.add_argument(
        "--run",
        type=Path,
        default=Path(run),
        help=f"a run folder, or its export folder (default: {run})",
    )
    parser.add_argument("--out", type=Path, required=True, help=out_help)
    add_device(parser)


def add_rows(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--rows",
        choices=("proposals", "detections", "ranked"),
        help="default: proposals in JSON, else detections",
    )


def usual_rows(out: Path) -> str:
    """JSON, zipped or not, goes to a contest. People read the other kinds of file."""
    return "proposals" if out.suffix.lower() in (".json", ".zip") else "detections"
