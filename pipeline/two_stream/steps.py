"""`tal two-stream train`: flow, the spatial stream, the temporal one, then fusion and testing."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.core import runtime
from pipeline.core.console import progress, say
from pipeline.formats import files
from pipeline.formats.recipes import save_settings
from pipeline.formats.store import source_key
from pipeline.formats.submission import write_classes
from pipeline.runs.folder import SETTINGS_FILE, Run, Stage, claim_training, open_run
from pipeline.training.history import BEST
from pipeline.two_stream.data import ClipSet, prepare
from pipeline.two_stream.scoring import MODELS, Accuracy
from pipeline.two_stream.settings import (
    FAMILY,
    STEPS,
    STREAMS,
    Design,
    TwoStreamCard,
    TwoStreamSettings,
)


def _reads(settings: TwoStreamSettings, clips: ClipSet) -> dict[str, list[Any]]:
    """All that each model's weights depend on."""
    shared = settings.pick(["seed", "flips", "views.crops"])
    examples = files.fingerprint([(example.key, example.label) for example in clips.train])
    reads = {}
    for name in STREAMS:
        weights = Path(settings.stream(name).weights or "")
        own = settings.pick([name, *["views.steady_flow"] * (name == "temporal")])
        reads[name] = [shared, examples, own, weights.is_file() and source_key(weights)]
    return reads | {"fusion": [*reads.values(), settings.pick(["fusion"])]}


def _score(folder: Path, clips: ClipSet) -> str:
    from pipeline.two_stream.model import Classifier

    classifier, results = Classifier(folder), folder / "validation"
    logits = [classifier.logits(example.open()) for example in progress(clips.held_out, "testing")]
    truth = np.array([clips.classes.index(example.label) for example in clips.held_out])
    scores = {name: Accuracy.of(np.array([own[name] for own in logits]), truth) for name in MODELS}
    ranked = [classifier.ranked(own["fused"]) for own in logits]
    write_classes(
        results / "classes.json",
        {example.name: own for example, own in zip(clips.held_out, ranked, strict=True)},
    )
    files.write_json(results / "metrics.json", {n: s.model_dump() for n, s in scores.items()})
    rows = "".join(f"\n  {name:9}{score}" for name, score in scores.items())
    return f"\n  on {len(truth)} held-out clips, with 95% intervals:{rows}"


def _export(run: Run[TwoStreamSettings], clips: ClipSet, models: Mapping[str, Any]) -> str:
    from pipeline.two_stream.model import export

    settings, folder = run.settings, run.folder / "export"
    design = settings.pick(list(Design.model_fields))
    design["flow"] = clips.flow
    weights = [files.file_fingerprint(run.folder / "train" / name / BEST) for name in STREAMS]
    card = TwoStreamCard(
        classes=clips.classes, fps=clips.fps, digest=files.fingerprint(weights), **design
    )
    shutil.rmtree(folder, ignore_errors=True)
    export(card, models, clips.train[0].open(), folder)
    save_settings(settings, folder / SETTINGS_FILE)
    return f"the checked model is in {folder}" + (_score(folder, clips) if clips.held_out else "")


def train(
    data: Path | None,
    folder: Path,
    config: str | Path | None = None,
    changes: Mapping[str, Any] | None = None,
    last_step: str = STEPS[-1],
) -> None:
    """Run the steps up to `last_step`. Each skips what it has already done."""
    with open_run(TwoStreamSettings, folder, data, config, changes, FAMILY) as run:
        settings, names = run.settings, STEPS[1 : STEPS.index(last_step) + 1]
        if not names:
            prepare(run)
            return
        runtime.start(settings.device)
        from pipeline.training import distributed
        from pipeline.two_stream.training import train_models

        if not runtime.is_leader():
            distributed.join()  # the leader joins once it has computed the flow
            train_models(run, prepare(run), names)
            return
        clips, stage = prepare(run), Stage(run, FAMILY, ("views",))
        reads, held_out = _reads(settings, clips), [(e.key, e.label) for e in clips.held_out]
        exports = "fusion" in names and not stage.is_current(reads, held_out)
        if "fusion" in names and not exports and runtime.world_size() == 1:
            return
        for name in names:
            claim_training(run, f"train/{name}", reads[name])
        distributed.join()
        models = train_models(run, clips, names)
        if exports:
            summary = _export(run, clips, models)
            stage.finish([p for p in (folder / "export").rglob("*") if p.is_file()], summary)
        elif last_step in STREAMS:
            say(f"{last_step}: checkpoints and logs in {folder / 'train' / last_step}")
