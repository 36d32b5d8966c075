"""The default recipe against `rank12` and `stock`, on videos that steered none of them.

Finished runs are kept, since the baselines take hours; delete a run's folder to redo it.
"""

import argparse
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

import numpy as np

from pipeline import api
from pipeline.dataset import demo
from pipeline.dataset.splits import group_videos, k_folds
from pipeline.formats.labels import read_labels, write_labels
from pipeline.formats.submission import read_submission
from pipeline.segments import Segments
from pipeline.segments.precision import true_positives
from pipeline.training.history import best_row, read_log

SUBJECT = r"user\d+"
RECIPES = ("default", "rank12", "stock")
HAPT_SETTINGS: dict[str, object] = {
    "max_proposals": 25,
    "validation_share": 0.15,
    "group_pattern": SUBJECT,
}
SCORE_BANDS = (0, 0.5, 0.7, 0.9, 1)


def held_out(contest: Path) -> Path:
    return contest / demo.TEST_LABELS


def hapt_contests(hapt: Path, folder: Path) -> list[Path]:
    """HAPT as three contests, each with another third of the subjects as its test set."""
    labels, contests = read_labels(hapt / demo.TRAIN_LABELS), []
    for number, scored in enumerate(k_folds(group_videos(list(labels.videos), SUBJECT), 3)):
        contests.append(data := folder / f"data{number}")
        others = (video for name, video in labels.videos.items() if name not in scored)
        write_labels(data / demo.TRAIN_LABELS, labels.having(others))
        write_labels(held_out(data), labels.having(labels.videos[name] for name in scored))
        for name in labels.videos:
            part = "test_A" if name in scored else "train"
            link = data / f"Features_competition_{part}/{name}.pkl"
            link.parent.mkdir(exist_ok=True)
            if not link.is_symlink():
                link.symlink_to((hapt / "Features_competition_train" / link.name).resolve())
    return contests


def reliability(truth: Mapping[str, Segments], detections: Mapping[str, Segments]) -> str:
    """How many detections are right at tIoU 0.5, in each band of scores."""
    ranked = {name: rows.ranked() for name, rows in detections.items()}
    scores = Segments.join(list(ranked.values())).scores
    right = np.concatenate([true_positives(truth[n], ranked[n], np.array([0.5])) for n in ranked])
    return ", ".join(
        f"{right[band].sum()} of {band.sum()} at {low} to {high}"
        for low, high in pairwise(SCORE_BANDS)
        for band in [(scores > low) & (scores <= high)]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--hapt", type=Path, help="HAPT in the contest's layout; default: generated"
    )
    parser.add_argument("--out", type=Path, default=Path("runs/compare"))
    parser.add_argument("--recipes", nargs="+", default=RECIPES)
    arguments = parser.parse_args()
    folder = arguments.out / ("hapt" if arguments.hapt else "generated")
    budget = 25 if arguments.hapt else 100
    shared: dict[str, object] = {"max_proposals": budget, "validation_share": 0.2}
    if arguments.hapt:
        contests, truth = hapt_contests(arguments.hapt, folder), arguments.hapt / demo.TRAIN_LABELS
        shared = HAPT_SETTINGS
    else:
        contests, truth = [folder / "data0"], demo.generate(folder / "data0", train=10, test=12)

    rows, first = [], None
    for recipe in arguments.recipes:
        # rank12's epochs on HAPT are only ten steps, so it gets more of them to recover in.
        patience = 6 if arguments.hapt and recipe == "rank12" else 4
        schedule = {} if recipe == "default" else {"train.epochs": 100, "train.patience": patience}
        proposals: dict[str, Segments] = {}
        detections: dict[str, Segments] = {}
        logs = []
        for number, data in enumerate(contests):
            run = folder / f"{recipe}-{number}"
            if not (run / "submission.zip").is_file():
                api.run(data, run, recipe, shared | schedule)
            proposals |= read_submission(run / "submission.json")
            detections |= read_submission(run / "detections.json")
            logs.append(read_log(run / "train" / "fold0"))
        recall = api.evaluate(truth, proposals, budget).recall
        precision = api.evaluate(truth, detections).map
        if precision is not None:
            print(f"{recipe} is right in {reliability(read_labels(truth).truth, detections)}")
        first = first or recall
        lead = "{:.1f} ({:.1f} to {:.1f})".format(first.auc - recall.auc, *first.interval(recall))
        epochs = ", ".join(f"{best_row(log)['epoch']} of {len(log)}" for log in logs)
        minutes = sum(row["seconds"] for log in logs for row in log) / 60
        named = "–" if precision is None else f"{precision:.1f}"
        rows.append(f"| {recipe} | {recall} | {lead} | {named} | {epochs} | {minutes:.1f} |")
    print(
        "| Recipe | AUC | The first's lead | mAP | Best epoch | Minutes of steps |", *rows, sep="\n"
    )


if __name__ == "__main__":
    main()
