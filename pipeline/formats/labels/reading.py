"""Read one label file, telling its format by its content."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from pipeline.core.errors import UserError
from pipeline.formats.files import read_json, read_text
from pipeline.formats.labels import (
    activitynet,
    boris,
    columns,
    contest,
    elan,
    frame_classes,
    label_studio,
    spreadsheet,
    thumos,
    via,
)
from pipeline.formats.labels.context import Footage, Reading
from pipeline.formats.labels.core import Labels, NoHeader, NotLabels, Predictions, Video
from pipeline.formats.names import class_key
from pipeline.formats.tables import TEXT_SUFFIXES, WORKBOOK_SUFFIXES, Table, read_tables
from pipeline.segments import Segments

TABLE_SUFFIXES = TEXT_SUFFIXES + WORKBOOK_SUFFIXES
LABEL_SUFFIXES = (".json", ".eaf", *TABLE_SUFFIXES)
PREDICTION_HEADINGS = ["video", "start", "end", "label", "score"]


def _is_header(headings: list[str]) -> bool:
    return any(form.is_header(headings) for form in (boris, via, label_studio, columns))


def _holds_predictions(table: Table) -> bool:
    """Our own columns, with scores from 0 to 1, unlike a judge's marks or a match's points."""
    if not set(PREDICTION_HEADINGS) <= set(table.headings):
        return False
    scores = table.column(table.headings.index("score"))
    try:
        values = [float(score.replace(",", ".")) for score in scores]
    except ValueError:
        return False
    are_chances = all(0 <= value <= 1 for value in values)
    return are_chances and (table.header == PREDICTION_HEADINGS or bool(set(values) - {0, 1}))


def _from_tables(reading: Reading, scored: bool) -> Iterator[Video]:
    path, tables = reading.path, read_tables(reading.path, _is_header)
    if not tables:
        lines = (
            read_text(path).rstrip().splitlines() if path.suffix.lower() in TEXT_SUFFIXES else []
        )
        if frame_classes.recognises(lines):
            return frame_classes.read(lines, reading)
        raise NoHeader(
            f"{path}: no header row was found; start with the columns video, start, end and label"
        )
    first = tables[0]
    if boris.is_header(first.headings):
        return boris.read([table for table in tables if boris.is_header(table.headings)], reading)
    if via.is_header(first.headings):
        return via.read_table(first, reading)
    if label_studio.is_header(first.headings):
        return label_studio.read(label_studio.tasks_of(first), reading)
    if not scored and _holds_predictions(first):
        raise Predictions(path)
    return spreadsheet.read(tables, reading)


def _from_json(reading: Reading) -> Iterator[Video]:
    content = read_json(reading.path)
    if label_studio.recognises(content):
        return label_studio.read(content, reading)
    if isinstance(content, dict):
        if "gts" in content:
            return contest.read(content, reading)
        if activitynet.recognises(content):
            return activitynet.read(content, reading)
        if via.recognises(content):
            return via.read_project(content, reading)
        if "results" in content:
            raise Predictions(reading.path)
    raise NotLabels(
        f"{reading.path}: expected an object with 'gts' or 'database', or an export of Label "
        "Studio or VIA; see docs/data.md"
    )


def _videos(reading: Reading, scored: bool) -> Iterator[Video]:
    suffix = reading.path.suffix.lower()
    if suffix in TABLE_SUFFIXES:
        return _from_tables(reading, scored)
    if suffix == ".npy":
        return thumos.read(reading)
    return elan.read(reading) if suffix == ".eaf" else _from_json(reading)


def read_file(path: Path, footage: Footage, scored: bool = False) -> Labels:
    """A file's labels, with bad rows in `problems`. `scored` admits a table of predictions."""
    reading, videos = Reading(path, footage), dict[str, Video]()
    try:
        for video in _videos(reading, scored):
            if videos.setdefault(video.name, video) is not video:
                raise UserError(
                    f"{path}: the video id {video.name} is a duplicate; merge or rename its entries"
                )
    except (LookupError, TypeError, AttributeError, ValueError, ZeroDivisionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise UserError(
            f"{path}: entry {len(videos) + 1} is not in a known label schema ({cause}); see "
            "docs/data.md"
        ) from error
    if not videos:
        reading.labels.sound()
        raise UserError(f"{path}: it labels no video; check that it is the right file")
    labels = replace(reading.labels, notes=+reading.labels.notes)
    return labels.having(_named_as_at_hand(videos, reading))


def _named_as_at_hand(videos: dict[str, Video], reading: Reading) -> Iterator[Video]:
    found = {name: reading.footage.find(name) or name for name in videos}
    claims = Counter(found.values())
    for name, video in videos.items():
        yield replace(video, name=found[name]) if claims[found[name]] == 1 else video


def with_one_spelling(labels: Labels) -> Labels:
    """'Smash' and 'smash' become the commoner of the two, unless the file numbers them apart."""
    tally = Counter(
        chain.from_iterable((*v.actions.labels.tolist(), *v.tags) for v in labels.videos.values())
    )
    spellings = defaultdict(list)
    for name, _ in tally.most_common():
        spellings[class_key(name), labels.class_ids.get(name)].append(name)
    chosen = {name: names[0] for names in spellings.values() for name in names}
    if len(spellings) == len(chosen):
        return labels
    videos = []
    for video in labels.videos.values():
        actions = Segments.of(
            video.actions.bounds, labels=[chosen[n] for n in video.actions.labels]
        )
        tags = tuple(sorted({chosen[tag] for tag in video.tags}))
        videos.append(replace(video, actions=actions, tags=tags))
    remarks = [f"the class '{a}' is read as '{b}'" for a, b in chosen.items() if a != b]
    return replace(labels.having(videos), remarks=labels.remarks + remarks)
