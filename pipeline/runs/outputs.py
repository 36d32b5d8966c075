"""Where a command may write its result."""

from collections.abc import Iterable
from pathlib import Path

from pipeline.core.errors import UserError


def check_output(out: Path, inputs: Iterable[Path], suffixes: Iterable[str]) -> None:
    """Refuse before the work, not after it."""
    if out.suffix.lower() not in suffixes or out.is_dir():
        raise UserError(f"{out}: the output must be a file ending in {' or '.join(suffixes)}")
    if out.exists() and any(out.samefile(path) for path in inputs):
        raise UserError(f"{out}: this is one of the inputs; choose another output")
