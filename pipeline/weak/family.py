"""The weakly-supervised models as a localizer family."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.dataset.index import Index
from pipeline.dataset.normalizer import Normalizer
from pipeline.formats import files
from pipeline.formats.labels import Labels
from pipeline.formats.packed import Packed
from pipeline.localizing.candidates import Candidates, Scan
from pipeline.localizing.family import Family, Instances
from pipeline.localizing.kinds import Kind
from pipeline.localizing.measuring import Precision
from pipeline.runs.folds import folds_of
from pipeline.runs.paths import RunPaths
from pipeline.segments import Array, Arrays, Segments
from pipeline.segments.timeline import to_seconds
from pipeline.weak.card import WeakBlueprint, WeakCard, WeakMaterial
from pipeline.weak.decoding import weigh_runs
from pipeline.weak.scoring import PublishedPrecision, read_ambiguous
from pipeline.weak.settings import MOST_SNIPPETS, WeakSettings

if TYPE_CHECKING:
    from pipeline.engine.exporting import Exportable, Forward, Inputs
    from pipeline.localizing.task import LocalizerTask

SNIPPET_FRAMES = 8
FEWEST_SNIPPETS = {"class_sets": 96, "affinity": 32}  # in a typical video
LEAST_FRAME_RATE = 4  # slower features, such as I3D's, are snippets already
PICTURED_SNIPPETS = 250
FEW_CLASSES = 2  # in a video, on average


@dataclass(frozen=True, eq=False)
class WeakScanner:
    blueprint: WeakBlueprint
    program: "Forward"
    normalizer: Normalizer

    def outputs(self, video: Packed) -> list[Array]:
        """Video scores, activations, changes and embeddings. A very long video runs in parts."""
        step, width = self.blueprint.frames_per_snippet, self.blueprint.width
        snippets = self.normalizer.read_all(video, step).reshape(-1, step, width)
        parts = np.array_split(snippets, math.ceil(len(snippets) / MOST_SNIPPETS))
        outputs = [self.program(part.reshape(-1, width)) for part in parts]
        scores, *along_time = zip(*outputs, strict=True)
        return [np.max(scores, axis=0), *map(np.concatenate, along_time)]

    def __call__(self, video: Packed, fps: float) -> Candidates:
        """The whole video is one window. The affinity model's segments are cut later."""
        blueprint, named = self.blueprint, None
        scores, activations, *_ = self.outputs(video)
        if blueprint.network.kind == "class_sets":
            runs = weigh_runs(activations, blueprint.classes)
            frames = np.minimum(runs.bounds * blueprint.frames_per_snippet, video.frames)
            named = replace(runs, bounds=to_seconds(frames, fps))
        step_s, whole_s = (to_seconds(n, fps) for n in (blueprint.frames_per_snippet, video.frames))
        more = {"extras": {"video_scores": scores}, "named": named}
        return Candidates.of(Segments.of(), activations, step_s, whole_s, **more)


class WeakFamily(Family[WeakSettings, Instances, WeakBlueprint]):
    recipes = "weak"
    settings, instances, card = WeakSettings, Instances, WeakCard
    reads_times, has_pictures = False, True

    def blueprint(
        self, settings: WeakSettings, instances: Instances, index: Index, known: Labels
    ) -> WeakBlueprint:
        network = settings.network
        frames = [index.videos[name].frames for name in known.videos]
        # Single frames are too noisy to classify, so snippets are as long as the videos allow.
        most = SNIPPET_FRAMES if (index.fps or 0) >= LEAST_FRAME_RATE else 1
        usual = min(most, np.median(frames) / FEWEST_SNIPPETS[network.kind])
        step = settings.frames_per_snippet or max(
            int(usual), math.ceil(max(frames) / MOST_SNIPPETS)
        )
        if network.kind == "class_sets" and network.sparse is None:
            listed = np.mean([len(video.classes) for video in known.videos.values()])
            network = network.model_copy(update={"sparse": bool(listed < FEW_CLASSES)})
        return WeakBlueprint(
            width=index.width,
            classes=tuple(known.classes),
            kinds=tuple(Kind(label=label) for label in known.classes),
            frames_per_snippet=step,
            network=network,
        )

    def task(self, given: WeakMaterial) -> "LocalizerTask":
        from pipeline.weak.affinity_task import AffinityTask
        from pipeline.weak.set_task import SetTask

        return AffinityTask(given) if given.blueprint.network.kind == "affinity" else SetTask(given)

    def exportable(self, blueprint: WeakBlueprint) -> "Exportable":
        from pipeline.engine.exporting import Exportable
        from pipeline.weak.affinity_network import AffinityNetwork
        from pipeline.weak.set_network import SetNetwork

        network = AffinityNetwork if blueprint.network.kind == "affinity" else SetNetwork
        # oneDNN has no convolution to speed up here, and in Paddle 3.3 gives wrong activations.
        return Exportable(lambda: network(blueprint), [[None, blueprint.width]], onednn="none")

    def probes(
        self, blueprint: WeakBlueprint, weights: Arrays, video: Packed
    ) -> Sequence["Inputs"]:
        # Real snippets can tie in their affinities, which two runtimes may then rank differently.
        rng, step = np.random.default_rng(0), blueprint.frames_per_snippet
        return [[rng.standard_normal((n * step, blueprint.width), np.float32)] for n in (24, 1)]

    def scanner(self, blueprint: WeakBlueprint, program: "Forward", weights: Arrays) -> Scan:
        normalizer = Normalizer.from_arrays(weights, blueprint.network.normalize)
        return WeakScanner(blueprint, program, normalizer)

    def precision(self, settings: WeakSettings, blueprint: WeakBlueprint, data: Path) -> Precision:
        if settings.decode.convention == "plain":
            return Precision(settings.map_thresholds)
        ambiguous = read_ambiguous(data)
        return PublishedPrecision(settings.map_thresholds, ambiguous, blueprint.frames_per_snippet)

    def pictures(self, scan: Scan, video: Packed) -> Arrays:
        assert isinstance(scan, WeakScanner)
        _, activations, changes, embedded = scan.outputs(video)
        shown = np.unique(np.linspace(0, len(embedded) - 1, PICTURED_SNIPPETS, dtype=int))
        return {
            "activations": activations,
            "changes": changes,
            "shown": shown,
            "embedded": embedded[shown],
        }

    def version_1_lineage(
        self, stored: dict[str, Any], run: RunPaths, blueprint: WeakBlueprint, index: Index
    ) -> object:
        [fold], network = folds_of(run, 1), dict(stored["network"])
        del network["test_branches"]
        return [
            blueprint.model_dump(exclude={"kinds"}) | {"network": network},
            {key: stored[key] for key in ("seed", "train")},
            files.file_fingerprint(fold.paths[0]),
            index.digests(fold.train.videos),
        ]
