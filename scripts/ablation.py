"""What each part of the default recipe adds, on real data and on generated matches."""

import argparse
from pathlib import Path

import numpy as np

from pipeline import api
from pipeline.dataset import demo
from pipeline.segments import Array
from scripts.benchmarks import mean_ap
from scripts.compare import HAPT_SETTINGS, hapt_contests, held_out

CONTEST_WIDTH = 2048
SOFT_NMS = {"decode.method": "soft_nms", "decode.limits": "0,0.9", "decode.decay": 0.4}
# These reuse the default's network, so they share its folder.
SAME_NETWORK: dict[str, dict[str, object]] = {
    "Proposals by DIoU soft-NMS": SOFT_NMS,
    "No top-up on the validation videos": {"refit": False},
}
NETWORKS: dict[str, dict[str, object]] = {
    "No drift": {"train.drift": 0},
    "No feature noise": {"train.feature_noise": 0},
    "No channel dropout": {"train.channel_dropout": 0},
    "No time stretch": {"train.stretch": 1},
    "Stock TEM": {"network.tem": "stock"},
    "Narrow receptive field": {"network.dilations": "1,2,4"},
    "No mixing": {"train.mix": 0},
    "Each cell scored alone, without the chain": {"network.score": "joint"},
}


def scores(sets: list[Path], hapt: Path, runs: Path, changes: dict[str, object]) -> list[float]:
    found = []
    for folder in sets:
        api.run(folder / "split1/raw", runs / folder.name, "default", changes)
        found.append(mean_ap(folder / "split1/answers.json", runs / folder.name / "ranked.json"))
    result = api.run(hapt, runs / "hapt", "default", HAPT_SETTINGS | changes)
    found.append(api.evaluate(held_out(hapt), result.submission, 25).auc)
    answers = demo.generate(hapt.with_name("generated"), train=10, test=12, width=CONTEST_WIDTH)
    result = api.run(answers.parent, runs / "generated", "default", changes)
    return [*found, api.evaluate(answers, result.submission).auc]


def change(variant: Array, default: Array) -> str:
    """From (seeds,) scores of each: the mean change on the same seed, and its standard error."""
    changes = variant - default
    return f"{changes.mean():+.1f} ± {changes.std(ddof=1) / len(changes) ** 0.5:.1f}"


def main() -> None:
    variants = SAME_NETWORK | NETWORKS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs="+", help="as scripts.benchmarks takes them")
    parser.add_argument("--hapt", type=Path, required=True, help="HAPT in the contest's layout")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=variants, default=variants, metavar="VARIANT")
    parser.add_argument("--out", type=Path, default=Path("runs/ablation"))
    arguments = parser.parse_args()
    if arguments.seeds < 2:
        parser.error("a standard error needs at least two seeds")
    hapt = hapt_contests(arguments.hapt, arguments.out)[0]

    def by_set(folder: str, changes: dict[str, object]) -> Array:
        """(sets, seeds) scores."""
        runs = arguments.out / folder.replace(" ", "-")
        by_seed = [
            scores(arguments.sets, hapt, runs / f"seed{seed}", changes | {"seed": seed})
            for seed in range(arguments.seeds)
        ]
        return np.transpose(by_seed)

    default = by_set("default", {})
    rows = [f"| The default | {' | '.join(f'{own.mean():.1f}' for own in default)} |"]
    for name in arguments.only:
        found = by_set("default" if name in SAME_NETWORK else name, variants[name])
        rows.append(f"| {name} | {' | '.join(map(change, found, default))} |")
        print(rows[-1], flush=True)
    headings = [f"{folder.name}, mAP" for folder in arguments.sets]
    headings += ["HAPT, AUC", "Generated, AUC"]
    print(f"| Variant | {' | '.join(headings)} |\n|{'---|' * (1 + len(headings))}", *rows, sep="\n")


if __name__ == "__main__":
    main()
