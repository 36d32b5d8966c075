"""One stream: an image network's stages, and a classifying head."""

from collections.abc import Mapping

import paddle
from paddle import nn

from pipeline.engine.tensors import set_weights
from pipeline.segments import Array
from pipeline.two_stream.settings import StreamSettings
from pipeline.video.backbones import build_stages

# pool5's window, fc6's window and fc7's width.
VGG_HEADS = {"vggm": (3, 6, 2048), "vgg16": (2, 7, 4096)}
FC6_WIDTH = 4096
RUNNING_MOMENTUM = 0.95


def new_classifier(width: int, classes: int) -> nn.Linear:
    return nn.Linear(width, classes, nn.initializer.Normal(0, 0.01))


class Windows(nn.Layer):
    """(N, C, H, W) to (N, places, C * side * side), so that one product runs fc6 everywhere."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side

    def forward(self, maps: paddle.Tensor) -> paddle.Tensor:
        return nn.functional.unfold(maps, [self.side, self.side]).transpose([0, 2, 1])


class Head(nn.Layer):
    """(N, C, H, W) maps to (N, classes) logits, averaged over places."""

    def __init__(self, settings: StreamSettings, classes: int) -> None:
        super().__init__()
        width, is_max = settings.width_at(settings.depth), settings.head == "max"
        if settings.has_dense_head:
            window, side, last = VGG_HEADS[settings.backbone]
            layers = [nn.MaxPool2D(window, 2, ceil_mode=window == 3), Windows(side)]
            for inputs, outputs in ((width * side**2, FC6_WIDTH), (FC6_WIDTH, last)):
                layers += [nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(settings.dropout)]
            width = last
        else:
            pool = nn.AdaptiveMaxPool2D(1) if is_max else nn.AdaptiveAvgPool2D(1)
            # Standardised, a frozen network's features train a classifier in a few dozen steps.
            layers = [pool, nn.BatchNorm2D(width, 0.9)] if is_max else [pool]
            layers += [nn.Dropout(settings.dropout), Windows(1)]
        self.hidden, self.classifier = nn.Sequential(*layers), new_classifier(width, classes)

    @property
    def dense(self) -> list[nn.Linear]:
        return [layer for layer in self.sublayers() if isinstance(layer, nn.Linear)]

    def forward(self, maps: paddle.Tensor) -> paddle.Tensor:
        logits = self.classifier(self.hidden(maps))  # (N, places, classes)
        # Under oneDNN, `mean` prints a line of Paddle's own debugging.
        return logits.sum(axis=1) / paddle.shape(logits)[1].astype(logits.dtype)


class Stream(nn.Layer):
    def __init__(
        self,
        settings: StreamSettings,
        channels: int,
        classes: int,
        fusion_layer: int = 5,
        imagenet: Mapping[str, Array] | None = None,
    ) -> None:
        super().__init__()
        self.cut = min(fusion_layer, settings.depth)
        self.width, self.side = settings.width_at(fusion_layer), settings.side_at(fusion_layer)
        stages = build_stages(settings.backbone, channels, imagenet)[: settings.depth]
        self.stages, self.head = nn.Sequential(*stages), Head(settings, classes)
        self.pool = nn.AdaptiveMaxPool2D(1) if settings.head == "max" else nn.AdaptiveAvgPool2D(1)
        for layer in self.stages.sublayers():
            if isinstance(layer, nn.BatchNorm2D):
                layer._momentum = RUNNING_MOMENTUM
        if imagenet and settings.has_dense_head:
            fc6, fc7, _ = self.head.dense
            named = nn.LayerDict({"classifier": nn.LayerDict({"0": fc6, "3": fc7})})
            set_weights(named, imagenet, f"the weights given for {settings.backbone}")

    def trunk(self, inputs: paddle.Tensor) -> paddle.Tensor:
        """The stages below the fusion."""
        for stage in list(self.stages)[: self.cut]:
            inputs = stage(inputs)
        return inputs

    def forward(self, inputs: paddle.Tensor) -> tuple[paddle.Tensor, ...]:
        """The maps to fuse (N, C, H, W), pooled features (N, width) and logits (N, classes)."""
        maps = last = self.trunk(inputs)
        for stage in list(self.stages)[self.cut :]:
            last = stage(last)
        return maps, self.pool(last).flatten(1), self.head(last)
