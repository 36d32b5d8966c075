"""The one error that users are meant to see."""

import contextlib
import importlib.util
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
MOST_SHOWN = 20


class UserError(Exception):
    """A mistake in files or settings. The message names the file, the cause and the remedy."""


def attempt(work: Callable[[Item], Result]) -> Callable[[Item], Result | UserError]:
    """`work`, returning a user's mistake instead of raising it, so that one file costs no other."""

    def attempted(item: Item) -> Result | UserError:
        try:
            return work(item)
        except UserError as error:
            return error

    return attempted


@contextlib.contextmanager
def noting(problems: list[str] | None) -> Iterator[None]:
    """Add a user's mistake to `problems` and go on, so that all can be listed at once."""
    try:
        yield
    except UserError as error:
        if problems is None:
            raise
        problems.append(str(error))


def raise_all(results: Sequence[object], remedy: str = "") -> None:
    """One error for the mistakes among `results`, if there are any."""
    lines = list(dict.fromkeys(str(result) for result in results if isinstance(result, UserError)))
    if lines:
        if len(lines) > MOST_SHOWN:
            lines[MOST_SHOWN:] = [f"and {len(lines) - MOST_SHOWN} more"]
        raise UserError("\n".join([*lines, remedy]).strip())


def _missing(module: str | None, extra: str) -> UserError:
    return UserError(
        f"this needs {module}, which comes with the optional '{extra}' extra: "
        f'run pip install "paddle-tal[{extra}]" (in a checkout: make setup EXTRAS={extra})'
    )


def require_extra(module: str, extra: str) -> None:
    """Refuse without an optional dependency, but do not spend the time to import it."""
    if importlib.util.find_spec(module) is None:
        raise _missing(module, extra)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise _missing(error.name, extra) from error
