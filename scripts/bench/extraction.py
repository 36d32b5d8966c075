"""`tal extract` against the two things that bound it: its network alone, and decoding alone."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import paddle

from pipeline.formats.features import write_features
from pipeline.video.extract import resnet_extractor
from pipeline.video.reader import read_frames
from pipeline.video.settings import Extract
from scripts.bench.footage import write_footage
from scripts.bench.timing import Figures, Measure, seconds

FRAMES, FPS = 160, 25
EXTRACTORS: dict[str, dict[str, Any]] = {"Default": {}, "`--size 224`": {"size": 224}}


def rates(changes: dict[str, Any], video: Path, folder: Path) -> Figures:
    weights = folder / "resnet50.pdparams"  # untrained ones take as long, and need no download
    paddle.seed(0)  # the same weights each time leave one export in the cache
    paddle.save(paddle.vision.models.resnet50().state_dict(), str(weights))
    extractor = resnet_extractor(Extract(**changes, weights=str(weights)))
    size = extractor.height, extractor.width
    planes = np.random.default_rng(0).random(extractor.shape, np.float32)
    times = {
        "network": seconds(partial(extractor.predictor, planes), 30) * FRAMES / len(planes),
        "decoder": seconds(lambda: list(read_frames(video, lambda *_: size, FPS))),
        "all": seconds(
            lambda: write_features(folder / "out.pkl", extractor.batches(video, FPS), FPS, "")
        ),
    }
    return {name: FRAMES / time_s for name, time_s in times.items()}


def report(measure: Measure, folder: Path) -> list[str]:
    lines = [
        "| Frames a second | Extraction | Network alone | Decoder alone | Share of the lower |"
    ]
    lines.append("|---|---|---|---|---|")
    for height, width in ((360, 640), (1080, 1920)):
        video = write_footage(folder / f"{height}.mp4", FRAMES, height, width, FPS)
        for name, changes in EXTRACTORS.items():
            own = measure(partial(rates, changes, video))
            share = own["all"] / min(own["network"], own["decoder"])
            lines.append(
                f"| {name}, {height}p | {own['all']:.0f} | {own['network']:.0f} | "
                f"{own['decoder']:.0f} | {share:.0%} |"
            )
    return lines
