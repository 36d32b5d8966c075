"""Predict from an export alone: on arrays, feature files or videos."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pipeline import runtime
from pipeline.errors import UserError
from pipeline.formats import files, folders, submission
from pipeline.formats.features import Features, as_features, read_features
from pipeline.formats.labels import video_name
from pipeline.formats.model_card import CARD, ModelCard, export_folder
from pipeline.formats.packed import Packed
from pipeline.segments import Array, Segments

OUTPUT_SUFFIXES = (".json", ".zip", ".csv", ".srt")


@dataclass(frozen=True)
class Prediction:
    proposals: Segments  # the contest's list, which hedges with several rows an action
    detections: Segments  # about one labelled row an action


class Localizer(Protocol):
    @property
    def card(self) -> ModelCard: ...

    @property
    def width(self) -> int: ...

    def predict(self, video: Packed, fps: float) -> tuple[Segments, Segments]: ...


class Model:
    """A trained localizer, BMN or weakly supervised. Make one with `load_model`."""

    def __init__(self, localizer: Localizer) -> None:
        self._localizer, self.card = localizer, localizer.card

    def _extracted(self, video: Path) -> Features:
        from pipeline.extractors import load_extractor

        if not (self.card.extractor and self.card.fps):
            raise UserError(
                f"{video}: this model was trained on features that `tal extract` did not make, so "
                "it cannot read video; give it features from its own extractor"
            )
        # Features name their extractor, which need not be the one in the training run's settings.
        extractor = load_extractor(self.card.extract.like(self.card.extractor))
        return extractor.features(video, self.card.fps)

    def predict(self, source: str | Path | Array, fps: float | None = None) -> Prediction:
        """Find the actions in a video file, a feature file or a (frames, width) array."""
        if isinstance(source, str | Path):
            name, path = str(source), Path(source)
            features = self._extracted(path) if folders.is_video(path) else read_features(path)
        else:
            name, features = "the array", as_features(source, "the array")
        rate = self.card.rate_of(features, self._localizer.width, name, fps)
        return Prediction(*self._localizer.predict(Packed.of(features.values, name), rate))


def load_model(run: str | Path, device: str = "auto") -> Model:
    """Open a run folder's export, or a copy of that export folder."""
    folder = export_folder(Path(run))
    runtime.start(device)
    if files.load_json(folder / CARD, "export").get("model") == "weak":
        from pipeline.weak.model import ExportedWeak

        return Model(ExportedWeak(folder))
    from pipeline.bmn.model import ExportedBMN

    return Model(ExportedBMN(folder))


def list_inputs(paths: Iterable[Path], *kinds: Callable[[Path], bool]) -> dict[str, Path]:
    """Files by id. In a folder, a file of an earlier kind hides one of a later kind with its id."""
    inputs: dict[str, Path] = {}
    for path in paths:
        if not path.exists():
            raise UserError(f"{path}: there is no such file or folder; check the path")
        found = [path]
        if path.is_dir():
            found, inside = [], list(folders.walk(path))
            for kind in kinds:
                taken = {video_name(file.name) for file in found}
                found += [
                    file for file in inside if kind(file) and video_name(file.name) not in taken
                ]
        if not found:
            raise UserError(
                f"{path}: this folder holds no file that this command reads; check the path"
            )
        for file in found:
            if not (first := inputs.setdefault(video_name(file.name), file)).samefile(file):
                raise UserError(f"{file}: its id is a duplicate of {first}'s; rename one")
    return inputs


def check_output(out: Path, inputs: Iterable[Path], suffixes: Iterable[str]) -> None:
    """Refuse before the work, not after it."""
    if out.suffix.lower() not in suffixes or out.is_dir():
        raise UserError(f"{out}: the output must be a file ending in {' or '.join(suffixes)}")
    if out.exists() and any(out.samefile(path) for path in inputs):
        raise UserError(f"{out}: this is one of the inputs; choose another output")


def write_results(out: Path, results: Mapping[str, Segments]) -> list[Path]:
    """In the format that the name's ending asks for. Subtitles need a file for each video."""
    if out.suffix.lower() == ".srt":
        alone = len(results) == 1
        return [
            submission.write_srt(out if alone else out.with_suffix("") / f"{name}.srt", rows)
            for name, rows in results.items()
        ]
    write = submission.write_csv if out.suffix.lower() == ".csv" else submission.write_submission
    return [write(out, results)]
