"""How frames become features."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from pipeline.core.settings import AbsolutePath, Section, Weights

if TYPE_CHECKING:
    from pipeline.video.extract import Extractor

IMAGENET_SIDE = 224
MOTION_SIDE = 96


class Extract(Section):
    backbone: Literal["resnet18", "resnet50"] = "resnet50"
    weights: Weights = None
    model: AbsolutePath | None = None
    motion: bool = True
    size: Annotated[int, Field(ge=32, le=2048)] | None = None
    crop: bool = False

    @property
    def side(self) -> int:
        """Of the square that frames are scaled to. Stored runs rely on what a null size means."""
        return self.size or (MOTION_SIDE if self.motion and self.model is None else IMAGENET_SIDE)

    def like(self, extractor: str) -> "Extract":
        """These settings, changed to what a name that features record says of its extractor."""
        named = re.fullmatch(r"(?:(resnet\d+)|.*)-\w+@(\d+)(-crop)?(-motion)?", extractor)
        if named is None:
            return self
        said = {"size": int(named[2]), "crop": bool(named[3]), "motion": bool(named[4])}
        return self.model_copy(update=said | {"backbone": named[1] or self.backbone})


# A two-stream run can be an extractor too, so the layers above say how to load one.
ExtractorLoader = Callable[[Extract], "Extractor"]
