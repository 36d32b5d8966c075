"""What each part of the default recipe adds, on held-out generated matches."""

import argparse
from pathlib import Path

from pipeline import api
from pipeline.dataset import demo

SHARED = {"validation_share": 0.15, "windows.durations": 40, "windows.length": 128}
NMS = {"decode.method": "soft_nms", "decode.limits": "0,0.9", "decode.decay": 0.4}
CLASSIC_SCORE = {"decode.sharpness": 6, "decode.confidence": 3, "decode.calibrated": False}
# Decoders reuse the default's network, so they come first and share its folder.
DECODERS: dict[str, dict[str, object]] = {
    "The default": {},
    "Equal rows for every video": {"decode.row_sharing": 0},
    "DIoU soft-NMS": NMS,
    "IoU soft-NMS": NMS | {"decode.overlap": "iou"},
    "DIoU soft-NMS, `rank12`'s limits": {"decode.method": "soft_nms"},
    "IoU soft-NMS, `rank12`'s limits": {"decode.method": "soft_nms", "decode.overlap": "iou"},
}
NETWORKS: dict[str, dict[str, object]] = {
    "Another seed": {"seed": 1},
    "Stock TEM": {"network.tem": "stock"},
    "BMN's product score": {"network.score": "product", **CLASSIC_SCORE},
    "Windows with seams": {"windows.seamless": False},
    "Fixed windows that hold an action": {"windows.rule": "sliding", "windows.train_stride": 64},
    "Narrow receptive field": {"network.dilations": "1,1"},
    "No feature noise": {"train.feature_noise": 0},
    "No time stretch": {"train.stretch": 1},
    "No normalisation": {"network.normalize": "none"},
    "Two 3×3 convolutions in the map": {"network.map_convs": 2},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/ablation"))
    parser.add_argument("--steps", type=int, default=300, help="training steps of every variant")
    arguments = parser.parse_args()
    data = arguments.out / "data"
    truth, rows, default = demo.generate(data, train=14, test=16), [], None
    schedule = {"train.epochs": 1, "train.steps_per_epoch": arguments.steps}
    for number, (name, changes) in enumerate((DECODERS | NETWORKS).items()):
        run = arguments.out / ("default" if name in DECODERS else f"variant{number}")
        result = api.run(data, run, "default", SHARED | schedule | changes)
        recall = api.evaluate(truth, result.submission).recall
        default = default or recall
        low, high = recall.interval(default)
        verdict = (
            "" if recall is default else "within noise" if low <= 0 <= high else "beyond noise"
        )
        change = f"{recall.auc - default.auc:+.1f} ({low:+.1f} to {high:+.1f})" if verdict else ""
        rows.append(f"| {name} | {recall.auc:.1f} | {change} | {verdict} |")
    print("| Variant | AUC | Change (95% paired interval) | |\n|---|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main()
