"""Settings that every localizer has."""

from typing import Annotated, Literal

from pydantic import Field

from pipeline.core.settings import Listed, Positive, Section, Share


class Decode(Section):
    method: Literal["auto", "expected_recall", "soft_nms"] = "auto"
    sharpness: Annotated[float, Field(gt=0, le=10)] = 1.5
    confidence: Annotated[float, Field(ge=0, le=10)] = 1.0
    calibrated: bool = True
    row_sharing: Share = 0.5
    overlap: Literal["diou", "iou"] = "diou"
    limits: Annotated[tuple[Share, Share], Listed] = (0.55, 0.9)
    decay: Positive = 0.4
    per_window: bool = False
    per_video: bool = True
