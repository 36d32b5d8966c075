"""The one module that names the models."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.bmn.family import BMNFamily
from pipeline.core import runtime
from pipeline.core.errors import UserError
from pipeline.formats import files
from pipeline.formats.model_card import CARD
from pipeline.localizing.family import AnyFamily
from pipeline.localizing.prediction import Model
from pipeline.localizing.validated import Validated
from pipeline.runs.folder import StaleError, origin_of
from pipeline.runs.paths import EXPORT_STAGES, RunPaths, export_folder
from pipeline.runs.steps import require_finished
from pipeline.two_stream.scoring import MODELS, read_accuracies
from pipeline.two_stream.settings import STEPS, TwoStreamCard
from pipeline.video.settings import Extract
from pipeline.weak.family import WeakFamily

if TYPE_CHECKING:
    from pipeline.two_stream.model import Classifier
    from pipeline.video.extract import Extractor

DEFAULT, WEAK = BMNFamily(), WeakFamily()
LOCALIZERS: dict[str, AnyFamily] = {family.name: family for family in (DEFAULT, WEAK)}


def family_of(run: Path) -> AnyFamily | None:
    """The family of a run's export, or of a copied export. None for a classifier."""
    return LOCALIZERS.get(files.load_json(export_folder(run) / CARD, "export").get("model", ""))


def family_for(folder: str | Path, name: str | None = None) -> AnyFamily:
    """The family of that name, or else the one that a run folder goes on with."""
    if name is not None:
        if name not in LOCALIZERS:
            raise UserError(f"the family '{name}' is unknown; use {' or '.join(LOCALIZERS)}")
        return LOCALIZERS[name]
    recipes = origin_of(RunPaths(Path(folder))).get("family")
    return next((family for family in LOCALIZERS.values() if family.recipes == recipes), DEFAULT)


def read_run(run: Path) -> Validated:
    return Validated(run, family_of(run) or DEFAULT)


def _finished_export(run: Path, steps: Sequence[str]) -> Path:
    export = export_folder(run)
    if export != run:
        try:
            require_finished(RunPaths(run), steps)
        except StaleError as error:
            raise UserError(f"{error}, or give {export} to use its last export") from error
    return export


def load_model(run: str | Path, device: str = "auto") -> Model:
    """Open a run folder's export, or a copy of that export folder."""
    family = family_of(Path(run))
    export = _finished_export(Path(run), EXPORT_STAGES if family else ())
    return Model(family or DEFAULT, export, device, load_extractor)


def load_classifier(run: str | Path, device: str = "auto") -> "Classifier":
    """Open a two-stream run's export, or a copy of that export folder."""
    export = _finished_export(Path(run), () if family_of(Path(run)) else STEPS)
    runtime.start(device)
    from pipeline.two_stream.model import Classifier

    return Classifier(export)


def classifier_results(run: Path) -> dict[str, Any]:
    """For the report: a classifier's `classes`, and the `scores` and `titles` of its models."""
    paths = RunPaths(run)
    require_finished(paths, STEPS, read=STEPS)
    if not (scores := read_accuracies(paths)):
        raise UserError(f"{run}: it has no results to report; train it, with clips held out")
    card = TwoStreamCard.load(paths.export)
    if card.fusion.join == "late":
        del scores["fused"]
    return {"classes": card.classes, "scores": scores, "titles": MODELS}


@functools.cache  # exporting one takes seconds
def _resnet_extractor(settings: Extract) -> "Extractor":
    from pipeline.video.extract import resnet_extractor

    return resnet_extractor(settings)


def load_extractor(settings: Extract) -> "Extractor":
    from pipeline.video.extract import custom_extractor

    if settings.model is None:
        return _resnet_extractor(settings)
    if settings.model.is_dir():
        from pipeline.two_stream.extractor import StreamExtractor

        return StreamExtractor(settings.model)
    return custom_extractor(settings.model, settings)
