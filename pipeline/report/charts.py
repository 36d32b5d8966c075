"""Charts as plain geometry, which the template draws as SVG."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

WIDTH, HEIGHT = 520, 280
LEFT, RIGHT, TOP, BOTTOM = 46, 506, 10, 236
PALETTE = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#7b4fa3",
    "#8c6d31",
    "#b2182b",
    "#4d9221",
    "#01665e",
    "#999933",
    "#332288",
    "#777777",
)


def colour(position: int) -> str:
    return PALETTE[position % len(PALETTE)]


@dataclass(frozen=True)
class Series:
    name: str
    colour: str
    points: list[tuple[float, float]]


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    series: list[Series]
    dots: bool = False
    # Each is x, width, colour and name.
    spans: list[tuple[float, float, str, str]] = field(default_factory=list)


def _ticks(values: Sequence[float]) -> list[float]:
    """About five round numbers that enclose the values."""
    low, high = min(values), max(values)
    rough = (high - low) / 5 or 1
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = math.floor(low / step + 1e-9)
    return [
        step * count for count in range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1)
    ]


def chart(
    title: str,
    x_label: str,
    lines: Mapping[str, tuple[ArrayLike, ArrayLike]],
    colours: Mapping[str, str] | None = None,
    dots: bool = False,
    spans: Sequence[tuple[float, float, str]] = (),
) -> Chart:
    """`lines` maps names to x and y values; `spans` are (start, end, name) bands behind them."""
    arrays = {name: np.array(pair, float) for name, pair in lines.items()}
    colours = colours or {name: colour(position) for position, name in enumerate(lines)}
    xs, ys = np.concatenate(list(arrays.values()), axis=1)
    x_ticks, y_ticks = _ticks(xs), _ticks([0, *ys])

    def placed(values: ArrayLike, ticks: list[float], ends: tuple[int, int]) -> list[float]:
        return np.interp(np.array(values, float), [ticks[0], ticks[-1]], ends).round(1).tolist()

    across = partial(placed, ticks=x_ticks, ends=(LEFT, RIGHT))
    up = partial(placed, ticks=y_ticks, ends=(BOTTOM, TOP))
    x_marks, y_marks = (
        [] if dots else [(place([tick])[0], f"{tick:g}") for tick in ticks]
        for place, ticks in ((across, x_ticks), (up, y_ticks))
    )
    series = [
        Series(name, colours[name], list(zip(across(x), up(y), strict=True)))
        for name, (x, y) in arrays.items()
    ]
    bands = []
    for start, end, name in spans:
        left, right = across([start, end])
        bands.append((left, round(right - left, 1), colours.get(name, "#999"), name))
    return Chart(title, x_label, x_marks, y_marks, series, dots, bands)
