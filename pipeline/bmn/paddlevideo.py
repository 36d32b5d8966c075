"""Weights saved by PaddleVideo's BMN, or by the twelfth-place entry, in this network's layout."""

from collections.abc import Mapping
from pathlib import Path

from pipeline.formats.weights import read_weights
from pipeline.segments import Array, Arrays

_MAP_LAYERS = {
    "p_conv3d1": "map.matching",
    "p_conv2d1": "map.reduce",
    "p_conv2d2": "map.convs.0",
    "p_conv2d3": "map.convs.1",
    "p_conv2d4": "map.output",
}


def _converted(layer: str, kind: str, value: Array) -> Array:
    if layer == "p_conv3d1" and kind == "bias":
        return value[None]
    if layer == "p_conv3d1":  # (hidden, channels, samples, 1, 1)
        return value.transpose(1, 2, 3, 4, 0).reshape(value.shape[1], -1)
    if value.ndim == 4 and value.shape[2] == 1:  # (outputs, inputs, height, width)
        return value[:, :, 0, 0].T
    return value.transpose(2, 3, 1, 0).reshape(9, -1) if value.ndim == 4 else value


def from_paddlevideo(weights: Mapping[str, Array]) -> Arrays:
    converted = {}
    for key, value in weights.items():
        layer, _, kind = key.removeprefix("backbone.").rpartition(".")
        if kind in ("weight", "bias"):
            owner = {"b": "base.", "t": "tem."}.get(layer[:1], "")
            name = _MAP_LAYERS.get(layer, owner + layer)
            converted[f"{name}.{kind}"] = _converted(layer, kind, value)
    return converted


def read_initial_weights(path: Path) -> Arrays:
    weights = read_weights(path)
    return from_paddlevideo(weights) if any("p_conv3d1" in key for key in weights) else weights
