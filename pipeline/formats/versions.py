"""The version of every stored format, and how an older one is brought up to date."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pipeline.core.errors import UserError

Content = dict[str, Any]

FORMAT_VERSIONS = {
    "candidates": 2,
    "checkpoint": 1,
    "config": 2,
    "export": 2,
    "features": 2,
    "flow": 1,
    "instances": 1,
    "review": 1,
    "stamp": 2,
    "weights": 2,
}


def _config_1(settings: Content) -> Content:
    if "fusion" in settings:  # the two-stream model
        return settings | {"hold_out": "last"}
    settings = settings | {"partly_labelled": False}  # all time without actions was background
    if "modules" in settings.get("network", {}):  # the weak model, which had one kind
        return settings | {"network": settings["network"] | {"kind": "affinity"}}
    if "windows" in settings and "decode" in settings:  # BMN chose checkpoints with its decoder
        return settings | {"checkpoint_decode": settings["decode"]}
    return settings


def _export_1(card: Content) -> Content:
    if card.get("model") == "bmn":
        card["blueprint"]["test_stride"] = card.pop("test_stride")
    elif card.get("model") == "weak":
        card |= {"members": {"network": ""}, "max_proposals": 100, "max_tiou": 0.9}
        card["decoder"] = card.pop("decode")
        card["blueprint"]["network"]["kind"] = "affinity"
    return card


def _stamp_1(stamp: Content) -> Content:
    return stamp | {"digests": {}, "from_earlier_release": True}


# From a version to the next. A version that is not listed only gained optional fields.
_MIGRATIONS: dict[tuple[str, int], Callable[[Content], Content]] = {
    ("config", 1): _config_1,
    ("export", 1): _export_1,
    ("stamp", 1): _stamp_1,
}


def marked(kind: str, content: Mapping[str, Any]) -> Content:
    return {"format": f"{kind}/{FORMAT_VERSIONS[kind]}", **content}


def unmarked(kind: str, content: Any, path: Path) -> Content:
    """`content` without its version mark, as today's version of its format would have it."""
    found = content.get("format") if isinstance(content, dict) else None
    newest = FORMAT_VERSIONS[kind]
    readable = [f"{kind}/{version}" for version in range(1, newest + 1)]
    if found not in readable:
        raise UserError(
            f"{path}: its format is {found}, but this release reads up to {readable[-1]}; "
            "check the path, or upgrade paddle-tal"
        )
    current = {key: value for key, value in content.items() if key != "format"}
    for version in range(readable.index(found) + 1, newest):
        current = _MIGRATIONS.get((kind, version), dict)(current)
    return current
