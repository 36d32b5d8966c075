"""`tal weak train` and `tal weak label`, from a data folder to an export and its scores."""

import math
import shutil
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pipeline import runtime
from pipeline.console import progress, say
from pipeline.dataset import splits
from pipeline.dataset.folds import Fold, folds_of
from pipeline.dataset.index import Index
from pipeline.dataset.survey import load_labels, survey
from pipeline.errors import UserError
from pipeline.formats import files
from pipeline.formats.labels import Labels, write_labels
from pipeline.formats.model_card import export_folder
from pipeline.formats.submission import write_submission
from pipeline.recipes import save_settings
from pipeline.run_folder import SETTINGS_FILE, Run, Stage, claim_training, open_run
from pipeline.segments import Array, Segments
from pipeline.segments.nms import hard_nms
from pipeline.segments.precision import mean_average_precision
from pipeline.segments.timeline import to_frames, to_seconds
from pipeline.training.history import BEST
from pipeline.weak.scoring import published_map, read_ambiguous
from pipeline.weak.settings import MOST_SNIPPETS, WeakBlueprint, WeakCard, WeakSettings

FAMILY = "weak"
SNIPPET_FRAMES, SNIPPET_S, FEWEST_SNIPPETS = 8, 2, 32
PICTURED_VIDEOS, PICTURED_SNIPPETS = 6, 250


def _prepare(run: Run[WeakSettings], fold: Fold) -> None:
    """Pack the features and split the labels. The training file holds classes and no times."""
    settings = run.settings
    found = survey(run.data, load_labels(run.data, settings), settings, run.folder).sound()
    found.index.save(run.folder)
    found.store.drop_unused()
    videos = found.labels.videos
    given = [
        [n for n, video in videos.items() if video.subset == subset]
        for subset in ("validation", "test")
    ]
    held_out = given[0] or given[1]
    if not held_out and settings.validation_share:
        groups = splits.group_videos(list(videos), settings.group_pattern)
        held_out = splits.first_share(groups, settings.validation_share, lambda name: True)
    unseen = {*held_out, *given[1]}
    untimed = (
        replace(v, actions=Segments.of(), tags=tuple(v.classes))
        for n, v in videos.items()
        if n not in unseen
    )
    training = found.labels.having(untimed)
    if not training.classes:
        raise UserError(
            f"{training.path}: no training video has a class, which is all that this model learns "
            "from; add classes"
        )
    write_labels(fold.paths[0], training)
    fold.paths[1].unlink(missing_ok=True)
    if held_out:
        write_labels(fold.paths[1], found.labels.having(videos[name] for name in held_out))
    say(
        f"weak: {len(training.videos)} videos of {len(training.classes)} classes to train on, "
        f"{len(held_out)} held out"
    )


def _blueprint(settings: WeakSettings, index: Index, training: Labels) -> WeakBlueprint:
    frames = [index.videos[name].frames for name in training.videos]
    # Single frames are too noisy to classify, so snippets are as long as the videos allow.
    usual = min(
        SNIPPET_FRAMES, to_frames(SNIPPET_S, index.fps or 1), np.median(frames) / FEWEST_SNIPPETS
    )
    step = settings.frames_per_snippet or max(int(usual), math.ceil(max(frames) / MOST_SNIPPETS))
    return WeakBlueprint(
        width=index.width,
        classes=tuple(training.classes),
        frames_per_snippet=step,
        network=settings.network,
    )


def _score(run: Run[WeakSettings], index: Index, held_out: Labels) -> str:
    from pipeline.weak.model import ExportedWeak

    model, folder = ExportedWeak(run.folder / "export"), run.folder / "export" / "validation"
    detections: dict[str, Segments] = {}
    pictures: dict[str, Array] = {}
    for name in progress(held_out.videos, "detecting"):
        video = index.open(run.folder, name)
        scores, activations, changes, embedded = model.outputs(video)
        if len(detections) < PICTURED_VIDEOS:
            shown = np.linspace(0, len(embedded) - 1, min(len(embedded), PICTURED_SNIPPETS)).astype(
                int
            )
            parts = {
                "activations": activations,
                "changes": changes,
                "shown": shown,
                "embedded": embedded[shown],
            }
            pictures |= {f"{len(detections)}/{key}": values for key, values in parts.items()}
        detections[name] = model.decode(scores, activations, video, index.videos[name].fps)
    write_submission(folder / "detections.json", detections)
    files.store_arrays(
        folder / "pictures.npz", "candidates", pictures, videos=list(detections)[:PICTURED_VIDEOS]
    )
    if not held_out.action_count:
        return "\n  the held-out videos have no times, so their detections are not scored"
    thresholds = run.settings.thresholds
    if run.settings.decode.convention == "published":
        snippet_s = to_seconds(model.blueprint.frames_per_snippet, index.fps or 1)
        maps = published_map(
            held_out.truth, detections, read_ambiguous(run.data), snippet_s, thresholds
        )
    else:
        maps = mean_average_precision(held_out.truth, detections, thresholds)
    by_threshold = {
        f"{threshold:g}": float(value) for threshold, value in zip(thresholds, maps, strict=True)
    }
    files.write_json(
        folder / "metrics.json", {"map": float(maps.mean()), "maps": by_threshold}, indent=1
    )
    listed = ", ".join(f"{threshold}: {value:.1f}" for threshold, value in by_threshold.items())
    return f"\n  held-out mAP {maps.mean():.2f} ({listed})"


