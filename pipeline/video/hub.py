"""Find a backbone's weights: a local file, or a model on Hugging Face or a mirror of it."""

import contextlib
import logging
import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pipeline.core.console import say
from pipeline.core.errors import UserError, import_extra

WEIGHTS = "model.safetensors"
MODEL_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
FILE_SUFFIXES = (".safetensors", ".pdparams", ".npz", ".pth", ".pt", ".bin")
PATIENCE_S = 6
LONGEST_TIMEOUT_S = 24 * 60 * 60


@contextlib.contextmanager
def _without_logs() -> Iterator[None]:
    """Paddle turns on the root logger, through which the hub's client would list its requests."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)


def _answers(hub: Any) -> bool:
    """Whether the hub is there. Its client would retry for minutes, and DNS has no time limit."""
    answered = threading.Event()

    def ask() -> None:
        with contextlib.suppress(Exception):  # its errors differ from release to release
            response = hub.get_session().head(hub.constants.ENDPOINT, timeout=PATIENCE_S)
            if response.status_code not in (502, 503, 504):  # a proxy's word that it is not
                answered.set()

    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    asking.join(PATIENCE_S)
    return answered.is_set()


def _download(hub: Any, name: str) -> Path:
    remedy = (
        f"set HF_ENDPOINT to a mirror's address, or download the model's {WEIGHTS} elsewhere and "
        "give that file as the weights"
    )
    if not _answers(hub):
        raise UserError(f"{name}: cannot reach {hub.constants.ENDPOINT} to download it; {remedy}")
    # Behind a slow mirror this may be set to years, which the hub's HTTP library cannot count.
    hub.constants.HF_HUB_ETAG_TIMEOUT = min(hub.constants.HF_HUB_ETAG_TIMEOUT, LONGEST_TIMEOUT_S)
    say(f"downloading {name}")  # the hub's own progress bar shows only in a terminal
    try:
        return Path(hub.hf_hub_download(name, WEIGHTS))
    except Exception as error:
        raise UserError(
            f"{name}: neither a file, nor a model that {hub.constants.ENDPOINT} served "
            f"({type(error).__name__}); check the name, {remedy}"
        ) from error


def weights_file(name: str) -> Path:
    """A local file, or the safetensors file of a Hugging Face model."""
    path = Path(name).expanduser()
    if path.is_file():
        return path
    if (path / WEIGHTS).is_file():
        raise UserError(f"{name}: this is a folder; give {path / WEIGHTS} as the weights")
    if path.suffix.lower() in FILE_SUFFIXES or not MODEL_NAME.fullmatch(name):
        raise UserError(f"{name}: there is no such file of weights; check the path")
    hub = import_extra("huggingface_hub", "video")
    with contextlib.suppress(ValueError):  # a name that the hub forbids, which it says again below
        if isinstance(cached := hub.try_to_load_from_cache(name, WEIGHTS), str):
            return Path(cached)  # so that a later upload cannot change a project's features
    with _without_logs():
        return _download(hub, name)
