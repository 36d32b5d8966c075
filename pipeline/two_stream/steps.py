"""The classifier's steps: flow, the spatial stream, the temporal one, their fusion, and export."""

import functools
import shutil
import tempfile
import time
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.core import runtime
from pipeline.core.console import progress, say
from pipeline.dataset.cache import version_1_key
from pipeline.formats import files
from pipeline.formats.clip_frames import Clip
from pipeline.formats.recipes import load_settings
from pipeline.formats.submission import write_classes
from pipeline.runs.folder import Request, Run, open_run
from pipeline.runs.paths import RunPaths
from pipeline.runs.shelf import Lineage
from pipeline.runs.steps import Made, Step, advance, require_finished
from pipeline.runs.weights import starting_weights
from pipeline.segments import Arrays
from pipeline.training.lifecycle import (
    begin_training,
    export_model,
    finish_export,
    fit,
    needs_rehearsal,
    time_to_keep,
    trained_files,
)
from pipeline.two_stream.clips import ClipSet
from pipeline.two_stream.data import has_clips, prepare
from pipeline.two_stream.scoring import MODELS, Accuracy
from pipeline.two_stream.settings import (
    FAMILY,
    STEPS,
    STREAMS,
    Design,
    TwoStreamCard,
    TwoStreamSettings,
)

TwoStreamRun = Run[TwoStreamSettings]


def _flow_step(run: TwoStreamRun) -> Step:
    prepared = functools.cache(partial(prepare, run))

    def make() -> Made:
        clips = prepared()
        return Made(
            [files.store_json(run.paths.clips, "features", clips.model_dump())],
            f"{len(clips.train)} clips of {len(clips.classes)} classes to train on, "
            f"{len(clips.held_out)} held out",
        )

    return Step("flow", lambda: prepared().model_dump(), make)


def _inputs(run: TwoStreamRun, model: str) -> object:
    """The clips and the local weights that a model starts from."""
    examples = [(example.key, example.label) for example in ClipSet.load(run.paths).train]
    named = [run.settings.stream(name).weights for name in STREAMS if model in (name, "fusion")]
    paths = [Path(name) for name in named if name]
    paths = [starting_weights(run.paths, p) if p.suffix == ".npz" else p for p in paths]
    return [examples, files.digests(paths)]


def _version_1_lineage(run: TwoStreamRun, model: str, stored: dict[str, Any]) -> object:
    shared = {key: stored[key] for key in ("seed", "flips")}
    shared["views.crops"] = stored["views"]["crops"]
    examples = [(own.version_1_key, own.label) for own in ClipSet.load(run.paths).train]
    reads: dict[str, object] = {}
    for name in STREAMS:
        own, weights = {name: stored[name]}, Path(stored[name]["weights"] or "")
        if name == "temporal":
            own["views.steady_flow"] = stored["views"]["steady_flow"]
        start = weights.is_file() and version_1_key(weights)
        reads[name] = [shared, files.fingerprint(examples), own, start]
    return reads.get(model) or [*reads.values(), {"fusion": stored["fusion"]}]


def _models(settings: TwoStreamSettings) -> tuple[str, ...]:
    return STREAMS if settings.fusion.join == "late" else (*STREAMS, "fusion")


def _export(card: TwoStreamCard, name: str, clip: Clip, weights: Arrays, folder: Path) -> None:
    from pipeline.two_stream.model import exportable, probes

    exportable(card, name).export(weights, probes(card, name, clip, folder.parent), folder)


def _rehearse(run: TwoStreamRun) -> float:
    """Export untrained models and test them. Returns the seconds to keep for the real export."""
    if not needs_rehearsal(run):
        return 0
    from pipeline.engine.tensors import weights_of
    from pipeline.two_stream.model import Classifier, exportable

    clips, started = ClipSet.load(run.paths), time.monotonic()
    card, clip = _card(run, clips), clips.open(clips.train[0])
    with tempfile.TemporaryDirectory() as scratch:
        for name in _models(run.settings):
            weights = weights_of(exportable(card, name).build())
            _export(card, name, clip, weights, Path(scratch, name))
        classifier = Classifier(card.save(Path(scratch)).parent)
        classifier.logits(clip)
        export_s = time.monotonic() - started
        classifier.logits(clip)
    clip_s = time.monotonic() - started - export_s
    return time_to_keep(export_s + len(clips.held_out) * clip_s)


