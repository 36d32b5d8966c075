"""An export's model.json: what kind of model it holds, and all that it takes to use it."""

from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from pipeline.core.errors import UserError
from pipeline.core.settings import Section
from pipeline.formats import files
from pipeline.formats.versions import marked

CARD = "model.json"
Own = TypeVar("Own", bound="ExportCard")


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
        try:
            return cls(**content)
        except ValidationError as error:
            raise UserError(f"{folder / CARD}: it is damaged; copy or export it again") from error

    def save(self, folder: Path) -> Path:
        return files.write_json(
            folder / CARD, marked("export", self.model_dump(mode="json")), indent=1
        )
