"""Choose the extractor that some settings describe."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.core import runtime
from pipeline.formats import files
from pipeline.formats.model_card import CARD, export_folder
from pipeline.localizing.prediction import Model
from pipeline.video.settings import Extract

if TYPE_CHECKING:
    from pipeline.two_stream.model import Classifier
    from pipeline.video.extract import Extractor


@functools.cache  # exporting one takes seconds
def _resnet_extractor(settings: Extract) -> "Extractor":
    from pipeline.video.extract import resnet_extractor

    return resnet_extractor(settings)


def load_extractor(settings: Extract) -> "Extractor":
    from pipeline.video.extract import custom_extractor

    if settings.model is None:
        return _resnet_extractor(settings)
    if settings.model.is_dir():
        from pipeline.two_stream.extractor import StreamExtractor

        return StreamExtractor(settings.model)
    return custom_extractor(settings.model, settings)


def load_model(run: str | Path, device: str = "auto") -> Model:
    """Open a run folder's export, or a copy of that export folder."""
    folder = export_folder(Path(run))
    runtime.start(device)
    if files.load_json(folder / CARD, "export").get("model") == "weak":
        from pipeline.weak.model import ExportedWeak

        return Model(ExportedWeak(folder))
    from pipeline.bmn.model import ExportedBMN

    return Model(ExportedBMN(folder))


def load_classifier(run: str | Path, device: str = "auto") -> "Classifier":
    """Open a two-stream run's export, or a copy of that export folder."""
    folder = export_folder(Path(run))
    runtime.start(device)
    from pipeline.two_stream.model import Classifier

    return Classifier(folder)