def train(
    data: Path | None,
    folder: Path,
    config: str | Path | None = None,
    changes: Mapping[str, Any] | None = None,
) -> None:
    with open_run(WeakSettings, folder, data, config, changes, FAMILY) as run:
        settings, [fold] = run.settings, folds_of(folder, 1)
        if runtime.is_leader():
            _prepare(run, fold)
        runtime.start(settings.device)
        from pipeline.training import distributed
        from pipeline.training.loop import Trainer
        from pipeline.weak.model import export
        from pipeline.weak.task import WeakTask

        def describe() -> tuple[Index, WeakBlueprint, list[Any]]:
            index = Index.load(folder)
            blueprint = _blueprint(settings, index, fold.train)
            trained = blueprint.model_dump(exclude={"network": {"test_branches"}})
            labels = files.file_fingerprint(fold.paths[0])
            return (
                index,
                blueprint,
                [
                    trained,
                    settings.pick(["seed", "train"]),
                    labels,
                    index.digests(list(fold.train.videos)),
                ],
            )

        if runtime.is_leader():
            claim_training(run, "train", describe()[2])
        distributed.join()
        index, blueprint, reads = describe()
        classes = {name: video.classes for name, video in fold.train.videos.items()}
        task = WeakTask(settings, blueprint, classes, partial(index.open, folder))
        Trainer(task, settings.train, settings, folder / "train" / fold.name).fit()
        if not runtime.is_leader():
            return

        stage = Stage(run, FAMILY, ("network", "decode", "tious", "extract"))
        if not stage.is_current(
            reads,
            index.model_dump(),
            [files.file_fingerprint(p) for p in fold.paths if p.is_file()],
        ):
            card = WeakCard(
                fps=index.fps,
                extractor=index.extractor,
                extract=settings.extract,
                blueprint=blueprint,
                decode=settings.decode,
            )
            shutil.rmtree(folder / "export", ignore_errors=True)
            export(card, folder / "train" / fold.name / BEST, folder / "export")
            save_settings(settings, folder / "export" / SETTINGS_FILE)
            summary = _score(run, index, fold.validation) if fold.paths[1].is_file() else ""
            stage.finish(
                [p for p in (folder / "export").rglob("*") if p.is_file()],
                f"the checked model is in {folder / 'export'}{summary}",
            )


def write_model_labels(folder: Path, out: Path) -> None:
    """Locate each training video's own classes, and write the result as a label file for BMN."""
    if out.exists():
        raise UserError(
            f"{out}: it exists, and may hold labels that cannot be made again; choose a new name"
        )
    card_folder = export_folder(folder)
    runtime.start()
    from pipeline.weak.model import ExportedWeak

    model, index, training = (
        ExportedWeak(card_folder),
        Index.load(folder),
        folds_of(folder, 1)[0].train,
    )
    videos = []
    for name, video in progress(training.videos.items(), "labelling"):
        packed = index.open(folder, name)
        known = np.isin(model.blueprint.classes, video.classes).astype(float)
        found = model.decode(known, model.outputs(packed)[1], packed, index.videos[name].fps)
        # A detection list hedges with nested rows; labels need one row an action.
        strongest = {
            label: found.scores[found.labels == label].max() for label in set(found.labels)
        }
        found = found[found.scores >= 0.5 * np.array([strongest[label] for label in found.labels])]
        videos.append(replace(video, actions=hard_nms(found, 0).in_time_order(), tags=()))
    labels = training.having(videos)
    say(
        f"weak: {labels.action_count} model-labelled actions in {len(videos)} videos, in "
        f"{write_labels(out, labels)}"
    )
