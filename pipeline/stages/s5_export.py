"""Stage 5: export the checkpoints, then choose and measure a decoder on validation videos."""

import shutil
from functools import partial
from pathlib import Path

from pipeline.core import runtime
from pipeline.formats import files
from pipeline.formats.files import digests
from pipeline.localizing.cache import cached_candidates, save_listing, write_predictions
from pipeline.localizing.candidates import Candidates
from pipeline.localizing.card import Card
from pipeline.localizing.measuring import Precision, measure
from pipeline.localizing.prediction import open_member
from pipeline.runs.folds import held_out_labels
from pipeline.runs.steps import Made
from pipeline.segments import Segments
from pipeline.stages.job import Job
from pipeline.training.lifecycle import export_model, finish_export

PICTURED_VIDEOS = 6


def _member_keys(job: Job) -> dict[str, str]:
    """What each model's outputs depend on."""
    return {
        model.name: files.fingerprint([job.blueprint, digests([job.paths.checkpoint(model.name)])])
        for model in job.models
    }


def _precision(job: Job) -> Precision | None:
    if not job.blueprint.classes:
        return None
    return job.family.precision(job.settings, job.blueprint, job.run.data)


def reads(job: Job) -> object:
    labels = [path for fold in job.folds for path in fold.paths]
    return [
        job.settings.pick(["decode", "onnx", "extract", "max_proposals", "max_tiou"]),
        [_member_keys(job), job.index.fps, job.index.extractor, _precision(job)],
        job.index.channels_first,
        [digests(labels), job.index.digests(job.folds[0].labelled.videos)],
    ]


def _save_pictures(job: Job) -> list[Path]:
    if not job.family.has_pictures:
        return []
    fold, arrays = job.folds[0], {}
    names = list(fold.validation.videos)[:PICTURED_VIDEOS]
    runtime.start(job.settings.device)
    scan = open_member(job.family, job.blueprint, job.paths.export / fold.name)
    for position, name in enumerate(names):
        for key, values in job.family.pictures(scan, job.index.open(name)).items():
            arrays[f"{position}/{key}"] = values
    return [files.store_arrays(job.paths.validation.pictures, "candidates", arrays, videos=names)]


def _validate(job: Job, card: Card, candidates: dict[str, Path]) -> Made:
    results, found = job.paths.validation, card.decode_all(candidates)
    outputs = [*write_predictions(results, found), *_save_pictures(job)]
    if not held_out_labels(job.folds).action_count:
        return Made(outputs, "the held-out videos have no times, so they are not scored")
    metrics, summary = measure(job.settings, job.folds, found, _precision(job))
    return Made([*outputs, files.write_json(results.metrics, metrics, indent=1)], summary)


def make(job: Job) -> Made:
    settings, results, keys = job.settings, job.paths.validation, _member_keys(job)
    design, export = [job.blueprint, settings.onnx], partial(job.export, onnx=settings.onnx)
    outputs = [path for name in keys for path in export_model(job.run, name, design, export)]
    candidates: dict[str, Path] = {}
    truth: dict[str, Segments] = {}
    for fold in job.folds:
        # With nothing held out, the training videos at least tell how many actions to expect.
        labels = fold.validation if fold.validation.videos else fold.train
        truth |= labels.truth
        candidates |= cached_candidates(
            job.index, labels.videos, results.candidates, keys[fold.name], job.scan([fold.name])
        )
    is_held_out = bool(held_out_labels(job.folds).videos)
    decoder = job.family.card.choose_decoder(
        settings, truth, lambda name: Candidates.load(candidates[name]), is_held_out
    )
    last = job.refit.name
    card = job.card({last: keys[last]} if last in keys else keys, decoder)
    shutil.rmtree(results.folder, ignore_errors=True)
    measured = Made([], "no video is held out, so there is no score")
    if is_held_out:
        measured = _validate(job, card, candidates)
    listing = save_listing(job.paths, results, candidates)
    outputs += [*measured.outputs, *candidates.values(), listing]
    return Made(
        outputs + finish_export(job.run, card, keys),
        f"the checked model, decoded by {card.decoder}, is in {job.paths.export}\n  "
        f"{measured.summary}",
    )
