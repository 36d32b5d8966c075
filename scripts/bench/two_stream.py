"""The default two-stream recipe's flow, training and prediction, on two-second clips."""

from functools import partial
from pathlib import Path

import paddle

from pipeline import api
from pipeline.core.parallel import in_parallel
from pipeline.runs.paths import RunPaths
from pipeline.training.loop import Trainer
from pipeline.two_stream.clips import ClipSet, make_clip
from pipeline.two_stream.data import PAPERS_FLOW
from pipeline.two_stream.inputs import CHANNELS
from pipeline.two_stream.network import Stream
from pipeline.two_stream.settings import (
    FAMILY,
    SCRATCH,
    STREAMS,
    Flow,
    TwoStreamSettings,
)
from pipeline.two_stream.task import ClipTask, FusionTask, StreamTask
from scripts.bench.footage import write_footage
from scripts.bench.timing import Figures, Measure, seconds, stepping

CLIPS, STEPS = 8, 2


def _flow_rate(videos: list[Path], fps: float, flow: Flow) -> float:
    def pairs() -> int:
        clips = in_parallel(partial(make_clip, fps=fps, flow=flow), videos)
        return sum(clip.frames - 1 for clip in clips)

    return pairs() / seconds(pairs, 1, lambda: None)


def _clip_rates(task: ClipTask, folder: Path) -> Figures:
    def load() -> None:
        for step in range(STEPS):
            for piece in task.batch(0, step):
                piece()

    clips = STEPS * task.schedule.batch_size
    trainer = Trainer(task, task.schedule, task.settings, folder)
    loading = clips / seconds(load)
    return {f"{task.name} loading": loading, task.name: clips / seconds(stepping(trainer, STEPS))}


def rates(folder: Path) -> Figures:
    videos = [
        write_footage(folder / f"clips/{seed % 2}/{seed}.mp4", 60, 256, 454, 30, seed)
        for seed in range(CLIPS)
    ]
    untrained = {name: {"epochs": 0, "weights": SCRATCH} for name in STREAMS}
    api.train_classifier(
        folder / "clips", folder / FAMILY, settings=untrained | {"fusion": {"epochs": 0}}
    )
    settings, clips = TwoStreamSettings(), ClipSet.load(RunPaths(folder / FAMILY))
    figures = {"dis": _flow_rate(videos, 10, settings.flow)}
    figures["tvl1"] = _flow_rate(videos[:2], 4, PAPERS_FLOW)
    streams = {name: Stream(settings.stream(name), CHANNELS[name], 2) for name in STREAMS}
    for name, stream in streams.items():
        figures |= _clip_rates(StreamTask(name, settings, clips, stream, trained=True), folder)
    fusion = FusionTask(settings, clips, streams)
    figures |= _clip_rates(fusion, folder)
    classifier = api.load_classifier(folder / FAMILY, paddle.get_device())
    time_s = seconds(lambda: list(map(classifier.predict, in_parallel(classifier.read, videos))), 1)
    return figures | {"predict": CLIPS / time_s}


def report(measure: Measure, folder: Path) -> list[str]:
    own = measure(rates)
    return [
        f"Flow, frame pairs a second: {own['dis']:.0f} by default, {own['tvl1']:.1f} with TV-L1",
        *(
            f"{name}: trains on {own[name]:.1f} clips a second; loading alone gives "
            f"{own[f'{name} loading']:.0f}"
            for name in (*STREAMS, "fusion")
        ),
        f"Prediction from .mp4: {own['predict']:.1f} clips a second",
    ]
