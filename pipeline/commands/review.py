"""`tal review`."""

import contextlib
import threading
import webbrowser
from argparse import Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path

from filelock import FileLock, Timeout

from pipeline.commands.cut import as_footage, read_for_videos
from pipeline.commands.options import Group, add_command, add_device, add_inputs, add_threshold
from pipeline.commands.predict import footage_among
from pipeline.core.console import progress, say
from pipeline.core.errors import UserError, import_extra
from pipeline.families import load_model
from pipeline.formats import files, folders
from pipeline.formats.inputs import list_inputs
from pipeline.formats.labels import read_labels
from pipeline.formats.names import video_name
from pipeline.formats.review import ReviewedVideo, ReviewFile
from pipeline.runs.outputs import check_output
from pipeline.segments import Segments
from pipeline.video.facts import Facts

SAME_LENGTH_S = 1  # a converted copy of a video is this close to its length


def add(group: Group) -> None:
    parser = add_command(group, "review", execute, "check and correct detections on a local page")
    add_inputs(parser, "INPUT", "videos, or folders of them; features beside one are used for it")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--run", type=Path, help="the run or export whose detections to check")
    source.add_argument("--detections", type=Path, metavar="FILE", help="or those in this file")
    parser.add_argument(
        "--labels", type=Path, metavar="FILE", help="labels that you have already, to carry over"
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("reviewed.json"),
        help="the label file to save to, and to carry on from (default: reviewed.json)",
    )
    add_threshold(parser, "at first, hide detections that score less")
    parser.add_argument("--fps", type=float, help="the rate of features that do not record one")
    parser.add_argument("--port", type=int, default=0, help="default: any free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")
    add_device(parser)


@contextlib.contextmanager
def _held(out: Path) -> Iterator[ReviewFile]:
    real = out.resolve()
    real.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(real.with_name(f".{real.name}.lock"), timeout=0):
            yield ReviewFile(real)
    except Timeout as error:
        raise UserError(
            f"{out}: another tal review is saving to it; stop that one, or choose another --out"
        ) from error


def _carried_over(labels: Path, footage: Mapping[str, Facts]) -> dict[str, ReviewedVideo]:
    at_hand = as_footage({name: video.path for name, video in footage.items()})
    videos = read_labels(labels, at_hand).videos
    if any(video.model_made for video in videos.values()):
        raise UserError(f"{labels}: a model made these labels; give them as --detections")
    return {at_hand.find(n) or n: ReviewedVideo.from_labels(own) for n, own in videos.items()}


def _enter_videos(file: ReviewFile, footage: Mapping[str, Facts], labels: Path | None) -> None:
    # Work that was done on the page comes before what `labels` says.
    begun = {name for name, video in file.videos.items() if video.entry()}
    carried = _carried_over(labels, footage) if labels else {}
    entered = {name: video for name, video in carried.items() if name not in begun}
    for name, facts in footage.items():
        video = entered.get(name) or file.videos.get(name) or ReviewedVideo()
        before_s = video.duration_s if name in begun else None
        if before_s and abs(before_s - facts.duration_s) > SAME_LENGTH_S:
            raise UserError(
                f"{facts.path}: it lasts {facts.duration_s:.1f} s, but the {name} in {file.path} "
                f"lasts {before_s:.1f} s; rename the video, or choose another --out"
            )
        entered[name] = video.lasting(facts.duration_s)
    file.save(entered)


def _enter_detections(file: ReviewFile, found: Mapping[Facts, Segments], detected_by: str) -> None:
    named = {video_name(video.path.name): rows for video, rows in found.items()}
    file.save(
        {
            name: file.videos[name].with_detections(rows, detected_by)
            for name, rows in named.items()
            if file.videos[name].detected_by != detected_by
        }
    )


def _predict(file: ReviewFile, inputs: Mapping[str, Path], arguments: Namespace) -> list[str]:
    """Predict the videos that this model has not seen yet. Returns its classes."""
    model = load_model(arguments.run, arguments.device)
    detected_by = files.fingerprint([model.card.model_dump(), arguments.fps])
    for name, path in progress(inputs.items(), "predicting"):
        if file.videos[name].detected_by != detected_by:
            rows = model.predict(path, arguments.fps).detections
            file.save({name: file.videos[name].with_detections(rows, detected_by)})
    return list(model.card.blueprint.classes)


def execute(arguments: Namespace) -> None:
    import_extra("flask", "video")
    from pipeline.report.review_server import Session, listen, review_server

    inputs = list_inputs(arguments.inputs, folders.is_features, folders.is_video)
    source = arguments.detections
    found = read_for_videos(source, arguments.inputs) if source else {}
    if source:
        footage = {video_name(video.path.name): video for video in found}
    else:
        footage = footage_among(arguments.inputs, inputs)
    read = [*inputs.values(), *filter(None, [source, arguments.labels])]
    check_output(arguments.out, read, (".json",), kind="review")
    with listen(arguments.port) as listener, _held(arguments.out) as file:
        _enter_videos(file, footage, arguments.labels)
        classes = _predict(file, inputs, arguments) if arguments.run else []
        if source:
            _enter_detections(file, found, files.file_fingerprint(source))
        session = Session(file, footage, classes, arguments.threshold or 0)
        server, address = review_server(session, listener)
        say(f"review: open {address}")
        say(f"review: each change is saved in {arguments.out}; Ctrl-C stops")
        if not arguments.no_browser:
            # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()  # which returns at Ctrl-C
    say(f"review: to train on it, run: tal run --data DIR --set labels={arguments.out}")
