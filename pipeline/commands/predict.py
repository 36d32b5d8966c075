"""`tal predict`, which `tal weak predict` also is."""

from argparse import Namespace
from pathlib import Path

from pipeline.commands.options import Group, add_command, add_predicting, positive
from pipeline.core.console import progress, say
from pipeline.core.errors import UserError
from pipeline.families import load_model
from pipeline.formats import folders
from pipeline.formats.inputs import list_inputs
from pipeline.formats.submission import OUTPUT_SUFFIXES, write_results
from pipeline.runs.outputs import check_output
from pipeline.video.cutting import cut_clips


def add(group: Group, run: str = "runs/default") -> None:
    parser = add_command(group, "predict", execute, "find the actions in videos or feature files")
    add_predicting(parser, run, "a .json, .zip, .csv or .srt file")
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
        "--top", type=positive, default=10, help="clips for each video (default: 10)"
    )


def _footage(paths: list[Path], inputs: dict[str, Path]) -> dict[str, Path]:
    footage = list_inputs(paths, folders.is_video)
    for name, path in inputs.items():
        if not folders.is_video(footage.get(name, path)):
            raise UserError(
                f"{path}: clips are cut from video; give the video, or leave out --clips"
            )
    return footage


def execute(arguments: Namespace) -> None:
    inputs, out = (
        list_inputs(arguments.inputs, folders.is_features, folders.is_video),
        arguments.out,
    )
    check_output(out, inputs.values(), OUTPUT_SUFFIXES)
    footage = _footage(arguments.inputs, inputs) if arguments.clips else {}
    model = load_model(arguments.run, arguments.device)
    found = {
        name: model.predict(path, arguments.fps)
        for name, path in progress(inputs.items(), "predicting")
    }
    usual_rows = "proposals" if out.suffix.lower() in (".json", ".zip") else "detections"
    rows = arguments.rows or usual_rows
    written = write_results(out, {name: getattr(own, rows) for name, own in found.items()})
    place = written[0] if len(written) == 1 else written[0].parent
    say(f"predict: {rows} for {len(found)} videos, in {place}")
    if footage:
        clips = [
            cut_clips(footage[name], own.detections[: arguments.top], arguments.clips)
            for name, own in found.items()
        ]
        say(f"predict: {sum(map(len, clips))} clips, in {arguments.clips}")
