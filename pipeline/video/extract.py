"""Per-frame features of a video, from an ImageNet ResNet or from a user's exported model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import compress
from pathlib import Path

import numpy as np
import paddle
from more_itertools import chunked, flatten
from paddle import nn

from pipeline.core.console import progress
from pipeline.core.errors import UserError, import_extra
from pipeline.engine.exporting import Predictor, program_file, save_program
from pipeline.formats import files
from pipeline.formats.features import Features
from pipeline.segments import Array, Arrays
from pipeline.video import backbones, imagenet
from pipeline.video.hub import weights_file
from pipeline.video.program_cache import cached_program
from pipeline.video.reader import neighbourhoods, read_frames, shorter_side
from pipeline.video.settings import Extract

BATCH = 8
# Paddle holds the GIL while it runs, so decoding cannot overlap it. Each takes all the cores in
# turn, and long turns keep their threads out of each other's way.
DECODED_AT_ONCE = 64
# Height tells a head from a racket from feet, and the near player from the far one.
MOTION_STAGES, MOTION_BANDS = 3, 4
CHANGE_UNIT, MOST_CHANGE = 24, 2.5  # grey levels; units
STILL_SHARE = 0.15  # of the picture itself, so that what does not move still shows


class Extractor(ABC):
    name: str  # differs whenever the features would

    @abstractmethod
    def batches(self, video: Path, fps: float) -> Iterator[Array]:
        """(frames, width) features, a few frames at a time."""

    def features(self, video: Path, fps: float) -> Features:
        return Features(np.concatenate(list(self.batches(video, fps))), fps, self.name)


def motion_planes(pictures: Iterable[Array]) -> Iterator[Array]:
    """(3, H, W) for each picture: its change from the last one, across it, and to the next."""
    cv2 = import_extra("cv2", "video")
    frames = ((p, cv2.cvtColor(p, cv2.COLOR_RGB2GRAY) / np.float32(CHANGE_UNIT)) for p in pictures)
    for (_, before), (picture, now), (_, after) in neighbourhoods(frames, 1):
        changes = np.stack([now - before, after - before, after - now])
        yield changes.clip(-MOST_CHANGE, MOST_CHANGE) + STILL_SHARE * imagenet.planes(picture)


class FrameExtractor(Extractor):
    """An exported model of (N, 3, size, size) frames, or of (N, frames, 3, size, size) clips."""

    def __init__(self, prefix: Path, name: str, settings: Extract) -> None:
        self.predictor, self.crop = Predictor(prefix), settings.crop
        self.motion = settings.motion and settings.model is None
        [shape] = self.predictor.input_shapes
        if len(shape) not in (4, 5) or shape[-3] != 3:
            raise UserError(
                f"{prefix}: its input is {shape}, but an extractor takes (N, 3, H, W) or (N, T, "
                "3, H, W)"
            )
        self.height, self.width = (side if side > 0 else settings.side for side in shape[-2:])
        clip = [shape[1] if shape[1] > 0 else BATCH] if len(shape) == 5 else []
        count = shape[0] if shape[0] > 0 else 1 if clip else BATCH
        self.shape = (count, *clip, 3, self.height, self.width)
        self.frames_at_once = int(np.prod(self.shape[:-3]))
        options = compress(["crop", "motion"], [self.crop, self.motion])
        self.name = "-".join([f"{name}@{self.height}", *options])

    def _pictures(self, video: Path, fps: float) -> Iterator[Array]:
        if not self.crop:  # the whole frame, since players at its edges matter
            yield from read_frames(video, lambda *_: (self.height, self.width), fps)
            return
        side = round(max(self.height, self.width) * 8 / 7)
        for picture in read_frames(video, shorter_side(side), fps):
            top, left = (picture.shape[0] - self.height) // 2, (picture.shape[1] - self.width) // 2
            yield picture[top : top + self.height, left : left + self.width]

    def _inputs(self, video: Path, fps: float) -> Iterator[tuple[Array, int]]:
        decoded = flatten(chunked(self._pictures(video, fps), DECODED_AT_ONCE))
        pictures, size = progress(decoded, video.name), self.frames_at_once
        planes = motion_planes(pictures) if self.motion else map(imagenet.planes, pictures)
        for group in chunked(planes, size):
            yield np.stack(group + group[-1:] * (size - len(group))).reshape(self.shape), len(group)

    def batches(self, video: Path, fps: float) -> Iterator[Array]:
        size = self.frames_at_once
        for planes, count in self._inputs(video, fps):
            output = max(self.predictor(planes), key=np.size)  # features are wider than logits
            if output.shape[: len(self.shape) - 3] == self.shape[:-3] or len(output) == size:
                yield output.reshape(size, -1)[:count]
            else:  # one vector a clip stands for each of its frames
                yield output.reshape(len(output), -1).repeat(size // len(output), axis=0)[:count]


class PooledResNet(nn.Layer):
    """Four bands of the third stage are as wide as the whole of the fifth."""

    def __init__(self, settings: Extract, weights: Arrays) -> None:
        super().__init__()
        depth, bands = (MOTION_STAGES, MOTION_BANDS) if settings.motion else (5, 1)
        stages = backbones.build_stages(settings.backbone, weights=weights)[:depth]
        self.layers = nn.Sequential(*stages, nn.AdaptiveAvgPool2D((bands, 1)), nn.Flatten())

    def forward(self, planes: paddle.Tensor) -> paddle.Tensor:
        return self.layers(planes)


def resnet_extractor(settings: Extract) -> FrameExtractor:
    path = weights_file(settings.weights or imagenet.PUBLISHED[settings.backbone])
    weights = files.file_fingerprint(path)

    def export(folder: Path) -> None:
        model = PooledResNet(settings, imagenet.imagenet_weights(path))
        backbones.fold_norms(model)
        save_program(model, [[None, 3, settings.side, settings.side]], folder)

    code = [files.file_fingerprint(Path(file)) for file in (__file__, backbones.__file__)]
    shape = settings.backbone, settings.motion, settings.side
    key = files.fingerprint([weights, shape, code, paddle.__version__, paddle.get_device()])
    with cached_program(key, export) as prefix:
        return FrameExtractor(prefix, f"{settings.backbone}-{weights[:8]}", settings)


def custom_extractor(model: Path, settings: Extract) -> FrameExtractor:
    prefix = model.with_suffix("") if model.is_file() else model
    paths = program_file(prefix), Path(f"{prefix}.pdiparams")
    digest = files.fingerprint([files.file_fingerprint(path) for path in paths])
    return FrameExtractor(prefix, f"custom-{digest[:8]}", settings)
