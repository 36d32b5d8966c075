"""An export's model.json: what the model is, and which features it may be given."""

import math
from pathlib import Path
from typing import TypeVar

from pipeline.core.errors import UserError
from pipeline.core.settings import Section
from pipeline.formats import files
from pipeline.formats.features import Features
from pipeline.video.settings import Extract

CARD = "model.json"
Own = TypeVar("Own", bound="ExportCard")


def export_folder(run: Path) -> Path:
    """The export of a run folder, or the folder itself if it is a copied export."""
    for folder in (run / "export", run):
        if (folder / CARD).is_file():
            return folder
    raise UserError(f"{run}: there is no exported model here; train and export one first")


class ExportCard(Section):
    model: str

    @classmethod
    def load(cls: type[Own], folder: Path) -> Own:
        content = files.load_json(folder / CARD, "export")
        expected = cls.model_fields["model"].default
        if content.get("model") != expected:
            raise UserError(
                f"{folder}: this is a {content.get('model')} model, and this command needs a "
                f"{expected} one"
            )
        return cls(**content)

    def save(self, folder: Path) -> Path:
        return files.write_json(
            folder / CARD, files.marked("export", self.model_dump(mode="json")), indent=1
        )


class ModelCard(ExportCard):
    """The card of a model that reads features."""

    fps: float | None
    extractor: str | None
    extract: Extract

    def rate_of(self, features: Features, width: int, name: object, fps: float | None) -> float:
        """The features' rate, once they are known to suit this model."""
        frames, found = features.values.shape
        if features.extractor and features.extractor != self.extractor:
            raise UserError(
                f"{name}: these features come from the extractor {features.extractor}, but the "
                f"model was trained on {self.extractor or 'features from elsewhere'}; extract "
                "them as the training features were"
            )
        if found != width:
            cause = (
                "they look transposed: save them as (frames, width)"
                if frames == width
                else "use the training extractor"
            )
            raise UserError(
                f"{name}: the features' width is {found}, but the model's is {width}; {cause}"
            )
        rate = fps or features.fps or self.fps
        if rate is None or not 0 < rate < math.inf:
            raise UserError(f"{name}: the features' rate is unknown; give it with --fps")
        if self.fps and not math.isclose(rate, self.fps, rel_tol=0.05):
            raise UserError(
                f"{name}: these features are at {rate:g} fps, but the model needs {self.fps:g}; "
                "extract them at that rate"
            )
        return rate
