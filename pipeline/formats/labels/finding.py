"""Decide which files of a data folder are its labels."""

from fnmatch import fnmatch
from pathlib import Path

from pipeline.core.errors import UserError
from pipeline.formats.folders import is_features, walk
from pipeline.formats.names import THUMOS_NAMES

_LABEL_PATTERNS = (
    "label_cls14_train.json",
    "label*train*.json",
    "label*.json",
    "label*.csv",
    "anet_anno_action.json",
    "gt.json",
    THUMOS_NAMES,
    "*.json",
    "*.csv",
)


def find_labels(data: Path, named: Path | None) -> Path:
    if named is not None:
        return data / named if (data / named).is_file() else named
    paths = [path for path in walk(data) if path.name == THUMOS_NAMES or not is_features(path)]
    for pattern in _LABEL_PATTERNS:
        found = [path for path in paths if fnmatch(path.name.lower(), pattern)]
        if len(found) == 1:
            return found[0]
        if found:
            names = ", ".join(str(path.relative_to(data)) for path in found[:5])
            raise UserError(
                f"{data}: several files could be the labels ({names}); choose with --set "
                "labels=FILE"
            )
    raise UserError(
        f"{data}: there is no label file; put label_cls14_train.json, or labels as JSON or CSV, "
        "there, or name the file with --set labels=FILE"
    )
