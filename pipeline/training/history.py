"""A model's log of metrics. Readable without Paddle."""

import json
from pathlib import Path

from pipeline.core.errors import import_extra
from pipeline.formats import files
from pipeline.runs.paths import LOG

History = list[dict[str, float]]  # a row an epoch; "score" is the validation metric


def best_row(history: History) -> dict[str, float]:
    """The latest of the best epochs; the last epoch where nothing validates."""
    return max(reversed(history), key=lambda row: row.get("score", 0))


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