def _training_step(run: TwoStreamRun, name: str, reserved_s: Callable[[], float]) -> Step:
    lineage = Lineage(
        lambda settings: settings.for_training(name),
        partial(_inputs, run, name),
        partial(_version_1_lineage, run, name),
    )

    def make() -> Made:
        if name not in _models(run.settings):
            return Made([], "late fusion has nothing to train")
        begin_training(run, run.paths.train / name, lineage)
        from pipeline.two_stream.training import fusion_task, stream_task

        clips = ClipSet.load(run.paths)
        left = _models(run.settings)[_models(run.settings).index(name) :]
        seconds = (run.seconds_left - reserved_s()) / len(left)
        task = stream_task(name, run, clips) if name in STREAMS else fusion_task(run, clips)
        fit(run, name, task, task.schedule, seconds)
        summary = f"checkpoints and logs in {run.paths.train / name}"
        return Made(trained_files(run.paths, [name]), summary)

    def reads() -> object:
        logging_and_time = run.settings.pick(["visualdl", "time_budget"])
        return [run.settings.for_training(name), logging_and_time, lineage.inputs()]

    return Step(name, reads, make, trains=True)


def _card(run: TwoStreamRun, clips: ClipSet) -> TwoStreamCard:
    design: dict[str, Any] = run.settings.pick(list(Design.model_fields)) | {"flow": clips.flow}
    digest = files.fingerprint(files.digests(map(run.paths.checkpoint, STREAMS)))
    return TwoStreamCard(classes=clips.classes, fps=clips.fps, digest=digest, **design)


def _score(run: RunPaths, clips: ClipSet) -> Made:
    from pipeline.two_stream.model import Classifier

    classifier, held_out = Classifier(run.export), clips.held_out
    logits = [classifier.logits(clips.open(example)) for example in progress(held_out, "testing")]
    truth = np.array([clips.classes.index(example.label) for example in held_out])
    scores = {name: Accuracy.of(np.array([own[name] for own in logits]), truth) for name in MODELS}
    ranked = [classifier.ranked(own["fused"]) for own in logits]
    outputs = [
        write_classes(run.validation.classes, dict(zip(clips.held_out_names, ranked, strict=True))),
        files.write_json(run.validation.metrics, {n: s.model_dump() for n, s in scores.items()}),
    ]
    rows = "".join(f"\n  {name:9}{score}" for name, score in scores.items())
    return Made(outputs, f"\n  on {len(truth)} held-out clips, with 95% intervals:{rows}")


def _export_step(run: TwoStreamRun) -> Step:
    paths, names = run.paths, _models(run.settings)

    def reads() -> object:
        clips = ClipSet.load(paths)
        checkpoints = files.digests(map(paths.checkpoint, names))
        return [_card(run, clips), checkpoints, [(e.name, e.key, e.label) for e in clips.held_out]]

    def make() -> Made:
        runtime.start(run.settings.device)
        clips = ClipSet.load(paths)
        card, clip, outputs = _card(run, clips), clips.open(clips.train[0]), []
        for name in names:
            outputs += export_model(run, name, card, partial(_export, card, name, clip))
        shutil.rmtree(paths.validation.folder, ignore_errors=True)
        outputs += finish_export(run, card, names)
        scored = _score(paths, clips) if clips.held_out else Made([])
        summary = f"the checked model is in {paths.export}{scored.summary}"
        return Made([*outputs, *scored.outputs], summary)

    return Step("export", reads, make)


def _is_finished_without_clips(run: TwoStreamRun) -> bool:
    """Version 1 kept no list of its clips, so once they are deleted, its result is all it has."""
    paths = run.paths
    if paths.clips.is_file() or not paths.export_settings.is_file() or has_clips(run.data):
        return False
    require_finished(paths, STEPS, read=STEPS)
    exported = load_settings(TwoStreamSettings, paths.export_settings)
    return exported.model_copy(update={"device": run.settings.device}) == run.settings


def run_steps(names: Collection[str], request: Request) -> None:
    with open_run(TwoStreamSettings, request, FAMILY) as run:
        if _is_finished_without_clips(run):
            say(f"export: up to date, in {run.paths.export}; the clips that it came from are gone")
            return
        reserved_s = functools.cache(partial(_rehearse, run))
        training = [_training_step(run, name, reserved_s) for name in (*STREAMS, "fusion")]
        advance(run, [_flow_step(run), *training, _export_step(run)], names)
