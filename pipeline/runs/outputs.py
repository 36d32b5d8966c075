"""Where a command may write its result: never over anything but an earlier result."""

import re
from collections.abc import Iterable
from pathlib import Path

from pipeline.core.errors import UserError
from pipeline.formats.model_card import CARD
from pipeline.runs.paths import RunPaths

# How each kind of file begins when we wrote it.
_OUR_BEGINNINGS = {
    ".json": rb'\{"version": "VERSION 1\.3", "results"|\{\s+".*": \[\s+\{\s+"label": .*\s+"score"',
    ".zip": rb"(?s)PK.{28}submission\.json",
    ".csv": rb"\xef\xbb\xbfvideo,start,end,label,score\r\n",
    ".srt": rb"\Z|1\n.+ --> .+\n.* \(-?\d+\.\d\d\)\n",
    ".html": rb"(?s).*paddle-tal</title>",
    ".mp4": rb"(?s).*paddle-tal cut",
    ".edl": rb"TITLE: paddle-tal cut",
    "review": rb'\s*\{\s*"format": "review/',
    "summary": rb"\xef\xbb\xbfvideo,label,count,seconds\r\n",
}


def _is_earlier_result(path: Path, kind: str | None) -> bool:
    beginning = _OUR_BEGINNINGS.get(kind or path.suffix.lower())
    with path.open("rb") as file:
        return bool(beginning and re.match(beginning, file.read(2**14)))


def _is_managed(path: Path) -> bool:
    """Whether it lies in an export, or where a run's stages write."""
    for folder in path.parents:
        run = RunPaths(folder)
        if (folder / CARD).is_file() and run.settings.is_file():
            return True
        if run.mark.is_file() and any(map(path.is_relative_to, run.owned)):
            return True
    return False


def check_output(
    out: Path, inputs: Iterable[Path], suffixes: Iterable[str], kind: str | None = None
) -> None:
    """Refuse before the work, not after it. `kind` is for results that a suffix does not tell."""
    if out.suffix.lower() not in suffixes or out.is_dir():
        raise UserError(f"{out}: the output must be a file ending in {' or '.join(suffixes)}")
    if out.exists() and any(out.samefile(path) for path in inputs):
        raise UserError(f"{out}: this is one of the inputs; choose another output")
    if _is_managed(out.resolve()):
        raise UserError(f"{out}: this place belongs to a run or an export; choose another output")
    if out.exists() and out.stat().st_size and not _is_earlier_result(out, kind):
        raise UserError(
            f"{out}: it exists, and is not an earlier result of this kind; choose another output, "
            "or delete it"
        )
