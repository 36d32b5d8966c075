"""Start each stream from its weights, and the fusion from the trained streams."""

import paddle

from pipeline.core.console import say
from pipeline.engine.tensors import set_weights, weights_of
from pipeline.formats.weights import read_weights
from pipeline.runs.folder import Run
from pipeline.runs.weights import starting_weights
from pipeline.two_stream.clips import ClipSet
from pipeline.two_stream.inputs import CHANNELS
from pipeline.two_stream.network import Stream
from pipeline.two_stream.settings import SCRATCH, STREAMS, TwoStreamSettings
from pipeline.two_stream.task import FusionTask, StreamTask
from pipeline.video import imagenet
from pipeline.video.hub import weights_file


def stream_task(name: str, run: Run[TwoStreamSettings], clips: ClipSet) -> StreamTask:
    settings, own = run.settings, run.settings.stream(name)
    source = own.weights or imagenet.PUBLISHED.get(own.backbone)
    if source is None:
        say(f"{name}: {own.backbone} has no published weights, so it trains from scratch")
    path = None if source is None or source == SCRATCH else weights_file(source)
    is_ours = path is not None and path.suffix == ".npz"
    weights = imagenet.imagenet_weights(path) if path and not is_ours else None
    paddle.seed(settings.seed)
    model = Stream(own, CHANNELS[name], len(clips.classes), settings.fusion.layer, weights)
    if path and is_ours:  # another run's stream, whose classes were its own
        fresh = {k: v for k, v in weights_of(model).items() if k.startswith("head.classifier")}
        set_weights(model, read_weights(starting_weights(run.paths, path)) | fresh, path)
    return StreamTask(name, settings, clips, model, trained=path is not None)


def fusion_task(run: Run[TwoStreamSettings], clips: ClipSet) -> FusionTask:
    settings, streams = run.settings, {}
    for name in STREAMS:
        own, checkpoint = settings.stream(name), run.paths.checkpoint(name)
        streams[name] = Stream(own, CHANNELS[name], len(clips.classes), settings.fusion.layer)
        set_weights(streams[name], read_weights(checkpoint), checkpoint)
    return FusionTask(settings, clips, streams)
