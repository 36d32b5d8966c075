"""`tal cut`."""

import re
from argparse import Namespace
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

import numpy as np

from pipeline.commands.options import Group, add_command, add_inputs, add_threshold, not_negative
from pipeline.core.console import progress, say
from pipeline.core.errors import UserError
from pipeline.formats import folders
from pipeline.formats.edl import write_edl
from pipeline.formats.inputs import list_inputs
from pipeline.formats.labels import Footage
from pipeline.formats.names import class_key
from pipeline.formats.submission import read_segments
from pipeline.runs.outputs import check_output
from pipeline.segments import Segments
from pipeline.video import highlights
from pipeline.video.cutting import Cut, write_reel
from pipeline.video.facts import Facts

OVERRUN_S = 1  # labels that start later than this after a video ends are for another video


def add(group: Group) -> None:
    parser = add_command(group, "cut", execute, "cut actions into clips, one reel or an EDL")
    parser.add_argument("labels", type=Path, metavar="LABELS", help="a label or detection file")
    add_inputs(parser, "VIDEO")
    parser.add_argument(
        "--out", type=Path, required=True, help="reel.mp4, cuts.edl, or a folder for clips"
    )
    parser.add_argument(
        "--label", action="append", metavar="NAME", help="only this class; repeatable"
    )
    parser.add_argument(
        "--margin",
        type=not_negative,
        default=0,
        metavar="SECONDS",
        help="kept before and after each action (default: 0)",
    )
    add_threshold(parser, "leave out detections that score less")


def write_clips(planned: Mapping[Path, Cut], inputs: Iterable[Path], folder: Path) -> None:
    inputs = list(inputs)
    for path in planned:
        check_output(path, inputs, (".mp4",))
    for path, cut in progress(planned.items(), "cutting"):
        write_reel([cut], path)
    say(f"cut: {len(planned)} clips, in {folder}")


def as_footage(videos: Mapping[str, Path]) -> Footage:
    """For label files that count in frames, or that do not name their video."""
    timeline = cache(lambda name: Facts.of(videos[name]).timeline if name in videos else None)
    return Footage(videos.keys(), timeline=timeline, fps_option="the video itself")


def read_for_videos(source: Path, paths: list[Path]) -> dict[Facts, Segments]:
    """Each video with its rows in `source`. A folder may also hold videos that `source` lacks."""
    given = list_inputs(paths, folders.is_video)
    footage = as_footage(given)
    found = {footage.find(n) or n: rows for n, rows in read_segments(source, footage).items()}
    paired = {}
    for name, path in given.items():
        if name in found:
            video, rows = Facts.of(path), found[name]
            if (last_s := rows.starts.max(initial=0)) > video.duration_s + OVERRUN_S:
                raise UserError(
                    f"{source}: an action starts at {last_s:g} s, but {path} ends at "
                    f"{video.duration_s:g} s; check the video, and that the times are in seconds"
                )
            paired[video] = rows[(rows.starts < video.duration_s) & (rows.ends >= 0)]
        elif path in paths or found.keys().isdisjoint(given):
            raise UserError(
                f"{path}: {source} has no video called {name}, but for instance "
                f"{', '.join(list(found)[:3])}; rename the file, or check that the two belong "
                "together"
            )
    return paired


def _chosen(arguments: Namespace, found: Mapping[Facts, Segments]) -> dict[Facts, Segments]:
    classes = sorted({str(label) for rows in found.values() for label in rows.labels} - {""})
    for wanted in arguments.label or ():
        if class_key(wanted) not in map(class_key, classes):
            raise UserError(
                f"--label {wanted}: {arguments.labels} has no such class in these videos; it has "
                f"{', '.join(classes) or 'none'}"
            )
    if arguments.label:
        keys = set(map(class_key, arguments.label))
        kept = [label for label in classes if class_key(label) in keys]
        found = {video: rows[np.isin(rows.labels, kept)] for video, rows in found.items()}
    return {
        video: rows.at_least(arguments.threshold).in_time_order() for video, rows in found.items()
    }


def execute(arguments: Namespace) -> None:
    source, out, margin_s = arguments.labels, arguments.out, arguments.margin
    videos = _chosen(arguments, read_for_videos(source, arguments.inputs))
    inputs = [source, *(video.path for video in videos)]
    if not (count := sum(map(len, videos.values()))):
        raise UserError(
            f"{source}: no action is left to cut from these videos; check --label and --threshold"
        )
    # A folder's name may hold a dot, as in "take 1.2".
    if out.is_dir() or not re.fullmatch(r"\.[A-Za-z]\w{1,3}", out.suffix):
        planned: dict[Path, Cut] = {}
        for video, rows in videos.items():
            planned |= highlights.clips(video, rows, margin_s, out)
        write_clips(planned, inputs, out)
        return
    check_output(out, inputs, (".mp4", ".edl"))
    cuts = {video: highlights.stretches(video, rows, margin_s) for video, rows in videos.items()}
    reel = [cut for own in cuts.values() for cut in own]
    if out.suffix.lower() == ".edl":
        write_edl(out, [event for own in cuts.items() for event in highlights.events(*own)])
    else:
        write_reel(reel, out)
    say(f"cut: {count} actions in {len(reel)} cuts, in {out}")
    if any(cut.start_s == cut.end_s for cut in reel):
        say("cut: an instant is one frame; --margin SECONDS shows more of it")
