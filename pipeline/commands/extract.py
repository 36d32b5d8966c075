"""`tal extract`."""

from argparse import Namespace
from pathlib import Path

from pipeline.commands.options import Group, add_command, add_device, add_inputs
from pipeline.dataset.settings import Localizing
from pipeline.formats.recipes import load_settings
from pipeline.stages.extraction import extract
from pipeline.video.settings import Extract


def add(group: Group) -> None:
    summary = "write each video's features as a contest-style .pkl"
    parser = add_command(group, "extract", execute, summary)
    add_inputs(parser, "VIDEO")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--fps", type=float, default=25, help="features a second (default: 25)")
    parser.add_argument("--backbone", help="resnet50 (default), or resnet18 for speed")
    parser.add_argument("--weights", help="a Hugging Face model's name, or a local file")
    parser.add_argument("--model", help="a two-stream run, or your own exported Paddle model")
    parser.add_argument(
        "--no-motion",
        action="store_false",
        dest="motion",
        help="describe each frame as it looks, not how it changes",
    )
    parser.add_argument(
        "--size",
        help="the side of the square that frames are scaled to (default: 96 for motion, else 224)",
    )
    parser.add_argument("--crop", action="store_true", help="use only the centre of each frame")
    add_device(parser)


def execute(arguments: Namespace) -> None:
    options = {key: getattr(arguments, key) for key in Extract.model_fields}
    given = {f"extract.{key}": value for key, value in options.items() if value is not None}
    settings = load_settings(Localizing, "default", given)
    extract(arguments.inputs, arguments.out, settings.extract, arguments.fps, arguments.device)
