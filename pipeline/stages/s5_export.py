"""Stage 5: export the best checkpoints, then choose and measure a decoder on validation videos."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np

from pipeline.bmn.card import Blueprint, Card
from pipeline.bmn.instances import Instances
from pipeline.bmn.settings import Settings
from pipeline.core import runtime
from pipeline.dataset.folds import REFIT, Fold, folds_of, held_out_truth
from pipeline.dataset.index import Index
from pipeline.formats import files
from pipeline.formats.model_card import CARD
from pipeline.formats.recipes import save_settings
from pipeline.formats.submission import Results, write_submission
from pipeline.localizing.cache import Scan, cached_candidates, save_listing
from pipeline.localizing.candidates import Candidates
from pipeline.localizing.tuning import choose_decoder
from pipeline.runs.folder import SETTINGS_FILE, Run, Stage
from pipeline.segments.precision import mean_average_precision
from pipeline.segments.recall import measure_recall
from pipeline.training.history import BEST

SETTINGS = ("decode", "onnx", "refit", "extract")


def _export(
    run: Run[Settings], blueprint: Blueprint, index: Index, name: str, key: str, probe: str
) -> None:
    folder, onnx = run.folder / "export" / name, run.settings.onnx
    mark = folder / "fingerprint"
    listed = files.read_json(mark) if mark.is_file() else None

    def contents() -> dict[str, object]:
        sizes = {
            str(p.relative_to(folder)): p.stat().st_size for p in folder.rglob("*.*") if p.is_file()
        }
        return {"weights": key, "onnx": onnx, "files": sizes}

    if listed != contents():
        runtime.start(run.settings.device)
        from pipeline.bmn.model import export_member

        (folder.parent / CARD).unlink(missing_ok=True)  # it describes the weights being replaced
        export_member(
            blueprint,
            run.folder / "train" / name / BEST,
            folder,
            index.open(run.folder, probe),
            onnx,
        )
        files.write_json(mark, contents())


def _open(run: Run[Settings], blueprint: Blueprint, name: str) -> Scan:
    runtime.start(run.settings.device)
    from pipeline.bmn.model import open_member

    return open_member(blueprint, run.folder / "export" / name, run.settings.windows.test_stride)


def _measure(
    run: Run[Settings], card: Card, folds: list[Fold], proposals: Results, detections: Results
) -> tuple[Path, str]:
    budget, thresholds = run.settings.max_proposals, run.settings.thresholds
    truth = held_out_truth(folds)
    recall = measure_recall(truth, proposals, budget, thresholds)
    by_fold = [
        measure_recall(
            f.validation.truth,
            {name: proposals[name] for name in f.validation.videos},
            budget,
            thresholds,
        ).auc
        for f in folds
    ]
    metrics = {
        "auc": recall.auc,
        "interval": recall.interval(),
        "fold_aucs": by_fold,
        "max_proposals": budget,
    }
    kind = "validation" if len(folds) == 1 else "out-of-fold"
    text = f"{kind} AUC {recall} with up to {budget} proposals"
    if len(folds) > 1:
        listed = ", ".join(f"{auc:.1f}" for auc in by_fold)
        text += f"\n  by fold: {listed} (standard deviation {np.std(by_fold, ddof=1):.1f})"
    if card.blueprint.classes:
        metrics["map"] = float(mean_average_precision(truth, detections, thresholds).mean())
        text += f"\n  detection mAP {metrics['map']:.2f} at the same thresholds"
    path = run.folder / "export" / "validation" / "metrics.json"
    return files.write_json(path, metrics, indent=1), text


def execute(run: Run[Settings]) -> None:
    stage, settings = Stage(run, "export", SETTINGS), run.settings
    folds, index = folds_of(run.folder, settings.folds), Index.load(run.folder)
    names = [fold.name for fold in folds] + [REFIT] * settings.refit
    trained = (run.folder / "train" / "fingerprint").read_text()
    keys = {
        name: files.fingerprint(
            [trained, files.file_fingerprint(run.folder / "train" / name / BEST)]
        )
        for name in names
    }
    if stage.is_current(keys, index.fps, index.extractor):
        return

    blueprint = Blueprint.of(
        settings, Instances.load(run.folder).layout, index.width, folds[0].labelled.classes
    )
    for name, key in keys.items():
        _export(run, blueprint, index, name, key, probe=next(iter(folds[0].validation.videos)))
    paths: dict[str, Path] = {}
    for fold in folds:
        opener = partial(_open, run, blueprint, fold.name)
        paths |= cached_candidates(
            run.folder,
            index,
            fold.validation.videos,
            stage.folder / "candidates",
            keys[fold.name],
            opener,
        )
    card = Card(
        fps=index.fps,
        extractor=index.extractor,
        extract=settings.extract,
        blueprint=blueprint,
        members={REFIT: keys[REFIT]} if settings.refit else keys,
        test_stride=settings.windows.test_stride,
        max_proposals=settings.max_proposals,
        max_tiou=settings.max_tiou,
        decoder=choose_decoder(
            settings, held_out_truth(folds), lambda name: Candidates.load(paths[name])
        ),
    )
    proposals, detections = card.decode_all(paths)
    metrics, measured = _measure(run, card, folds, proposals, detections)
    outputs = [
        metrics,
        write_submission(metrics.with_name("proposals.json"), proposals),
        write_submission(metrics.with_name("detections.json"), detections),
        save_listing(run.folder, "export", paths),
        card.save(stage.folder),
        save_settings(settings, stage.folder / SETTINGS_FILE),
        *paths.values(),
        *(path for name in names for path in (stage.folder / name).rglob("*.*") if path.is_file()),
    ]
    for stale in stage.folder.glob("*/fingerprint"):
        if stale.parent.name not in names:
            shutil.rmtree(stale.parent)
    stage.finish(
        outputs, f"the checked model, decoded by {card.decoder}, is in {stage.folder}\n  {measured}"
    )
