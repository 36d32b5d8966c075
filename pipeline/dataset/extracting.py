"""Features for the videos of a data folder that came without any."""

import contextlib
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from more_itertools import ilen

from pipeline.core import runtime
from pipeline.core.console import progress
from pipeline.core.errors import UserError, noting
from pipeline.dataset.cache import version_1_key
from pipeline.dataset.collector import Collector, Source
from pipeline.dataset.footage import played_timeline
from pipeline.dataset.settings import Localizing
from pipeline.dataset.store import Record
from pipeline.formats.labels import video_name
from pipeline.formats.model_card import CARD
from pipeline.video.reader import read_frames
from pipeline.video.settings import Extract, ExtractorLoader

if TYPE_CHECKING:
    from pipeline.video.extract import Extractor


def _model_files(settings: Extract) -> list[Path]:
    """The local files that an extractor is made from, so that new weights count."""
    named = [settings.weights, settings.model]
    beside = [f"{settings.model}{end}" for end in (".pdiparams", f"/{CARD}", f"/export/{CARD}")]
    if settings.model and settings.model.is_file():  # the program, whose weights lie beside it
        beside.append(str(settings.model.with_suffix(".pdiparams")))
    return [Path(path) for path in [*named, *beside] if path and Path(path).is_file()]


def _play_through(
    collector: Collector, sources: dict[Path, Source], extractor: "Extractor", fps: float
) -> None:
    """With nowhere to keep features, decode the videos and extract only their first frames."""
    width = 0
    for path, source in progress(sources.items(), "decoding"):
        with noting(collector.problems):
            frames = ilen(read_frames(path, lambda *_: (16, 16), fps))
            width = width or next(extractor.batches(path, fps)).shape[1]
            record = Record(source.key, frames, width, source.key, fps, extractor.name)
            collector.found[source.name] = source, record


def add_videos(
    collector: Collector,
    paths: list[Path],
    settings: Localizing,
    fps: float,
    load_extractor: ExtractorLoader,
) -> None:
    extract = settings.extract.model_copy(update={"size": settings.extract.side})
    model_files = _model_files(extract)
    design = extract.model_dump(exclude={"model"} | ({"weights"} if model_files else set()))
    method = collector.store.content_key(model_files, design, float(fps))
    earlier_method = [extract.model_dump(), list(map(version_1_key, model_files)), float(fps)]
    sources = {}
    for path in paths:
        if collector.wants(video_name(path.name), collector.part_of(path)):
            # Extraction is slow, so a video that was only moved or copied is not done again.
            key = collector.store.content_key([path], method)
            key = collector.key_of(path, key, version_1_key(path, "", earlier_method))
            sources[path] = collector.source_of(path, key=key)
    collector.store.save_digests()
    if unread := [path for path, source in sources.items() if collector.needs_reading(source)]:
        runtime.start(settings.device)
        extractor = load_extractor(extract)
        if collector.store.folder is None:
            _play_through(collector, {path: sources[path] for path in unread}, extractor, fps)
            return
        for path in progress(unread, "extracting"):
            collector.pack(sources[path], partial(extractor.features, path, fps))


def add_played(collector: Collector, videos: list[Path]) -> None:
    for path in videos:
        if video_name(path.name) in collector.found:
            # Features need no video, so one that cannot be opened only goes uncompared.
            with contextlib.suppress(UserError):
                collector.played[video_name(path.name)] = played_timeline(path, collector.store)
