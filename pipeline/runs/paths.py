"""Every path in a run folder."""

from pathlib import Path

from pipeline.core.errors import UserError
from pipeline.formats.folders import RUN_MARK
from pipeline.formats.model_card import CARD

STAGES = ("split", "instances", "features", "train", "export", "infer", "submission")
EXPORT_STAGES = STAGES[: STAGES.index("export") + 1]
SETTINGS_FILE = "config.yaml"
LAST, BEST, LOG = "last.npz", "best.npz", "log.jsonl"  # in each model's folder
HURRIED = "hurried"  # marks a model that skipped steps to meet a time budget


class ResultPaths:
    """A folder of decoded videos: a run's validation videos, or its test videos."""

    def __init__(self, folder: Path, candidates: Path) -> None:
        self.candidates = candidates
        self.proposals = folder / "proposals.json"
        self.detections = folder / "detections.json"
        self.ranked = folder / "ranked.json"
        self.lists = self.proposals, self.detections, self.ranked  # named as in a `Prediction`
        self.classes = folder / "classes.json"
        self.metrics = folder / "metrics.json"
        self.pictures = folder / "pictures.npz"
        self.folder = folder


class RunPaths:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.mark, self.lock = root / RUN_MARK, root / ".lock"
        self.settings = root / SETTINGS_FILE
        self.stamps = root / "stamps"
        self.origin = self.stamps / "data.json"
        self.settings_before = self.stamps / SETTINGS_FILE
        self.split = root / "split"
        self.instances = root / "instances" / "instances.json"
        self.features = root / "features"
        self.clips = self.features / "clips.json"
        self.initial = root / "initial"
        self.train = root / "train"
        self.shelf = root / "replaced"
        self.export = root / "export"
        self.export_settings = self.export / SETTINGS_FILE
        self.validation = ResultPaths(self.export / "validation", self.export / "candidates")
        self.test = ResultPaths(root / "infer", root / "infer" / "candidates")
        self.submission_zip = root / "submission.zip"
        self.submission_json = root / "submission.json"
        self.detections = root / "detections.json"
        self.ranked = root / "ranked.json"
        self.report = root / "report.html"

    @property
    def owned(self) -> list[Path]:
        """What the stages write, and may replace."""
        folders = [self.stamps, self.initial, self.shelf, *(self.root / s for s in STAGES[:-1])]
        results = [self.submission_zip, self.submission_json, self.detections, self.ranked]
        return [*folders, self.settings, *results]

    def stamp(self, step: str) -> Path:
        return self.stamps / f"{step}.json"

    def model_labels(self, teacher: str) -> Path:
        return self.train / teacher / "model_labels.json"

    def checkpoint(self, model: str) -> Path:
        return self.train / model / BEST


def export_folder(run: Path) -> Path:
    """The export of a run folder, or the folder itself if it is a copied export."""
    for folder in (RunPaths(run).export, run):
        if (folder / CARD).is_file():
            return folder
    raise UserError(f"{run}: there is no exported model here; train and export one first")
