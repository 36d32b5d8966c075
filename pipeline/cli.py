"""The `tal` command line: its arguments, and how it ends."""

import io
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pipeline import commands
from pipeline.errors import UserError

STAGE_HELP = {
    "run": "all seven stages, skipping those that are current",
    "split": "1: split the labels into training and validation",
    "instances": "2: size the grid and list the training windows",
    "features": "3: pack the features",
    "train": "4: train BMN",
    "export": "5: export the model and choose its decoder",
    "infer": "6: predict the test videos",
    "submission": "7: check and write submission.zip",
}
TWO_STREAM_HELP = {
    "train": "all four steps, skipping those that are current",
    "flow": "1: compute and cache optical flow",
    "spatial": "2: train the stream on frames",
    "temporal": "3: train the stream on flow",
    "fusion": "4: train the fusion, then export and test",
}


def _positive(text: str) -> int:
    if not text.isdigit() or not int(text):
        raise ArgumentTypeError("expected a whole number above 0")
    return int(text)


def _command(
    group: Any, name: str, action: Callable[[Namespace], None], summary: str
) -> ArgumentParser:
    parser: ArgumentParser = group.add_parser(name, help=summary, description=summary)
    parser.set_defaults(action=action)
    return parser


def _settings(parser: ArgumentParser) -> None:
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


def _training(parser: ArgumentParser, run: str, data: Path | None = None) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        default=data,
        help=f"the data folder (default: {data or 'what the run last used, else data/raw'})",
    )
    parser.add_argument(
        "--run",
        type=Path,
        help=f"the folder for all outputs (default: {run}, or one named after --config)",
    )
    parser.set_defaults(usual_run=Path(run))
    _settings(parser)


def _predicting(parser: ArgumentParser, run: str, out_help: str) -> None:
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="files, or folders of them"
    )
    parser.add_argument(
        "--run",
        type=Path,
        default=Path(run),
        help=f"a run folder, or its export folder (default: {run})",
    )
    parser.add_argument("--out", type=Path, required=True, help=out_help)
    parser.add_argument("--device", default="auto", help="auto, cpu, gpu or gpu:N")


def _localizing(group: Any, run: str) -> None:
    parser = _command(
        group, "predict", commands.predict, "find the actions in videos or feature files"
    )
    _predicting(parser, run, "a .json, .zip, .csv or .srt file")
    parser.add_argument(
        "--rows",
        choices=("proposals", "detections"),
        help="default: proposals in JSON, else detections",
    )
    parser.add_argument("--fps", type=float, help="the rate of features that do not record one")
    parser.add_argument(
        "--clips", type=Path, metavar="DIR", help="also cut the best actions into clips here"
    )
    parser.add_argument(
        "--top", type=_positive, default=10, help="clips for each video (default: 10)"
    )


def _tools(group: Any) -> None:
    parser = _command(
        group,
        "evaluate",
        commands.evaluate,
        "score a submission: AUC, AR@AN, and mAP if rows have labels",
    )
    parser.add_argument("labels", type=Path)
    parser.add_argument("submission", type=Path, help="a .json or .zip file")
    parser.add_argument(
        "--max-proposals", type=_positive, default=100, help="the budget a video (default: 100)"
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

    parser = _command(
        group, "check", commands.check, "list a data folder's problems and statistics"
    )
    parser.add_argument("data", type=Path)
    _settings(parser)

    parser = _command(group, "ensemble", commands.ensemble, "fuse several runs into one submission")
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN")
    parser.add_argument("--out", type=Path, required=True, help="a .zip or .json file")

    parser = _command(
        group, "extract", commands.extract, "write each video's features as a contest-style .pkl"
    )
    parser.add_argument("inputs", nargs="+", type=Path, metavar="VIDEO_OR_DIR")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--fps", type=float, default=25, help="features a second (default: 25)")
    parser.add_argument("--backbone", help="resnet50 (default), or resnet18 for speed")
    parser.add_argument("--weights", help="a Hugging Face model's name, or a local file")
    parser.add_argument("--model", help="a two-stream run, or your own exported Paddle model")
    parser.add_argument(
        "--no-motion",
        action="store_const",
        const=False,
        dest="motion",
        help="describe each frame as it looks, not how it changes",
    )
    parser.add_argument(
        "--size", help="the side of the square that frames are scaled to (default: 224)"
    )
    parser.add_argument(
        "--crop",
        action="store_const",
        const=True,
        help="use the centre of each frame, not all of it",
    )
    parser.add_argument("--device", default="auto", help="auto, cpu, gpu or gpu:N")

    parser = _command(
        group,
        "report",
        commands.report,
        "write an offline HTML report of one run, or compare several",
    )
    parser.add_argument("--run", type=Path, nargs="+", action="extend", required=True)
    parser.add_argument("--out", type=Path, help="default: report.html in the first run")


def _weak(group: Any) -> None:
    weak = group.add_parser("weak", help="localize actions from video-level labels").add_subparsers(
        required=True, metavar="STEP"
    )
    _training(
        _command(
            weak, "train", commands.weak_train, "train, export and score the snippet-affinity model"
        ),
        "runs/weak",
    )
    _localizing(weak, "runs/weak")
    parser = _command(
        weak,
        "label",
        commands.weak_label,
        "write the training videos' detections as labels for BMN",
    )
    parser.add_argument("--run", type=Path, default=Path("runs/weak"))
    parser.add_argument("--out", type=Path, required=True, help="a new .json file")


def _two_stream(group: Any) -> None:
    steps = group.add_parser("two-stream", help="classify clips from appearance and motion")
    steps = steps.add_subparsers(dest="step", required=True, metavar="STEP")
    for name, summary in TWO_STREAM_HELP.items():
        _training(_command(steps, name, commands.two_stream_train, summary), "runs/two-stream")
    parser = _command(steps, "predict", commands.two_stream_predict, "rank the classes of clips")
    _predicting(parser, "runs/two-stream", "a .json file")


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="tal", description="Temporal action localization on PaddlePaddle.")
    group = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in STAGE_HELP.items():
        _training(_command(group, name, commands.stages, summary), "runs/default")
    _training(
        _command(group, "demo", commands.demo, "all seven stages on generated matches"),
        "runs/demo",
        Path("data/demo"),
    )
    _localizing(group, "runs/default")
    _tools(group)
    _weak(group)
    _two_stream(group)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    # A class name must not stop a run in an ASCII locale.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments.action(arguments)
    except UserError as error:
        print(f"tal: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # the reader, such as `head`, has what it wanted
        return 141
    except OSError as error:
        print(
            f"tal: {error}; check the path, its permissions and the free disk space",
            file=sys.stderr,
        )
        return 2
    except KeyboardInterrupt:
        print("tal: stopped; the same command carries on from here", file=sys.stderr)
        return 130
    return 0
