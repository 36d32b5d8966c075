"""Choose the extractor that some settings describe."""

import functools

from pipeline.config import Extract
from pipeline.video.extract import Extractor, custom_extractor, resnet_extractor

_resnet_extractor = functools.cache(resnet_extractor)  # exporting one takes seconds


def load_extractor(settings: Extract) -> Extractor:
    if settings.model is None:
        return _resnet_extractor(settings)
    if settings.model.is_dir():
        from pipeline.two_stream.extractor import StreamExtractor

        return StreamExtractor(settings.model)
    return custom_extractor(settings.model, settings)
