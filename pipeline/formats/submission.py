"""Proposals and detections on disk: the contest's JSON and zip, CSV, and SRT subtitles."""

import contextlib
import json
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.core.errors import UserError
from pipeline.formats import files
from pipeline.formats.labels import Footage, number, read_labels
from pipeline.formats.labels.context import Reading
from pipeline.formats.labels.core import Predictions
from pipeline.formats.labels.reading import PREDICTION_HEADINGS, TABLE_SUFFIXES, read_file
from pipeline.formats.labels.times import SECONDS, has_decimal_commas, parse_time
from pipeline.formats.names import clean_text, video_name
from pipeline.formats.tables import read_tables, write_table
from pipeline.segments import Segments

MEMBER = "submission.json"
Results = Mapping[str, Segments]


def _rows(segments: Segments) -> list[dict[str, Any]]:
    columns = zip(
        segments.scores.tolist(), segments.bounds.tolist(), segments.labels.tolist(), strict=True
    )
    return [
        {"score": s, "segment": b} | ({"label": label} if label else {}) for s, b, label in columns
    ]


def write_submission(path: Path, results: Results) -> Path:
    """The contest's JSON; in a zip, if the name ends with .zip."""
    rows = {video: _rows(segments) for video, segments in results.items()}
    # ASCII escapes, because the server's encoding is unknown.
    text = json.dumps(
        {"version": "VERSION 1.3", "results": rows, "external_data": {}}, allow_nan=False
    )
    if path.suffix.lower() != ".zip":
        return files.write_text(path, text)
    with files.atomic_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        member = zipfile.ZipInfo(MEMBER)  # undated, so that equal results give equal bytes
        member.external_attr = 0o644 << 16
        archive.writestr(member, text, zipfile.ZIP_DEFLATED)
    return path


def _content(path: Path) -> bytes:
    if path.suffix.lower() != ".zip":
        return files.read_bytes(path)
    try:
        with zipfile.ZipFile(path) as archive:
            files.refuse_oversize(path, archive.getinfo(MEMBER).file_size, files.MAX_TEXT_BYTES)
            return archive.read(MEMBER)
    except (zipfile.BadZipFile, zlib.error, KeyError) as error:
        raise UserError(f"{path}: expected a zip with {MEMBER} at its root ({error})") from error


def _segments(rows: list[dict[str, Any]]) -> Segments:
    bounds = np.array([row["segment"] for row in rows], np.float64).reshape(len(rows), 2)
    labels = [row.get("label") for row in rows]
    names = [clean_text("" if n is None else n) for n in labels] if set(labels) - {None} else None
    return Segments.of(bounds, [row["score"] for row in rows], names)


def _json_rows(path: Path) -> dict[str, Any]:
    content = files.parse_json(_content(path), path)
    if not isinstance(content, dict) or not isinstance(content.get("results"), dict):
        raise UserError(f"{path}: expected an object whose 'results' maps video ids to rows")
    return content["results"]


def _table_rows(path: Path) -> dict[str, Any]:
    """The rows of our own CSV, also after a spreadsheet has saved it again."""
    tables = read_tables(path, {"video", "start", "end"}.issubset)
    if not tables:
        raise UserError(f"{path}: expected the columns {', '.join(PREDICTION_HEADINGS)}")
    table, rows = tables[0], defaultdict(list)
    lines = list(table.rows(**{heading: table.place(heading) for heading in PREDICTION_HEADINGS}))
    commas = has_decimal_commas(own[key] for _, own in lines for key in ("start", "end", "score"))
    fps = partial(Reading(path, Footage(fps_option="times in seconds")).fps, "")
    for where, own in lines:
        if not own["video"]:
            raise UserError(f"{where} names no video; fill in that cell")
        times = (parse_time(own[key], SECONDS, commas, fps, where) for key in ("start", "end"))
        score = own["score"].replace(",", ".") if "score" in table.headings else 1
        rows[own["video"]].append(
            {
                "segment": [number(time, f"{where}: a time") for time in times],
                "score": number(score, f"{where}: the score"),
                "label": own["label"],
            }
        )
    return rows


