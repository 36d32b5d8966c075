"""Start each stream from its weights, train it, and then train the fusion of the two."""

from collections.abc import Sequence

import paddle
from paddle import nn

from pipeline.core.console import say
from pipeline.engine.tensors import set_weights, weights_of
from pipeline.formats.weights import read_weights
from pipeline.runs.folder import Run
from pipeline.training.loop import Trainer
from pipeline.two_stream.data import ClipSet
from pipeline.two_stream.inputs import CHANNELS
from pipeline.two_stream.network import Stream
from pipeline.two_stream.settings import SCRATCH, STREAMS, TwoStreamSettings
from pipeline.two_stream.task import ClipTask, FusionTask, StreamTask
from pipeline.video import imagenet


def stream_task(name: str, settings: TwoStreamSettings, clips: ClipSet) -> StreamTask:
    own = settings.stream(name)
    source = own.weights or imagenet.PUBLISHED.get(own.backbone)
    if source is None:
        say(f"{name}: {own.backbone} has no published weights, so it trains from scratch")
    path = None if source is None or source == SCRATCH else imagenet.weights_file(source)
    is_ours = path is not None and path.suffix == ".npz"
    weights = imagenet.imagenet_weights(path) if path and not is_ours else None
    paddle.seed(settings.seed)
    model = Stream(own, CHANNELS[name], len(clips.classes), settings.fusion.layer, weights)
    if path and is_ours:  # another run's stream, whose classes were its own
        fresh = {k: v for k, v in weights_of(model).items() if k.startswith("head.classifier")}
        set_weights(model, read_weights(path) | fresh, path)
    return StreamTask(name, settings, clips, model, trained=path is not None)


def train_models(
    run: Run[TwoStreamSettings], clips: ClipSet, names: Sequence[str]
) -> dict[str, nn.Layer]:
    settings, models = run.settings, dict[str, nn.Layer]()
    for name in names:
        task: ClipTask
        if name in STREAMS:
            task = stream_task(name, settings, clips)
        elif settings.fusion.join == "late":
            continue
        else:
            task = FusionTask(settings, clips, dict(models))
        Trainer(task, task.schedule, settings, run.folder / "train" / name).fit()
        models[name] = task.model
    return models
