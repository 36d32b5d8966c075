"""Detect in the held-out videos, score that, and keep what the report draws."""

import numpy as np

from pipeline.core.console import progress
from pipeline.dataset.index import Index
from pipeline.formats import files
from pipeline.formats.labels import Labels
from pipeline.formats.submission import write_submission
from pipeline.runs.folder import Run
from pipeline.segments import Array, Segments
from pipeline.segments.precision import mean_average_precision
from pipeline.segments.timeline import to_seconds
from pipeline.weak.model import ExportedWeak
from pipeline.weak.scoring import published_map, read_ambiguous
from pipeline.weak.settings import WeakSettings

PICTURED_VIDEOS, PICTURED_SNIPPETS = 6, 250


def score(run: Run[WeakSettings], index: Index, held_out: Labels) -> str:
    model, folder = ExportedWeak(run.folder / "export"), run.folder / "export" / "validation"
    detections: dict[str, Segments] = {}
    pictures: dict[str, Array] = {}
    for name in progress(held_out.videos, "detecting"):
        video = index.open(run.folder, name)
        scores, activations, changes, embedded = model.outputs(video)
        if len(detections) < PICTURED_VIDEOS:
            shown = np.unique(np.linspace(0, len(embedded) - 1, PICTURED_SNIPPETS, dtype=int))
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
