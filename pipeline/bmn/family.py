"""BMN as a localizer family."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.bmn.card import BMNBlueprint, BMNCard
from pipeline.bmn.instances import BMNInstances, BMNMaterial, VideoInstances
from pipeline.bmn.scanning import make_scanner
from pipeline.bmn.settings import Settings
from pipeline.bmn.windows import size_layout
from pipeline.core.errors import UserError
from pipeline.dataset.index import Index
from pipeline.dataset.normalizer import Normalizer
from pipeline.formats import files
from pipeline.formats.labels import Labels
from pipeline.formats.packed import Packed
from pipeline.localizing.candidates import Scan
from pipeline.localizing.family import Family
from pipeline.runs.folds import folds_of
from pipeline.runs.paths import RunPaths
from pipeline.segments import Arrays

if TYPE_CHECKING:
    from pipeline.engine.exporting import Exportable, Forward, Inputs
    from pipeline.localizing.task import LocalizerTask


class BMNFamily(Family[Settings, BMNInstances, BMNBlueprint]):
    recipes = ""
    settings, instances, card = Settings, BMNInstances, BMNCard

    def make_instances(
        self, settings: Settings, training: Labels, labelled: Labels
    ) -> BMNInstances:
        lengths = np.concatenate([video.lengths_frames for video in training.videos.values()])
        chain = settings.network.is_chain
        if not (chain or lengths.any()):
            raise UserError(
                f"{training.path}: its actions are all instants, which this recipe cannot find; "
                "use the default recipe, or set network.score=chain"
            )
        layout = size_layout(settings.windows, lengths, chain)
        videos = {
            name: VideoInstances.of(video, layout, settings)
            for name, video in labelled.videos.items()
        }
        return BMNInstances(layout=layout, videos=videos)

    def blueprint(
        self, settings: Settings, instances: BMNInstances, index: Index, known: Labels
    ) -> BMNBlueprint:
        layout = instances.layout
        actions = [video.in_steps(layout) for video in instances.videos.values()]
        return BMNBlueprint.of(settings, layout, index.width, known.classes, actions)

    def task(self, given: BMNMaterial) -> "LocalizerTask":
        from pipeline.bmn.chain_task import ChainTask
        from pipeline.bmn.task import BMNTask

        return ChainTask(given) if given.settings.network.is_chain else BMNTask(given)

    def exportable(self, blueprint: BMNBlueprint) -> "Exportable":
        from pipeline.bmn.chain_network import ChainBMN
        from pipeline.bmn.network import BMN, Scorer
        from pipeline.engine.exporting import Exportable

        shape = [None, blueprint.grid.steps, blueprint.width]
        if blueprint.network.is_chain:
            return Exportable(lambda: ChainBMN(blueprint, blueprint.grid), [shape], "fused")
        return Exportable(lambda: Scorer(BMN(blueprint)), [shape], "fused")

    def probes(self, blueprint: BMNBlueprint, weights: Arrays, video: Packed) -> Sequence["Inputs"]:
        normalizer = Normalizer.from_arrays(weights, blueprint.network.normalize)
        step, starts = blueprint.step_frames(video.frames), (0, video.frames // 2)
        windows = np.stack([blueprint.grid.read(video, normalizer, s, step) for s in starts])
        return [[windows], [windows[:1]]]

    def scanner(self, blueprint: BMNBlueprint, program: "Forward", weights: Arrays) -> Scan:
        from pipeline.bmn.network import windows_at_once

        return make_scanner(blueprint, program, weights, windows_at_once(blueprint))

    def version_1_lineage(
        self, stored: dict[str, Any], run: RunPaths, blueprint: BMNBlueprint, index: Index
    ) -> object:
        keys = "seed", "max_proposals", "max_tiou", "windows", "network", "train"
        folds = folds_of(run, stored["folds"])
        paths = [run.instances, *(path for fold in folds for path in fold.paths)]
        if weights := stored["train"]["initial_weights"]:
            paths.append(Path(weights))
        return [
            {key: stored[key] for key in keys},
            [path.is_file() and files.file_fingerprint(path) for path in paths],
            index.digests(folds[0].labelled.videos),
        ]
