"""Read a label file of any format."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline.core.errors import UserError
from pipeline.formats.files import read_bytes, read_json
from pipeline.formats.labels.core import Labels, Video, make_video, number
from pipeline.formats.names import clean_text, video_name
from pipeline.formats.pickles import parse_npy
from pipeline.formats.tables import read_table

THUMOS_FPS = 25 / 16
_VIDEO_HEADINGS = (
    "video",
    "videoid",
    "videoname",
    "videofile",
    "filename",
    "file",
    "url",
    "clip",
    "视频",
    "name",
    "id",
)
_TOTALS = ("total", "totals", "grand total", "sum", "合计", "总计")
_COLUMNS = {
    "video": _VIDEO_HEADINGS,
    "start": ("start", "starttime", "startid", "tstart", "begin", "from", "开始", "开始时间"),
    "end": ("end", "endtime", "endid", "tend", "stop", "to", "结束", "结束时间"),
    "label": (
        "label",
        "labelname",
        "labels",
        "class",
        "action",
        "stroke",
        "category",
        "标签",
        "类别",
    ),
    "subset": ("subset", "split"),
}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


def _subset(name: object, where: object) -> str | None:
    if name in (None, ""):
        return None
    for prefix, subset in (("train", "train"), ("val", "validation"), ("test", "test")):
        if clean_text(name).lower().startswith(prefix):
            return subset
    raise UserError(f"{where}: the subset '{name}' is unknown; use train, validation or test")


def _contest(
    path: Path, content: Any, class_ids: dict[str, int], notes: Counter[str]
) -> Iterator[Video]:
    for entry in content["gts"]:
        rows = []
        for action in entry["actions"] or []:
            ids = [
                round(number(i, f"{path}: a label id")) for i in _listed(action.get("label_ids"))
            ]
            names = [clean_text(name) for name in _listed(action.get("label_names")) or ids]
            class_ids.update(zip(names, ids, strict=False))
            start, end = action.get("start_id"), action.get("end_id")
            if (
                unknown := sorted({"start", "end", "segment"} & set(action))
                if start is None
                else []
            ):
                raise UserError(
                    f"{path}: an action has '{unknown[0]}'; this schema's times are start_id and "
                    "end_id"
                )
            if start is not None and len(names) > 1:
                notes["actions with several classes, named by their first"] += 1
                names = names[:1]
            rows += [(start, end, name) for name in names or [""]]
        fps = entry.get("fps", content.get("fps"))
        yield make_video(
            str(path),
            entry["url"],
            rows,
            fps=fps,
            frames=entry.get("total_frames"),
            model_made=entry.get("model_made") is True,
        )


def _activitynet(path: Path, database: Any) -> Iterator[Video]:
    subsets = {}
    if (info := path.with_name("video_info_new.csv")).is_file():
        rows = read_table(
            info, {"video": _VIDEO_HEADINGS, "subset": ("subset",)}, ("video", "subset")
        )
        subsets = {row["video"]: row["subset"] for _, row in rows}
    for name, entry in database.items():
        actions = []
        for action in entry["annotations"] or []:
            start, end = action.get("segment") or (None, None)
            label = action.get("label")
            actions.append((start, end, "" if label is None else clean_text(label)))
        duration_s = entry.get("duration", entry.get("duration_second"))
        if entry.get("feature_frame") and entry.get("duration_frame"):
            # BSN's features stop at the last whole snippet, a little before the video does.
            values = (duration_s, entry["feature_frame"], entry["duration_frame"])
            whole_s, covered, frames = (
                number(value, f"{path}: a length of {name}") for value in values
            )
            duration_s = whole_s * covered / frames
        subset = _subset(entry.get("subset", subsets.get(name)), path)
        yield make_video(str(path), name, actions, duration_s=duration_s, subset=subset)


def read_thumos_array(path: Path) -> list[Any]:
    def decoded(value: Any) -> Any:
        value = value.tolist() if hasattr(value, "tolist") else value
        if isinstance(value, list):
            return [decoded(item) for item in value]
        return value.decode() if isinstance(value, bytes) else value

    return list(decoded(parse_npy(read_bytes(path), path)))


def _thumos_arrays(path: Path) -> Iterator[Video]:
    files = ("videoname", "subset", "segments", "labels", "labels_all")
    columns = [read_thumos_array(path.with_name(f"{name}.npy")) for name in files]
    for name, subset, bounds, labels, tags in zip(*columns, strict=True):
        rows = [(start, end, label) for (start, end), label in zip(bounds, labels, strict=True)]
        rows += [(None, None, tag) for tag in tags]
        yield make_video(str(path), name, rows, fps=THUMOS_FPS, subset=_subset(subset, path))


def _seconds(text: str, decimal_comma: bool, what: str) -> float | None:
    """Plain seconds, or a clock time such as 1:02.5."""
    if not text:
        return None
    plain = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    plain = re.sub(r"\s*(s|secs?|秒)$|(?<=\d) (?=\d{3}\b)", "", plain)
    if (decimal_comma and "." not in plain) or re.fullmatch(r"\d{1,3}(\.\d{3})+,\d+", plain):
        plain = plain.replace(".", "").replace(",", ".")
    elif re.fullmatch(r"\d{1,3}(,\d{3})+\.\d+", plain):
        plain = plain.replace(",", "")
    elif "," in plain or (decimal_comma and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", plain)):
        raise UserError(
            f"{what} is '{text}', which may mean thousands or decimals; write it like 1234.5"
        )
    if re.fullmatch(r"(\d+:){1,2}\d+(\.\d*)?", plain):
        return round(
            sum(float(part) * 60**i for i, part in enumerate(reversed(plain.split(":")))), 9
        )
    return number(plain, what)


def _csv(path: Path) -> Iterator[Video]:
    rows = read_table(path, _COLUMNS, ("video",))
    columns = set(rows[0][1]) if rows else set(_COLUMNS)
    if len(columns & {"start", "end"}) == 1 or not columns & {"start", "label"}:
        raise UserError(
            f"{path}: expected the columns video, start, end and label, with times in seconds"
        )
    if (
        rows
        and rows[-1][1]["video"].lower().rstrip(":：") in _TOTALS
        and not rows[-1][1].get("label")
    ):
        rows.pop()
    if rows and not rows[0][1]["video"] and not re.search(r"\d", "".join(rows[0][1].values())):
        rows.pop(0)  # units under the header
    times = [row.get(key, "") for _, row in rows for key in ("start", "end")]
    # 1,234 alone could be either; any other comma in the file settles it.
    decimal_comma = any(re.search(r",(\d{1,2}|\d{4,})\D*$|^-?0,|:.*,", text) for text in times)
    actions: dict[str, list[tuple[Any, Any, str]]] = defaultdict(list)
    subsets: dict[str, str | None] = {}
    for line, row in rows:
        where = f"{path}: line {line}"
        if not (name := video_name(row["video"])):
            raise UserError(f"{where} names no video; fill in that cell")
        start, end = (
            _seconds(row.get(k, ""), decimal_comma, f"{where}: the {k}") for k in ("start", "end")
        )
        own = actions[name]  # a row with only a name is a video without actions
        if start is not None or end is not None or row.get("label"):
            own.append((start, end, row.get("label", "")))
        subsets[name] = _subset(row.get("subset"), where) or subsets.get(name)
    for name, own in actions.items():
        yield make_video(str(path), name, own, subset=subsets[name])


def read_labels(path: Path) -> Labels:
    """The labels exactly as given: nothing is clipped, sorted or dropped."""
    labels = Labels(path, {})
    if path.suffix.lower() in (".csv", ".tsv", ".txt"):
        videos = _csv(path)
    elif path.suffix == ".npy":
        videos = _thumos_arrays(path)
    elif not isinstance(content := read_json(path), dict):
        raise UserError(f"{path}: expected an object with 'gts' or 'database'; see docs/data.md")
    elif "gts" in content:
        videos = _contest(path, content, labels.class_ids, labels.notes)
    else:
        videos = _activitynet(path, content.get("database", content))
    try:
        for video in videos:
            if labels.videos.setdefault(video.name, video) is not video:
                raise UserError(
                    f"{path}: the video id {video.name} is a duplicate; merge or rename its entries"
                )
    except (KeyError, TypeError, AttributeError, ValueError, ZeroDivisionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise UserError(
            f"{path}: entry {len(labels.videos) + 1} is not in a known label schema ({cause}); "
            "see docs/data.md"
        ) from error
    if not labels.videos:
        raise UserError(f"{path}: it lists no videos; check that it is the label file")
    if all(video.subset != "train" for video in labels.videos.values()) and any(
        video.subset == "test" for video in labels.videos.values()
    ):  # THUMOS14 trains on the subset that it calls validation
        renamed = (
            replace(v, subset="train") if v.subset == "validation" else v
            for v in labels.videos.values()
        )
        return labels.having(renamed)
    return labels
