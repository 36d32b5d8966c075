"""Settings that say which labels and features to read."""

from pathlib import Path
from typing import Literal

from pipeline.core.settings import Common, Positive
from pipeline.video.settings import Extract


class Localizing(Common):
    """Settings of the models that read labels and features."""

    labels: Path | None = None
    label_fps: Positive | None = None
    partly_labelled: bool | None = None
    pseudo_label: bool = False
    channels_first: bool | None = None
    test_set: Literal["A", "B", "validation"] | None = None
    extract: Extract = Extract()
