"""Figures: one seaborn theme, one colour per method, and hover details that need no script."""

import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from flexlib.structures.chain import Chain

# Okabe and Ito's palette, which colour-blind readers can tell apart, with a few darker additions.
COLOURS = {
    "flexlib": "#0072B2",
    "SVR": "#009E73",
    "MD": "#222222",
    "B-factor": "#E69F00",
    "B-factor, rescaled": "#D55E00",
    "GNM": "#CC79A7",
    "GNM, root": "#DDCC77",
    "ANM": "#882255",
    "NMR": "#8C510A",
    "pLDDT": "#999933",
    "Boosted trees": "#999933",
    "Flexpert-Seq": "#AAAAAA",
    "Flexpert-3D": "#666666",
    "paper": "#D55E00",
    "other": "#D55E00",
}
NEUTRAL = "#5B6B7C"
HEAT = ["#313695", "#4575B4", "#74ADD1", "#FEE090", "#F46D43", "#A50026"]
# For lines that are no method.
_OTHER_COLOURS = ["#CC6677", "#44AA99", "#DDCC77", "#AA4499", "#88CCEE", "#332288", "#117733"]
# DSSP's letters for each element of secondary structure, and its colour.
_ELEMENTS = {"helix": ("HGI", "#AA4499"), "strand": ("E", "#DDCC77")}

PAGE_WIDTH = 7.6  # inches
_NARROWEST_GAP, _WIDEST_GAP = 3, 25  # residues drawn for a gap, however many the numbering skips
_CROWDED = 40  # from this many dots on, they are drawn small and faint
_MOST_LEGEND_COLUMNS = 5

sns.set_theme(
    style="ticks",
    palette=[NEUTRAL, *_OTHER_COLOURS, "#999999"],
    rc={
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlelocation": "left",
        "legend.frameon": False,
        "legend.fontsize": 10,
        "text.parse_math": False,
    },
)


class Tips(NamedTuple):
    """What to say at each point of some axes; with `y` None, over the whole height at each x."""

    ax: Axes
    x: np.ndarray
    y: np.ndarray | None
    texts: list[str]


class Plot(Figure):
    """A figure that remembers what to say when the pointer is over its marks."""

    def __init__(self, **options: Any) -> None:
        super().__init__(layout="constrained", dpi=150, **options)
        self.tips: list[Tips] = []


def figure(
    rows: int = 1, columns: int = 1, height: float = 3.2, **options: Any
) -> tuple[Plot, Any]:
    """A page-wide figure and its axes."""
    plot = Plot(figsize=(PAGE_WIDTH, height))
    return plot, plot.subplots(rows, columns, **options)


def hover(ax: Axes, x: Any, y: Any, tips: Iterable[object]) -> None:
    """Attach a tip to each point; with `y` None, to the whole height at each x."""
    assert isinstance(ax.figure, Plot)
    heights = None if y is None else np.asarray(y, float)
    ax.figure.tips.append(Tips(ax, np.asarray(x, float), heights, [str(tip) for tip in tips]))


def scatter(
    ax: Axes, x: Any, y: Any, names: Iterable[object], diagonal: bool = False, color: str = NEUTRAL
) -> None:
    """A scatter whose points give their names when pointed at."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    size, opacity = (36, 0.9) if len(x) < _CROWDED else (13, 0.55)
    ax.scatter(x, y, s=size, alpha=opacity, linewidths=0, color=color)
    points = zip(names, x, y, strict=True)
    hover(ax, x, y, (f"{name}: {across:.4g}, {up:.4g}" for name, across, up in points))
    if diagonal and np.isfinite(x).any():
        middle = float(np.nanmean(x))
        ax.axline((middle, middle), slope=1, color="0.6", lw=1, zorder=0)


def _label_rows(ax: Axes, names: Sequence[object]) -> None:
    """Name the rows 0, 1, 2 and so on, from the top down."""
    ax.set_yticks(range(len(names)), [str(name) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)


def strip(ax: Axes, scores: pd.DataFrame, by: str, value: str = "r") -> None:
    """A strip plot: a row of jittered proteins for each group, with a bar at its mean."""
    groups = list(scores.dropna(subset=value).groupby(by, sort=False, observed=True))
    for row, (name, group) in enumerate(groups):
        x = group[value]
        y = row + np.random.default_rng(0).uniform(-0.3, 0.3, len(group))
        ax.scatter(x, y, s=11, alpha=0.6, linewidths=0, color=COLOURS.get(str(name), NEUTRAL))
        ax.vlines(x.mean(), row - 0.4, row + 0.4, color="black", lw=2)
        hover(ax, x, y, group["id"] + x.map(": {:.2f}".format))
    _label_rows(ax, [name for name, _ in groups])


def forest(
    ax: Axes,
    names: Sequence[object],
    summary: pd.DataFrame,
    value: str = "r",
    paper: Any = None,
    colour: str = NEUTRAL,
) -> None:
    """A forest plot: means with their 95% intervals, and the paper's figures as crosses."""
    rows = np.arange(len(names))
    ax.hlines(rows, summary[f"{value}_low"], summary[f"{value}_high"], color=colour)
    ax.plot(summary[value], rows, "o", color=colour, ms=5, label="Here, with 95% interval")
    if paper is not None:
        ax.plot(paper, rows, "x", color=COLOURS["paper"], label="Paper")
    _label_rows(ax, names)
    ax.grid(axis="y", color="0.93")


def _x_positions(resnum: np.ndarray, linked: np.ndarray) -> np.ndarray:
    """One step for each residue, and a few more across a gap."""
    steps = np.where(linked, 1, np.diff(resnum).clip(_NARROWEST_GAP, _WIDEST_GAP))
    return np.concatenate([[0], np.cumsum(steps)])


