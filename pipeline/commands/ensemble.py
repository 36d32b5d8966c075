"""`tal ensemble`."""

import math
from argparse import Namespace
from pathlib import Path

from pipeline.commands.options import Group, add_command, add_rows, usual_rows
from pipeline.core.console import say
from pipeline.core.errors import UserError
from pipeline.families import read_run
from pipeline.formats.submission import write_results
from pipeline.localizing.card import Prediction
from pipeline.localizing.ensemble import Ensemble
from pipeline.localizing.validated import shared_yardstick
from pipeline.runs.outputs import check_output


def add(group: Group) -> None:
    parser = add_command(group, "ensemble", execute, "blend several runs into one submission")
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN")
    parser.add_argument("--out", type=Path, required=True, help="a .zip, .json or .csv file")
    add_rows(parser)
    weighting = parser.add_mutually_exclusive_group()
    weighting.add_argument(
        "--weights",
        nargs="+",
        type=float,
        metavar="WEIGHT",
        help="one for each run (default: equal)",
    )
    weighting.add_argument(
        "--fit", action="store_true", help="choose the weights on the runs' validation videos"
    )


def _given_weights(arguments: Namespace) -> list[float]:
    weights: list[float] = arguments.weights or [1.0] * len(arguments.runs)
    are_shares = min(weights) >= 0 and 0 < sum(weights) < math.inf
    if len(weights) != len(arguments.runs) or not are_shares:
        raise UserError(
            f"--weights needs one number for each of the {len(arguments.runs)} runs: none below "
            "zero, and not all zero"
        )
    return weights


def _validate(ensemble: Ensemble, weights: list[float], fit_rows: str | None) -> list[float]:
    """Show the blend's score on held-out videos. With `fit_rows`, fit the weights there first."""
    yardstick = shared_yardstick(ensemble.runs)
    opinions = ensemble.on_validation(yardstick)

    def score(found: dict[str, Prediction]) -> float:
        if fit_rows == "proposals" or not yardstick.labels.classes:
            return yardstick.recall(found).auc
        matches = yardstick.matches(found)
        return matches.mean() if matches else 0

    def line(name: str, found: dict[str, Prediction]) -> str:
        matches = yardstick.matches(found)
        precision = f", mAP {matches.mean():.2f}" if matches else ""
        return f"  {name}: AUC {yardstick.recall(found).auc:.2f}{precision}"

    if fit_rows:
        weights = ensemble.fitted_weights(opinions, score)
    say(f"ensemble: out of fold, on {len(yardstick.labels.videos)} videos that all runs held out")
    for run, weight in zip(ensemble.runs, weights, strict=True):
        say(line(f"{run.paths.root} (weight {weight / sum(weights):.2f})", run.found))
    name = "the blend, fitted on these videos" if fit_rows else "the blend"
    say(line(name, ensemble.blend(opinions, weights)))
    return weights


def execute(arguments: Namespace) -> None:
    out, weights = arguments.out, _given_weights(arguments)
    check_output(out, (), (".zip", ".json", ".csv"))
    rows = arguments.rows or usual_rows(out)
    ensemble = Ensemble(list(map(read_run, arguments.runs)))
    tests = ensemble.on_tests()
    try:
        weights = _validate(ensemble, weights, rows if arguments.fit else None)
    except UserError as error:
        if arguments.fit:
            raise
        say(f"ensemble: there is no out-of-fold score, since {error}")
    found = ensemble.blend(tests, weights)
    [written] = write_results(out, {name: getattr(own, rows) for name, own in found.items()})
    say(f"ensemble: {rows} of {len(ensemble.runs)} runs on {len(found)} videos, in {written}")
