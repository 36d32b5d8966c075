"""Charts, drawn by Matplotlib as SVG. Titles and legends hold users' text, so they stay HTML."""

import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

# The first six are Okabe and Ito's, which colour-blind readers can tell apart.
PALETTE = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b4fa3"),
    *("#8c6d31", "#b2182b", "#4d9221", "#01665e", "#999933", "#332288", "#e7298a"),
    *("#00a9a5", "#661100", "#8f7ee5", "#44607a", "#f26d5b", "#7a0177"),
)
FEW_POINTS = 20  # below this they are marked, since a lone point makes no line
STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": "#e3e7eb",
    "svg.fonttype": "none",  # text stays text, in the page's font
    "svg.hashsalt": "paddle-tal",  # equal charts give equal bytes
}


def colours_of(names: Iterable[str]) -> dict[str, str]:
    return dict(zip(names, cycle(PALETTE)))


@dataclass(frozen=True)
class Chart:
    title: str
    note: str  # how to read it
    svg: Markup
    legend: dict[str, str]  # each name's colour


def chart(
    title: str,
    note: str,
    x_label: str,
    lines: Mapping[str, tuple[ArrayLike, ArrayLike]],
    colours: Mapping[str, str],
    dots: bool = False,
    spans: Sequence[tuple[float, float, str]] = (),
) -> Chart:
    """`lines` maps names to x and y values; `spans` are (start, end, name) bands behind them."""
    from matplotlib import figure, style

    drawing = io.StringIO()
    with style.context(["default", STYLE]):
        canvas = figure.Figure(figsize=(4.8, 2.9), layout="constrained")
        axes = canvas.add_subplot(xlabel=x_label)
        for start, end, name in spans:
            axes.axvspan(start, end, color=colours[name], alpha=0.2, linewidth=0.5)
        for name, (x, y) in lines.items():
            line = ".-" if np.size(x) < FEW_POINTS else "-"
            axes.plot(x, y, "." if dots else line, color=colours[name], markersize=4)
        if dots:
            axes.set_axis_off()
        else:
            axes.set_ylim(min(0, axes.dataLim.ymin), max(1.05 * axes.dataLim.ymax, 0.01))
            axes.grid(axis="y")
            axes.locator_params("x", integer=x_label == "epoch", min_n_ticks=1)
        canvas.savefig(drawing, format="svg")
    # Inside HTML, an SVG needs none of a stand-alone file's header, namespaces and metadata.
    svg = re.sub(
        r'(?s)^.*?(?=<svg)| xmlns\S*?="\S+"|<metadata>.*</metadata>', "", drawing.getvalue()
    )
    names = [*lines, *(name for _, _, name in spans)]
    return Chart(title, note, Markup(svg), {name: colours[name] for name in names})
