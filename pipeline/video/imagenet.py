"""ImageNet weights under `paddle.vision`'s names, and the input that they expect."""

from pathlib import Path

import numpy as np

from pipeline.formats.weights import read_weights
from pipeline.segments import Array, Arrays

# What all of these weights expect of 0-255 RGB.
MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255
PUBLISHED = {f"resnet{depth}": f"timm/resnet{depth}.a1_in1k" for depth in (18, 50, 101, 152)}
PUBLISHED["vgg16"] = "timm/vgg16.tv_in1k"
_PADDLE_NAMES = {
    "running_mean": "_mean",
    "running_var": "_variance",
    "pre_logits.fc1": "classifier.0",
    "pre_logits.fc2": "classifier.3",
}


def planes(picture: Array) -> Array:
    """(H, W, 3) bytes to the (3, H, W) input of these weights."""
    values = picture.transpose(2, 0, 1).astype(np.float32, order="C")
    values -= MEAN[:, None, None]
    values /= DEVIATION[:, None, None]
    return values


def imagenet_weights(path: Path) -> Arrays:
    weights = {}
    for key, value in read_weights(path).items():
        if key.startswith("pre_logits") and value.ndim == 4:  # timm keeps these as convolutions
            value = value.reshape(len(value), -1).T
        for theirs, ours in _PADDLE_NAMES.items():
            key = key.replace(theirs, ours)
        weights[key] = value
    return weights
