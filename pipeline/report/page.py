"""Assemble the report. Everything but the videos themselves is inside the one file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

from pipeline.core.errors import UserError
from pipeline.families import classifier_results, family_of
from pipeline.formats.files import write_text
from pipeline.report import charts
from pipeline.report.localization import localization_content
from pipeline.report.outcome import Outcome
from pipeline.runs.paths import LOG, RunPaths
from pipeline.training import history


def _training_charts(runs: Mapping[str, Path]) -> list[charts.Chart]:
    logs = {
        f"{name} {path.parent.name}" if len(runs) > 1 else path.parent.name: history.read_log(
            path.parent
        )
        for name, folder in runs.items()
        for path in sorted(RunPaths(folder).train.glob(f"*/{LOG}"))
    }
    made = []
    for key, title in (("loss", "Training loss"), ("score", "Validation AUC during training")):
        lines = {
            name: ([r["epoch"] for r in log], [r[key] for r in log])
            for name, log in logs.items()
            if log and key in log[0]
        }
        made += [charts.chart(title, "epoch", lines)] if lines else []
    return made


def write_report(folders: Sequence[Path], out: Path) -> Path:
    names = [folder.resolve().name for folder in folders]
    runs = {n if names.count(n) == 1 else str(f): f for n, f in zip(names, folders, strict=True)}
    classifying = [folder for folder in folders if family_of(folder) is None]
    if not classifying:
        template = "localization.html"
        content = localization_content([Outcome(f, name) for name, f in runs.items()], out)
    elif len(classifying) == len(folders):
        template = "classification.html"
        content = {"runs": [{"name": n, **classifier_results(f)} for n, f in runs.items()]}
    else:
        raise UserError(f"{classifying[0]}: it classifies and the others localize; report it alone")
    loader = jinja2.PackageLoader(__package__, ".")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    page = pages.get_template(template).render(content, charts=_training_charts(runs), box=charts)
    return write_text(out, page)
