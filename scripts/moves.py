"""What pseudo-labels, blending and fine-tuning add, on videos that chose nothing."""

import argparse
import shutil
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from pipeline import api
from pipeline.commands import main as tal
from pipeline.dataset import demo
from pipeline.dataset.splits import group_videos
from pipeline.formats.labels import read_labels, write_labels
from pipeline.formats.submission import read_submission
from scripts.compare import HAPT_SETTINGS, SUBJECT, hapt_contests


def _auc(truth: Path, submissions: Iterable[Path], budget: int) -> float:
    rows = {name: own for path in submissions for name, own in read_submission(path).items()}
    return api.evaluate(truth, rows, budget).auc


def _submit(data: Path, run: Path, settings: Mapping[str, object]) -> Path:
    return api.run(data, run, "default", settings).submission


def generated(out: Path, seeds: int) -> None:
    """8 labelled and 40 unlabelled matches. The latter are scored."""
    data = out / "generated"
    truth = demo.generate(data, train=8, test=40)
    for pseudo in (False, True):
        runs = [
            _submit(
                data, out / f"generated-{pseudo}-{seed}", {"seed": seed, "pseudo_label": pseudo}
            )
            for seed in range(seeds)
        ]
        aucs = [_auc(truth, [run], 100) for run in runs]
        print(f"== generated, pseudo_label={pseudo}: {np.mean(aucs):.1f} {np.round(aucs, 1)}")


def hapt_pseudo(hapt: Path, out: Path) -> None:
    contests = hapt_contests(hapt, out)
    for pseudo in (False, True):
        runs = [
            _submit(
                data,
                out / f"{data.name}-{'pseudo' if pseudo else 'plain'}",
                HAPT_SETTINGS | {"pseudo_label": pseudo},
            )
            for data in contests
        ]
        print(f"== HAPT, pseudo_label={pseudo}: {_auc(hapt / demo.TRAIN_LABELS, runs, 25):.1f}")


def hapt_blend(hapt: Path, out: Path) -> None:
    """Two good members and a poor one, with weights fitted on their validation videos."""
    members: dict[str, dict[str, object]] = {
        "plain": {},
        "seed1": {"seed": 1},
        "brief": {"train.epochs": 1, "train.steps_per_epoch": 40},
    }
    submissions = defaultdict(list)
    for data in hapt_contests(hapt, out):
        runs = [out / f"{data.name}-{name}" for name in members]
        for run, (name, changes) in zip(runs, members.items(), strict=True):
            submissions[name].append(_submit(data, run, HAPT_SETTINGS | changes))
        for name, options in (("equal", []), ("fitted", ["--fit"])):
            submissions[name].append(blend := out / f"{data.name}-{name}.zip")
            tal(["ensemble", *map(str, runs), "--out", str(blend), *options])
    for name, paths in submissions.items():
        print(f"== HAPT, {name}: {_auc(hapt / demo.TRAIN_LABELS, paths, 25):.1f}")


def hapt_fine_tuning(hapt: Path, out: Path) -> None:
    """Two of the first contest's test subjects train, and its others are scored."""
    source = hapt_contests(hapt, out)[0]
    start = _submit(source, out / f"{source.name}-plain", HAPT_SETTINGS).parent
    labels = read_labels(hapt / demo.TRAIN_LABELS)
    seen = read_labels(source / demo.TRAIN_LABELS).videos
    subjects = group_videos([name for name in labels.videos if name not in seen], SUBJECT)
    few = [name for subject in subjects[:2] for name in subject]
    data = out / "few"
    write_labels(data / demo.TRAIN_LABELS, labels.having(labels.videos[name] for name in few))
    scored = [name for subject in subjects[2:] for name in subject]
    truth = write_labels(
        out / "few-truth.json", labels.having(labels.videos[name] for name in scored)
    )
    for part, names in (("train", few), ("test", scored)):
        (data / part).mkdir(exist_ok=True)
        for name in names:
            shutil.copyfile(
                hapt / "Features_competition_train" / f"{name}.pkl", data / part / f"{name}.pkl"
            )
    for name, weights in (("scratch", None), ("fine-tuned", start)):
        run = _submit(data, out / f"few-{name}", HAPT_SETTINGS | {"train.initial_weights": weights})
        precision = api.evaluate(truth, run.with_name("ranked.json")).map
        print(
            f"== HAPT, two subjects, {name}: AUC {_auc(truth, [run], 25):.1f}, mAP {precision:.1f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--hapt", type=Path, help="HAPT in the contest's layout; default: generated"
    )
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("runs/moves"))
    arguments = parser.parse_args()
    if not arguments.hapt:
        generated(arguments.out, arguments.seeds)
        return
    for move in (hapt_pseudo, hapt_blend, hapt_fine_tuning):
        move(arguments.hapt, arguments.out)


if __name__ == "__main__":
    main()
