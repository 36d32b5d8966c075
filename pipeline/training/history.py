"""A model's log of metrics. Readable without Paddle."""

import json
from pathlib import Path

from pipeline.core.errors import import_extra
from pipeline.formats import files
from pipeline.runs.paths import LOG

History = list[dict[str, float]]  # a row an epoch; "score" is the validation metric


def best_row(history: History) -> dict[str, float]:
    """The latest epoch that is within its margin of the best; the last where nothing validates."""
    best = max(row.get("score", 0) for row in history)
    return next(r for r in reversed(history) if r.get("score", 0) + r.get("margin", 0) >= best)


def write_log(folder: Path, history: History) -> None:
    files.write_text(folder / LOG, "".join(json.dumps(row) + "\n" for row in history))


def read_log(folder: Path) -> History:
    return [json.loads(line) for line in files.read_text(folder / LOG).splitlines()]


def write_visualdl(folder: Path, history: History) -> None:
    visualdl = import_extra("visualdl", "visualdl")
    (folder / (name := "vdlrecords.metrics.log")).unlink(missing_ok=True)
    with visualdl.LogWriter(str(folder), file_name=name) as writer:
        for row in history:
            for tag in sorted(row.keys() - {"epoch"}):
                writer.add_scalar(tag, row[tag], int(row["epoch"]))
