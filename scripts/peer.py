"""Load the few modules of PaddleVideo that we compare against, from where pip put them.

Install it with `pip install --no-deps ppvideo==2.3.1`; its package cannot be imported whole
without dependencies that BMN does not use.
"""

import importlib
import importlib.util
import json
import logging
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from pipeline.segments import Array, Segments

PACKAGES = (
    "",
    ".modeling",
    ".modeling.backbones",
    ".modeling.losses",
    ".metrics",
    ".metrics.ActivityNet",
    ".utils",
)


def is_installed() -> bool:
    return importlib.util.find_spec("ppvideo") is not None


def _module(name: str) -> Any:
    if "paddlevideo" not in sys.modules:
        spec = importlib.util.find_spec("ppvideo")
        if spec is None or spec.origin is None:
            raise SystemExit("the peer is missing: pip install --no-deps ppvideo==2.3.1")
        for package in PACKAGES:  # empty packages, so that their __init__ files do not run
            shell = ModuleType(f"paddlevideo{package}")
            shell.__path__ = [str(Path(spec.origin).parent / shell.__name__.replace(".", "/"))]
            sys.modules[shell.__name__] = shell
        registry = importlib.import_module("paddlevideo.utils.registry").Registry
        vars(sys.modules["paddlevideo.utils"]).update(
            Registry=registry, get_logger=logging.getLogger
        )
    return importlib.import_module(f"paddlevideo.{name}")


def network(width: int, window: int, durations: int) -> Any:
    import paddle

    with paddle.utils.unique_name.guard():  # its parameter names are global
        return _module("modeling.backbones.bmn").BMN(window, durations, 0.5, 32, 3, width)


def loss(window: int, durations: int) -> Any:
    return _module("modeling.losses.bmn_loss").BMNLoss(durations, window)


def _write_truth(truth: Mapping[str, Segments], path: Path) -> Path:
    database = {
        video: {
            "subset": "validation",
            "annotations": [{"segment": b, "label": ""} for b in own.bounds.tolist()],
        }
        for video, own in truth.items()
    }
    path.write_text(json.dumps({"database": database, "taxonomy": [], "version": ""}))
    return path


def evaluator(
    truth: Mapping[str, Segments], submission: Path, budget: int, thresholds: Array
) -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        return _module("metrics.ActivityNet.anet_prop").ANETproposal(
            str(_write_truth(truth, Path(scratch) / "truth.json")),
            str(submission),
            tiou_thresholds=thresholds,
            max_avg_nr_proposals=budget,
            check_status=False,  # otherwise it contacts a remote server
        )


def auc(loaded: Any) -> float:
    _, recall, proposals = loaded.average_recall_vs_avg_nr_proposals(
        loaded.ground_truth, loaded.proposal, loaded.max_avg_nr_proposals, loaded.tiou_thresholds
    )
    return float(100 * (np.diff(proposals) * (recall[1:] + recall[:-1]) / 2).sum() / proposals[-1])