def read_segments(path: Path, footage: Footage | None = None) -> dict[str, Segments]:
    """The rows of any file of labels or of predictions, without ignored spans."""
    if path.suffix.lower() != ".zip":
        with contextlib.suppress(Predictions):
            if path.is_file():
                read_file(path, footage or Footage())  # tells predictions from labels
            return read_labels(path, footage).truth
    return read_submission(path)


def read_submission(path: Path) -> dict[str, Segments]:
    read_rows = _table_rows if path.suffix.lower() in TABLE_SUFFIXES else _json_rows
    results: dict[str, Segments] = {}
    for video, rows in read_rows(path).items():
        try:
            segments = _segments(rows)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise UserError(
                f"{path}: video {video}: each row needs a numeric score and a [start, end] "
                f"segment ({error})"
            ) from error
        if not (np.isfinite(segments.bounds).all() and np.isfinite(segments.scores).all()):
            raise UserError(
                f"{path}: video {video} has a score or a time that is not finite; remove that row"
            )
        if (segments.lengths < 0).any():
            raise UserError(
                f"{path}: video {video} has a segment that ends before it starts; correct it"
            )
        if results.setdefault(video_name(video), segments) is not segments:
            raise UserError(
                f"{path}: the video id {video_name(video)} is a duplicate; merge its rows"
            )
    return results


def check_submission(
    path: Path, results: Results, durations_s: Mapping[str, float], instants: bool = False
) -> None:
    """Every video is present, and every segment is finite, ordered and inside its video."""
    if differing := sorted(set(results) ^ set(durations_s)):
        raise UserError(
            f"{path}: it and the test set disagree about {differing[0]}; run `tal infer` again"
        )
    for video, rows in results.items():
        ordered = rows.lengths >= 0 if instants else rows.lengths > 0
        sound = (rows.starts >= 0) & ordered & (rows.ends <= durations_s[video])
        if not (sound & np.isfinite(rows.scores)).all():
            raise UserError(
                f"{path}: video {video} has a segment that is empty, not finite or outside its "
                f"{durations_s[video]:g} s; run `tal infer` again"
            )


def write_classes(path: Path, ranked: Mapping[str, Sequence[tuple[str, float]]]) -> Path:
    """Each clip's classes, best first."""
    rows = {
        name: [{"label": label, "score": score} for label, score in own]
        for name, own in ranked.items()
    }
    return files.write_json(path, rows, indent=1)


def write_csv(path: Path, results: Results) -> Path:
    rows = [
        [video, *row["segment"], row.get("label", ""), row["score"]]
        for video, segments in results.items()
        for row in _rows(segments)
    ]
    return write_table(path, [PREDICTION_HEADINGS, *rows])


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return (
        f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02},{milliseconds % 1000:03}"
    )


def write_srt(path: Path, segments: Segments) -> Path:
    # Players read these as markup, and SRT has no escapes.
    lookalikes = str.maketrans("<>{}", "＜＞｛｝")
    cues = []
    for position, row in enumerate(_rows(segments.in_time_order()), start=1):
        text = " ".join(row.get("label", "action").split()).translate(lookalikes)
        times = " --> ".join(map(_clock, row["segment"]))
        cues.append(f"{position}\n{times}\n{text} ({row['score']:.2f})\n\n")
    return files.write_text(path, "".join(cues))


OUTPUT_SUFFIXES = (".json", ".zip", ".csv", ".srt")


def subtitle_paths(out: Path, videos: Collection[str]) -> list[Path]:
    """Subtitles need a file for each video, so several go in a folder named like `out`."""
    return [out] if len(videos) == 1 else [out.with_suffix("") / f"{name}.srt" for name in videos]


def write_results(out: Path, results: Mapping[str, Segments]) -> list[Path]:
    """In the format that the name's ending asks for."""
    if out.suffix.lower() == ".srt":
        return list(map(write_srt, subtitle_paths(out, results), results.values()))
    write = write_csv if out.suffix.lower() == ".csv" else write_submission
    return [write(out, results)]
