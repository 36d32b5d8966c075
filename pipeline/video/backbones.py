"""Image networks, each cut into five stages that end in a ReLU."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import paddle
from paddle import nn

from pipeline.core.settings import BackboneName
from pipeline.engine.tensors import set_weights
from pipeline.segments import Array


def _vggm(second_norm: bool) -> list[list[nn.Layer]]:
    def conv(*shape: int) -> list[nn.Layer]:
        return [nn.Conv2D(*shape), nn.ReLU()]

    def norm() -> nn.Layer:
        return nn.LocalResponseNorm(5, 5e-4, 0.75, 2)  # Paddle divides alpha by the size

    def pool() -> nn.Layer:
        return nn.MaxPool2D(3, 2, ceil_mode=True)

    # Stored weights are named by their layer's position, so nothing may stand in for this norm.
    second = [norm()] if second_norm else []
    return [
        conv(3, 96, 7, 2),
        [norm(), pool(), *conv(96, 256, 5, 2, 1)],
        [*second, pool(), *conv(256, 512, 3, 1, 1)],
        conv(512, 512, 3, 1, 1),
        conv(512, 512, 3, 1, 1),
    ]


def _widened(conv: nn.Conv2D, channels: int, mirrored: bool) -> nn.Conv2D:
    """The first convolution for more channels. Like the original, it does not rescale weights."""
    weight = conv.weight.numpy()  # (out, 3, side, side)
    if mirrored:
        weight = np.pad(weight, ((0, 0), (0, channels), (0, 0), (0, 0)), "symmetric")[:, :channels]
    else:
        weight = weight.mean(axis=1, keepdims=True).repeat(channels, axis=1)
    shape = channels, len(weight), weight.shape[-1], conv._stride, conv._padding
    wider = nn.Conv2D(*shape, bias_attr=False)
    wider.weight.set_value(np.ascontiguousarray(weight))
    wider.bias = conv.bias
    return wider


def build_stages(
    name: BackboneName, channels: int = 3, weights: Mapping[str, Array] | None = None
) -> list[nn.Layer]:
    """`weights` are an ImageNet model's, under `paddle.vision`'s names."""
    if name == "vggm":
        stages = _vggm(second_norm=channels == 3)
        model = nn.LayerDict({f"conv{i}": stage[-2] for i, stage in enumerate(stages, 1)})
    elif name == "vgg16":
        model = paddle.vision.models.vgg16(num_classes=0)
        layers, ends = list(model.features), (0, 4, 9, 16, 23, 30)
        stages = [layers[ends[i] : ends[i + 1]] for i in range(5)]
    else:
        model = getattr(paddle.vision.models, name)(num_classes=0)
        stages = [[model.conv1, model.bn1, model.relu], [model.maxpool, model.layer1]]
        stages += [[model.layer2], [model.layer3], [model.layer4]]
    if weights is not None:
        set_weights(model, weights, f"the weights given for {name}")
    if channels != 3:
        stages[0][0] = _widened(stages[0][0], channels, mirrored=name.startswith("resnet"))
    return [nn.Sequential(*layers) for layers in stages]


def fold_norms(resnet: nn.Layer) -> None:
    """Move each batch norm into the convolution before it, for prediction only.

    Paddle would otherwise do so whenever it opens the exported model, which is slow.
    """
    for block in resnet.sublayers(include_self=True):
        for (_, conv), (name, norm) in pairwise(list(block.named_children())):
            if isinstance(conv, nn.Conv2D) and isinstance(norm, nn.BatchNorm2D):
                scale = norm.weight / paddle.sqrt(norm._variance + norm._epsilon)  # (out,)
                conv.weight.set_value(conv.weight * scale.reshape([-1, 1, 1, 1]))
                conv.bias = conv.create_parameter(scale.shape, is_bias=True)
                conv.bias.set_value(norm.bias - norm._mean * scale)
                block.add_sublayer(name, nn.Identity())
