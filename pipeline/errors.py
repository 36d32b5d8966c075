"""The one error that users are meant to see."""

import importlib
from types import ModuleType


class UserError(Exception):
    """A mistake in files or settings. The message names the file, the cause and the remedy."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UserError(
            f"this needs {error.name}, which comes with the optional '{extra}' extra: "
            f'run pip install "paddle-tal[{extra}]" (in a checkout: make setup EXTRAS={extra})'
        ) from error
