"""`tal compare`."""

import json
from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from tabulate import tabulate

from pipeline.commands.options import Group, add_command
from pipeline.core.console import say
from pipeline.families import read_run
from pipeline.formats.recipes import dotted
from pipeline.localizing.evaluation import describe_tolerance
from pipeline.localizing.measuring import Yardstick
from pipeline.localizing.validated import Validated, shared_yardstick
from pipeline.runs.folder import origin_of


def add(group: Group) -> None:
    summary = "show runs' validation scores side by side, and the settings that differ"
    parser = add_command(group, "compare", execute, summary)
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN")


def _lead(lead: float, interval: tuple[float, float], videos: int) -> str:
    if videos == 1:
        return f"{lead:+.2f}"
    low, high = interval
    return f"{lead:+.2f} ({low:+.1f} to {high:+.1f}){'' if low <= 0 <= high else ' *'}"


def _scores(runs: Sequence[Validated], yardstick: Yardstick) -> list[list[str]]:
    recalls = [yardstick.recall(run.found) for run in runs]
    matches = [yardstick.matches(run.found) for run in runs]
    rows, videos = [], len(recalls[0].videos)
    for run, recall, own in zip(runs, recalls, matches, strict=True):
        auc_lead = map_lead = ""
        if run is not runs[0]:
            auc_lead = _lead(recall.auc - recalls[0].auc, recall.interval(recalls[0]), videos)
            if own and (first := matches[0]):
                map_lead = _lead(own.mean() - first.mean(), own.lead_interval(first), videos)
        precision = f"{own.mean():.2f}" if own else "none"
        rows.append([str(run.paths.root), f"{recall.auc:.2f}", auc_lead, precision, map_lead])
    return rows


def _differences(runs: Sequence[Validated]) -> list[list[str]]:
    """Of the settings that all the runs have."""
    values = [
        {"model": run.card.model, "data": origin_of(run.paths).get("data")}
        | dotted(run.settings.model_dump())
        for run in runs
    ]
    shared = [key for key in values[0] if all(key in own for own in values)]
    rows = [
        [key, *(json.dumps(own[key], default=str, ensure_ascii=False) for own in values)]
        for key in shared
    ]
    return [row for row in rows if len(set(row[1:])) > 1]


def execute(arguments: Namespace) -> None:
    runs = list(map(read_run, arguments.runs))
    yardstick, table = shared_yardstick(runs), partial(tabulate, disable_numparse=True)
    shared, thresholds = len(yardstick.labels.videos), yardstick.settings.map_thresholds
    say(
        f"On the {shared} validation videos that the runs share, with up to {yardstick.budget} "
        f"proposals, and mAP at tIoU {thresholds[0]:g} to {thresholds[-1]:g}:"
    )
    if yardstick.tolerance_s is not None:
        say(f"  {describe_tolerance(yardstick.tolerance_s)}")
    for run in runs:
        if others := len(run.labels.videos) - shared:
            say(f"  left out: {others} of {run.paths.root}'s, which others lack or label otherwise")
    say("\n" + table(_scores(runs, yardstick), ["Run", "AUC", "Lead", "mAP", "Lead"]))
    say("\nLeads are over the first run, with paired 95% intervals over videos; * excludes zero.\n")
    if rows := _differences(runs):
        say(table(rows, ["Setting", *(str(run.paths.root) for run in runs)]))
    else:
        say("The settings are the same.")