def _tick_rows(resnum: np.ndarray, x: np.ndarray) -> list[int]:
    """The residues with round numbers, but for those that would crowd the tick before them."""
    even_ticks = MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(0, x[-1])
    step = max(1, int(even_ticks[1] - even_ticks[0]))
    rows: list[int] = []
    for row in np.flatnonzero(resnum % step == 0).tolist():
        if not rows or x[row] - x[rows[-1]] > step / 2:
            rows.append(row)
    return rows


def _given(series: Mapping[str, Any]) -> dict[str, np.ndarray]:
    return {name: np.asarray(line, float) for name, line in series.items() if line is not None}


def residue_lines(
    ax: Axes,
    resnum: np.ndarray,
    linked: np.ndarray,
    series: Mapping[str, Any],
    band: tuple[Any, Any] | None = None,
) -> np.ndarray:
    """Lines along a chain in the author's numbering, broken at gaps. Returns each residue's x.

    A series that is None is left out. `band` is the interval of the first.
    """
    x, after_gaps = _x_positions(resnum, linked), np.flatnonzero(~linked) + 1

    def broken(values: Any) -> np.ndarray:
        return np.insert(np.asarray(values, float), after_gaps, np.nan)

    shown, lines = _given(series), []
    for name, values in shown.items():
        lines += ax.plot(broken(x), broken(values), label=name, color=COLOURS.get(name), lw=1.6)
    if band:
        low, high = map(broken, band)
        colour = lines[0].get_color()
        ax.fill_between(broken(x), low, high, color=colour, alpha=0.18, lw=0, label="90% interval")
    ticks = _tick_rows(resnum, x)
    ax.set_xticks(x[ticks], resnum[ticks])
    ax.set(xlim=(-1, x[-1] + 1), xlabel="Residue", ylabel="RMSF (Å)")

    # A tail's interval can be so tall as to flatten everything else.
    highest_line = max(np.nanmax(values) for values in shown.values())
    ceiling = 1.35 * highest_line + 0.5
    ax.set_ylim(min(0, 1.05 * ax.dataLim.y0), min(ax.get_ylim()[1], ceiling))
    return x


def legend(ax: Axes) -> None:
    """A legend above the axes, where it hides nothing."""
    handles, labels = ax.get_legend_handles_labels()
    columns = min(len(labels), _MOST_LEGEND_COLUMNS)
    ax.figure.legend(handles, labels, loc="outside upper center", ncols=columns)


def _secondary_track(ax: Axes, x: np.ndarray, secondary: np.ndarray) -> None:
    """Mark helices and strands in a thin track below zero."""
    top = ax.get_ylim()[1]
    bottom, height = -0.07 * top, 0.045 * top
    for name, (letters, colour) in _ELEMENTS.items():
        boxes = [(middle - 0.5, 1) for middle in x[np.isin(secondary, list(letters))]]
        if boxes:
            ax.broken_barh(boxes, (bottom, height), color=colour, lw=0.3, label=name)
    ax.set_ylim(-0.09 * top, top)


def _residue_tips(
    chain: Chain,
    series: Mapping[str, np.ndarray],
    band: tuple[Any, Any] | None,
    secondary: np.ndarray | None,
) -> list[str]:
    ends = None if band is None else np.asarray(band, float)
    tips = []
    for row in range(len(chain)):
        lines = [f"{chain.resname[row]} {chain.name(row)}"]
        for name, values in series.items():
            if np.isfinite(values[row]):
                lines.append(f"{name}: {values[row]:.3g}")
        if ends is not None:
            lines.append(f"interval: {ends[0, row]:.2f} to {ends[1, row]:.2f}")
        if secondary is not None:
            lines += [name for name, (of, _) in _ELEMENTS.items() if secondary[row] in list(of)]
        tips.append("\n".join(lines))
    return tips


def profile(
    chain: Chain,
    series: Mapping[str, Any],
    band: tuple[Any, Any] | None = None,
    secondary: np.ndarray | None = None,
    ylabel: str = "RMSF (Å)",
    ax: Axes | None = None,
) -> Plot:
    """Per-residue values with hover details; optionally an interval and secondary structure.

    Without `ax` it makes a figure of its own, with a legend.
    """
    axes = figure()[1] if ax is None else ax
    x = residue_lines(axes, chain.resnum, chain.linked, series, band)
    axes.set_ylabel(ylabel)
    if secondary is not None and (secondary != "").any():
        _secondary_track(axes, x, secondary)
    hover(axes, x, None, _residue_tips(chain, _given(series), band, secondary))
    if ax is None:
        legend(axes)
    assert isinstance(axes.figure, Plot)
    return axes.figure


def residue_map(
    ax: Axes, chain: Chain, matrix: np.ndarray, label: str = "Correlation", limit: float = 1.0
) -> None:
    """A residue-by-residue matrix, red above zero and blue below."""
    image = ax.imshow(
        matrix, cmap="RdBu_r", vmin=-limit, vmax=limit, origin="lower", interpolation="antialiased"
    )
    rows = np.linspace(0, len(chain) - 1, 5).round().astype(int)
    several_chains = len(set(chain.part)) > 1
    names = [chain.name(row) if several_chains else f"{chain.resnum[row]}" for row in rows]
    ax.set_xticks(rows, names)
    ax.set_yticks(rows, names)
    ax.set(xlabel="Residue", ylabel="Residue")
    if label:
        ax.figure.colorbar(image, ax=ax, label=label, shrink=0.8)


def png(plot: Plot) -> bytes:
    """A figure as PNG."""
    buffer = io.BytesIO()
    plot.savefig(buffer, format="png", metadata={"Software": None})
    return buffer.getvalue()
