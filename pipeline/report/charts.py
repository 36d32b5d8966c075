"""Charts, drawn by Matplotlib as SVG. Titles and legends hold users' text, so they stay HTML."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

# The first six are Okabe and Ito's, which colour-blind readers can tell apart.
PALETTE = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b4fa3"),
    *("#8c6d31", "#b2182b", "#4d9221", "#01665e", "#999933", "#332288", "#e7298a"),
)
STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": "#e3e7eb",
    "svg.fonttype": "none",  # text stays text, in the page's font
    "svg.hashsalt": "paddle-tal",  # equal charts give equal bytes
}


def colour(position: int) -> str:
    return PALETTE[position % len(PALETTE)]


@dataclass(frozen=True)
class Chart:
    title: str
    svg: Markup
    legend: dict[str, str]  # each name's colour


def chart(
    title: str,
    x_label: str,
    lines: Mapping[str, tuple[ArrayLike, ArrayLike]],
    colours: Mapping[str, str] | None = None,
    dots: bool = False,
    spans: Sequence[tuple[float, float, str]] = (),
) -> Chart:
    """`lines` maps names to x and y values; `spans` are (start, end, name) bands behind them."""
    from matplotlib import figure, style

    colours = colours or {name: colour(position) for position, name in enumerate(lines)}
    drawing = io.StringIO()
    with style.context(["default", STYLE]):
        canvas = figure.Figure(figsize=(4.8, 2.9), layout="constrained")
        axes = canvas.add_subplot(xlabel=x_label)
        for start, end, name in spans:
            axes.axvspan(start, end, color=colours.get(name, "#999"), alpha=0.16, linewidth=0)
        for name, (x, y) in lines.items():
            axes.plot(x, y, "." if dots or np.size(x) == 1 else "-", color=colours[name], ms=4)
        if dots:
            axes.set_axis_off()
        else:
            axes.set_ylim(bottom=min(0, axes.dataLim.ymin))
            axes.grid(axis="y")
        canvas.savefig(drawing, format="svg")
    # Inside HTML, an SVG needs none of a stand-alone file's header, namespaces and metadata.
    svg = re.sub(
        r'(?s)^.*?(?=<svg)| xmlns\S*?="\S+"|<metadata>.*</metadata>', "", drawing.getvalue()
    )
    return Chart(title, Markup(svg), {name: colours[name] for name in lines})
