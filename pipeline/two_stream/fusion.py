"""Everything above the two frozen trunks: how their maps are joined, and the towers on top."""

import copy
from collections.abc import Mapping

import numpy as np
import paddle
from paddle import nn

from pipeline.segments import Array
from pipeline.two_stream.network import Stream, new_classifier
from pipeline.two_stream.settings import STREAMS, FusionSettings


def gaussian() -> Array:
    """(3, 3, 3) with a deviation of one, summing to one."""
    line = np.exp(-0.5 * np.arange(-1, 2) ** 2)
    return np.einsum("i,j,k", line, line, line) / line.sum() ** 3


class ConvFusion(nn.Layer):
    """A 1 x 1 or 3 x 3 x 3 convolution of both maps, which starts as their weighted sum."""

    def __init__(self, widths: tuple[int, int], width: int, settings: FusionSettings) -> None:
        super().__init__()
        self.samples, self.in_time = settings.samples, settings.join == "conv3d"
        kernel = gaussian() if self.in_time else np.ones((1, 1))
        kind = nn.Conv3D if self.in_time else nn.Conv2D
        self.conv = kind(sum(widths), width, len(kernel), padding=len(kernel) // 2)
        if settings.start is not None:
            shares = np.array(settings.start)
            if widths[0] != widths[1]:  # no channels match, so the receiver takes both shares
                shares = shares.sum() * (np.array(widths) == width)
            blocks = [np.eye(width, own) * share for own, share in zip(widths, shares, strict=True)]
            weight = np.multiply.outer(np.hstack(blocks), kernel)
            self.conv.weight.set_value(weight.astype(np.float32))

    def forward(self, spatial: paddle.Tensor, temporal: paddle.Tensor) -> paddle.Tensor:
        maps = paddle.concat([spatial, temporal], axis=1)  # (clips * T, 2D, H, W)
        if not self.in_time:
            return nn.functional.relu(self.conv(maps))
        fused = self.conv(by_clip(maps, self.samples).transpose([0, 2, 1, 3, 4]))
        return nn.functional.relu(fused.transpose([0, 2, 1, 3, 4]).flatten(0, 1))


def by_clip(rows: paddle.Tensor, samples: int) -> paddle.Tensor:
    """(clips * samples, ...) to (clips, samples, ...)."""
    return rows.unsqueeze(1).reshape([-1, samples, *[0] * (len(rows.shape) - 1)])


class Tower(nn.Layer):
    """A copy of a stream above the fusion layer. It gives (clips, predictions, classes) logits."""

    def __init__(self, stream: Stream, settings: FusionSettings) -> None:
        super().__init__()
        self.samples, self.pool3d = settings.samples, settings.pool3d
        self.stages = nn.LayerList(copy.deepcopy(list(stream.stages)[stream.cut :]))
        self.head = copy.deepcopy(stream.head)
        for layer in self.head.sublayers():
            if isinstance(layer, nn.Dropout):
                layer.p = settings.dropout

    def double_input(self) -> None:
        """Read two maps where it read one, with half the weight on each."""
        if not self.stages:
            readers = [self.head.dense[0]]
            readers += [layer for layer in self.head.hidden if isinstance(layer, nn.BatchNorm2D)]
        else:
            layers = self.stages[0].sublayers()
            readers = [next(layer for layer in layers if isinstance(layer, nn.Conv2D))]
            readers += [own.downsample[0] for own in layers if getattr(own, "downsample", None)]
        for layer in readers:
            is_norm = isinstance(layer, nn.BatchNorm2D)
            for name in ("weight", "bias", "_mean", "_variance") if is_norm else ("weight",):
                old = getattr(layer, name)
                values = np.concatenate([old.numpy()] * 2, axis=int(isinstance(layer, nn.Conv2D)))
                wider = layer.create_parameter(values.shape, is_bias=True)  # zeros are quickest
                wider.set_value(values if is_norm else values / 2)
                wider.trainable = name in ("weight", "bias")
                setattr(layer, name, wider)

    def forward(self, maps: paddle.Tensor) -> paddle.Tensor:
        for stage in self.stages:
            maps = stage(maps)
        if self.pool3d:  # the head's own pool completes the 3D one
            return self.head(by_clip(maps, self.samples).max(axis=1)).unsqueeze(1)
        return by_clip(self.head(maps), self.samples)


class BilinearTower(nn.Layer):
    def __init__(self, widths: tuple[int, int], classes: int, settings: FusionSettings) -> None:
        super().__init__()
        self.samples, self.pool3d = settings.samples, settings.pool3d
        self.classifier = new_classifier(widths[0] * widths[1], classes)

    def forward(self, spatial: paddle.Tensor, temporal: paddle.Tensor) -> paddle.Tensor:
        products = paddle.matmul(spatial.flatten(2), temporal.flatten(2), transpose_y=True)
        products = by_clip(products.flatten(1), self.samples)  # (clips, T, D * D)
        if self.pool3d:
            products = products.sum(axis=1, keepdim=True)
        # The maps follow a ReLU, so the signed root is a plain one.
        return self.classifier(nn.functional.normalize(products.sqrt(), axis=2))


class Fusion(nn.Layer):
    """From both trunks' (clips * T, D, H, W) maps to each tower's logits, the fused one first."""

    def __init__(self, streams: Mapping[str, Stream], settings: FusionSettings) -> None:
        super().__init__()
        self.join, self.into = settings.join, STREAMS.index(settings.into)
        receiver, other = streams[settings.into], streams[STREAMS[1 - self.into]]
        widths = streams["spatial"].width, streams["temporal"].width
        self.rescales = receiver.side != other.side
        if self.join == "bilinear":
            self.fused = BilinearTower(widths, receiver.head.classifier.weight.shape[1], settings)
        else:
            self.fused = Tower(receiver, settings)
        if self.join == "concat":
            self.fused.double_input()
        if self.join in ("conv", "conv3d"):
            self.conv = ConvFusion(widths, receiver.width, settings)
        self.other = None if settings.other_head == "removed" else Tower(other, settings)

    def _fitted(self, maps: paddle.Tensor, like: paddle.Tensor) -> paddle.Tensor:
        size = paddle.shape(like)
        if self.rescales:
            return nn.functional.interpolate(maps, size[2:].astype("int32"), mode="bilinear")
        # Padded or cut at the bottom and right, as VGG-M's maps must be to meet VGG-16's.
        return nn.functional.pad(maps, [0, 2, 0, 2])[:, :, : size[2], : size[3]]

    def forward(self, spatial: paddle.Tensor, temporal: paddle.Tensor) -> list[paddle.Tensor]:
        unfused = [] if self.other is None else [self.other(spatial if self.into else temporal)]
        if self.into:
            spatial = self._fitted(spatial, temporal)
        else:
            temporal = self._fitted(temporal, spatial)
        if self.join == "bilinear":
            return [self.fused(spatial, temporal), *unfused]
        if self.join == "sum":
            maps = spatial + temporal
        elif self.join == "max":
            maps = paddle.maximum(spatial, temporal)
        elif self.join == "concat":
            maps = paddle.concat([spatial, temporal], axis=1)
        else:
            maps = self.conv(spatial, temporal)
        return [self.fused(maps), *unfused]
