"""The videos of a data folder, as far as labels in frames or without names need to know them."""

import contextlib
import functools
from dataclasses import astuple
from pathlib import Path

from pipeline.core.errors import UserError
from pipeline.dataset.cache import file_key
from pipeline.dataset.settings import Localizing
from pipeline.dataset.store import Store
from pipeline.formats import archives, folders, streams
from pipeline.formats.features import read_stored
from pipeline.formats.labels import Footage, video_name
from pipeline.segments.timeline import Timeline
from pipeline.video.facts import Facts


def played_timeline(path: Path, store: Store) -> Timeline:
    """A video file's own frames and rate."""
    return Timeline(
        *store.remembered(file_key(path, "timeline"), lambda: astuple(Facts.of(path).timeline))
    )


def footage_in(data: Path, settings: Localizing, store: Store) -> Footage:
    paths = list(folders.walk(data))
    videos = {video_name(path.name): path for path in paths if folders.is_video(path)}
    loose = [path for path in paths if folders.is_features(path) and not archives.is_archive(path)]
    holdings = store.holdings_for(data)
    held = holdings[0].videos if holdings else {}
    names = {streams.features_name(streams.stream_files(path)) for path in loose}

    @functools.cache
    def timeline(name: str) -> Timeline | None:
        if name in videos:
            return played_timeline(videos[name], store)
        return held[name].played if name in held else None

    @functools.cache
    def features_fps() -> float | None:
        if settings.fps:
            return settings.fps
        for path in loose[:1]:
            with contextlib.suppress(UserError):  # the survey names a damaged file
                return read_stored(path).fps
        records = filter(None, (store.find(own.key) for own in held.values()))
        return next((record.fps for record in records), None)

    return Footage(
        names | videos.keys() | held.keys(),
        settings.label_fps,
        timeline,
        features_fps,
        "--set label_fps=N, or with --set fps=N if it is the features' rate too",
    )
