"""A text file for each video with one class a line, as in 50 Salads, GTEA and Breakfast."""

from collections.abc import Iterator
from itertools import groupby

from pipeline.core.errors import UserError
from pipeline.formats.labels.context import Reading
from pipeline.formats.labels.core import Row, Video
from pipeline.formats.names import class_key, clean_text
from pipeline.segments.timeline import to_frames, to_seconds

_BACKGROUND = ("background", "bg", "sil", "none", "")  # Breakfast writes SIL, for silence


def recognises(lines: list[str]) -> bool:
    """Frames repeat their neighbour's class, as lists of names and prose do not."""
    filled = [line for line in lines if line.strip()]
    return 0 < sum(1 for _ in groupby(filled)) <= len(filled) / 2


def _runs(classes: list[tuple[int, str]], fps: float) -> list[Row]:
    """An action for each run of consecutive frames with one class."""
    rows = []
    runs = groupby(enumerate(classes), lambda at: (at[1][0] - at[0], class_key(at[1][1])))
    for (_, key), run in runs:
        frames = [frame for _, frame in run]
        if key not in _BACKGROUND:
            (first, label), (last, _) = frames[0], frames[-1]
            rows.append(Row(to_seconds(first, fps), to_seconds(last + 1, fps), label))
    return rows


def joined(instants: list[Row], fps: float) -> list[Row]:
    """The actions of a table that has a row for each frame."""
    timed = (row for row in instants if row.start is not None)
    classes = [(round(to_frames(row.start, fps)), row.label) for row in timed]
    return _runs(sorted(classes, key=lambda frame: (class_key(frame[1]), frame[0])), fps)


def read(lines: list[str], reading: Reading) -> Iterator[Video]:
    classes = [clean_text(line) for line in lines]
    if "" in classes:
        raise UserError(
            f"{reading.path}: line {classes.index('') + 1} is blank, but each line is a frame; "
            "write background there, or remove it"
        )
    name = reading.implied_video()
    fps = reading.fps(name)
    reading.remark("each line is a frame")
    rows = _runs(list(enumerate(classes)), fps)
    yield reading.video(name, rows, covered_s=to_seconds(len(classes), fps))
