"""Per-frame features of a video, from an ImageNet ResNet or from a user's exported model."""

import functools
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import paddle
from paddle import nn

from pipeline.config import Extract
from pipeline.console import progress
from pipeline.errors import UserError
from pipeline.formats import files
from pipeline.formats.features import Features
from pipeline.prefetch import prefetch
from pipeline.segments import Array
from pipeline.training.exporting import Predictor, program_file, save_program
from pipeline.training.tensors import set_weights
from pipeline.video import imagenet
from pipeline.video.reader import read_frames, shorter_side

BATCH = 8


class Extractor(ABC):
    name: str  # differs whenever the features would

    @abstractmethod
    def batches(self, video: Path, fps: float) -> Iterator[Array]:
        """(frames, width) features, a few frames at a time."""

    def features(self, video: Path, fps: float) -> Features:
        return Features(np.concatenate(list(self.batches(video, fps))), fps, self.name)


class FrameExtractor(Extractor):
    """An exported model of (N, 3, size, size) frames, or of (N, frames, 3, size, size) clips."""

    def __init__(self, prefix: Path, name: str, size: int, crop: bool) -> None:
        self.predictor, self.crop = Predictor(prefix), crop
        [shape] = self.predictor.input_shapes
        if len(shape) not in (4, 5) or shape[-3] != 3:
            raise UserError(
                f"{prefix}: its input is {shape}, but an extractor takes (N, 3, H, W) or (N, T, "
                "3, H, W)"
            )
        self.height, self.width = (side if side > 0 else size for side in shape[-2:])
        clip = [shape[1] if shape[1] > 0 else BATCH] if len(shape) == 5 else []
        count = shape[0] if shape[0] > 0 else 1 if clip else BATCH
        self.shape = (count, *clip, 3, self.height, self.width)
        self.name = f"{name}@{self.height}{'-crop' if crop else ''}"

    def _pictures(self, video: Path, fps: float) -> Iterator[Array]:
        if not self.crop:  # the whole frame, since players at its edges matter
            yield from read_frames(video, lambda *_: (self.height, self.width), fps)
            return
        for picture in read_frames(
            video, shorter_side(round(max(self.height, self.width) * 8 / 7)), fps
        ):
            top, left = (picture.shape[0] - self.height) // 2, (picture.shape[1] - self.width) // 2
            yield picture[top : top + self.height, left : left + self.width]

    def _inputs(self, video: Path, fps: float) -> Iterator[tuple[Array, int]]:
        pictures, size = (
            iter(progress(self._pictures(video, fps), video.name)),
            int(np.prod(self.shape[:-3])),
        )
        while group := list(islice(pictures, size)):
            planes = (
                np.stack(group + group[-1:] * (size - len(group)))
                .transpose(0, 3, 1, 2)
                .astype(np.float32, order="C")
            )
            planes -= imagenet.MEAN[:, None, None]
            planes /= imagenet.DEVIATION[:, None, None]
            yield planes.reshape(self.shape), len(group)

    def batches(self, video: Path, fps: float) -> Iterator[Array]:
        size = int(np.prod(self.shape[:-3]))
        for planes, count in prefetch(self._inputs(video, fps)):
            output = max(self.predictor(planes), key=np.size)  # features are wider than logits
            if output.shape[: len(self.shape) - 3] == self.shape[:-3] or len(output) == size:
                yield output.reshape(size, -1)[:count]
            else:  # one vector a clip stands for each of its frames
                yield output.reshape(len(output), -1).repeat(size // len(output), axis=0)[:count]


class PooledResNet(nn.Layer):
    def __init__(self, backbone: str) -> None:
        super().__init__()
        self.resnet = getattr(paddle.vision.models, backbone)(num_classes=0)

    def forward(self, pictures: paddle.Tensor) -> paddle.Tensor:
        return self.resnet(pictures).flatten(1)


@functools.cache
def load_extractor(settings: Extract) -> Extractor:
    if settings.model is not None:
        prefix = settings.model.with_suffix("") if settings.model.is_file() else settings.model
        digest = files.fingerprint(
            [files.file_fingerprint(p) for p in (program_file(prefix), Path(f"{prefix}.pdiparams"))]
        )
        return FrameExtractor(prefix, f"custom-{digest[:8]}", settings.size, settings.crop)
    path = imagenet.weights_file(settings.weights or imagenet.PUBLISHED[settings.backbone])
    model = PooledResNet(settings.backbone)
    set_weights(model.resnet, imagenet.imagenet_weights(path), path)
    with tempfile.TemporaryDirectory() as scratch:
        prefix = save_program(
            model, [[None, 3, settings.size, settings.size]], Path(scratch) / "program"
        )
        return FrameExtractor(
            prefix,
            f"{settings.backbone}-{files.file_fingerprint(path)[:8]}",
            settings.size,
            settings.crop,
        )
