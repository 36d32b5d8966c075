"""`tal predict`, which `tal weak predict` also is."""

from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path

from pipeline.commands.cut import write_clips
from pipeline.commands.options import (
    Group,
    add_command,
    add_predicting,
    add_rows,
    add_threshold,
    positive,
    usual_rows,
)
from pipeline.core.console import progress, say
from pipeline.core.errors import UserError
from pipeline.families import load_model
from pipeline.formats import folders
from pipeline.formats.inputs import list_inputs
from pipeline.formats.submission import OUTPUT_SUFFIXES, subtitle_paths, write_results
from pipeline.formats.totals import describe_totals, write_totals
from pipeline.runs.outputs import check_output
from pipeline.video.cutting import Cut
from pipeline.video.facts import Facts
from pipeline.video.highlights import clips

CLIP_MARGIN_S = 0.25


def add(group: Group, run: str = "runs/default") -> None:
    parser = add_command(group, "predict", execute, "find the actions in videos or feature files")
    add_predicting(parser, run, "a .json, .zip, .csv or .srt file")
    add_rows(parser)
    parser.add_argument("--fps", type=float, help="the rate of features that do not record one")
    parser.add_argument(
        "--clips", type=Path, metavar="DIR", help="also cut the best actions into clips here"
    )
    parser.add_argument(
        "--top", type=positive, default=10, help="clips for each video (default: 10)"
    )
    add_threshold(parser, "leave out rows that score less")
    parser.add_argument(
        "--summary",
        type=Path,
        metavar="FILE.csv",
        help="also write each video's counts and total time by class",
    )


def footage_among(paths: list[Path], inputs: Mapping[str, Path]) -> dict[str, Facts]:
    """The video of each input, which may be a feature file beside it."""
    footage = list_inputs(paths, folders.is_video)
    for name, path in inputs.items():
        if not folders.is_video(footage.get(name, path)):
            raise UserError(f"{path}: this needs the video itself; give it, or put it beside this")
    return {name: Facts.of(footage[name]) for name in inputs}


def execute(arguments: Namespace) -> None:
    inputs = list_inputs(arguments.inputs, folders.is_features, folders.is_video)
    out, summary = arguments.out, arguments.summary
    for path in subtitle_paths(out, inputs) if out.suffix.lower() == ".srt" else [out]:
        check_output(path, inputs.values(), OUTPUT_SUFFIXES)
    if summary:
        check_output(summary, inputs.values(), (".csv",), kind="summary")
        if summary.resolve() == out.resolve():
            raise UserError(f"{summary}: --out is this file too; choose another for --summary")
    footage = footage_among(arguments.inputs, inputs) if arguments.clips else {}
    model = load_model(arguments.run, arguments.device)
    found = {
        name: model.predict(path, arguments.fps)
        for name, path in progress(inputs.items(), "predicting")
    }
    rows = arguments.rows or usual_rows(out)
    results = {
        name: getattr(own, rows).at_least(arguments.threshold) for name, own in found.items()
    }
    if rows == "detections":  # people read these; the other lists are rankings
        results = {name: own.in_time_order() for name, own in results.items()}
    written = write_results(out, results)
    place = written[0] if len(written) == 1 else written[0].parent
    say(f"predict: {rows} for {len(found)} videos, in {place}")

    detections = {name: own.detections.at_least(arguments.threshold) for name, own in found.items()}
    say(describe_totals(detections))
    if summary:
        write_totals(summary, detections)
    if footage:
        planned: dict[Path, Cut] = {}
        for name, video in footage.items():
            best = detections[name].ranked()[: arguments.top]
            planned |= clips(video, best, CLIP_MARGIN_S, arguments.clips)
        write_clips(planned, inputs.values(), arguments.clips)
