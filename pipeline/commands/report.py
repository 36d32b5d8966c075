"""`tal report`."""

from argparse import Namespace
from pathlib import Path

from pipeline.commands.options import Group, add_command, recipe_folder
from pipeline.core.console import say
from pipeline.runs.outputs import check_output


def add(group: Group) -> None:
    summary = "write an offline HTML report of one run, or compare several"
    parser = add_command(group, "report", execute, summary)
    parser.add_argument(
        "--run",
        type=Path,
        nargs="+",
        action="extend",
        help="default: runs/default, or the folder named after --config",
    )
    parser.add_argument("--config", help="the recipe or YAML file that the run was started with")
    parser.add_argument("--out", type=Path, help="default: report.html in the first run")


def execute(arguments: Namespace) -> None:
    from pipeline.report.page import write_report

    runs = arguments.run or [recipe_folder(Path("runs/default"), arguments.config)]
    out = arguments.out or runs[0] / "report.html"
    check_output(out, (), (".html",))
    say(f"report: {write_report(runs, out)}")
