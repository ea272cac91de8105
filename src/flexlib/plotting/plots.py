"""Figures: one seaborn theme, one colour per method, and hover details that need no script."""

import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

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
_LONGEST_GAP = 25  # residues drawn for a gap, however many the numbering skips

sns.set_theme(
    style="ticks",
    palette=[
        NEUTRAL,
        "#CC6677",
        "#44AA99",
        "#DDCC77",
        "#AA4499",
        "#88CCEE",
        "#332288",
        "#117733",
        "#999999",
    ],
    rc={"axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}
    | {"text.parse_math": False, "axes.titlelocation": "left", "legend.fontsize": 10},
)


class Plot(Figure):
    """A figure that remembers what to say when the pointer is over its marks."""

    def __init__(self, **options: Any) -> None:
        super().__init__(layout="constrained", dpi=150, **options)
        self.tips: list[tuple[Axes, np.ndarray, np.ndarray | None, list[str]]] = []


def figure(
    rows: int = 1, columns: int = 1, height: float = 3.2, **options: Any
) -> tuple[Plot, Any]:
    """A page-wide figure and its axes."""
    plot = Plot(figsize=(7.6, height))
    return plot, plot.subplots(rows, columns, **options)


def hover(ax: Axes, x: Any, y: Any, tips: Iterable[object]) -> None:
    """Attach a tip to each point; with `y` None, to the whole height at each x."""
    assert isinstance(ax.figure, Plot)
    heights = None if y is None else np.asarray(y, float)
    ax.figure.tips.append((ax, np.asarray(x, float), heights, [str(tip) for tip in tips]))


def dots(
    ax: Axes, x: Any, y: Any, names: Iterable[object], diagonal: bool = False, color: str = NEUTRAL
) -> None:
    """A scatter whose points say who they are."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    few = len(x) < 40
    ax.scatter(x, y, s=36 if few else 13, alpha=0.9 if few else 0.55, linewidths=0, color=color)
    hover(ax, x, y, (f"{name}: {a:.3g}, {b:.3g}" for name, a, b in zip(names, x, y, strict=True)))
    if diagonal and np.isfinite(x).any():
        ax.axline((np.nanmean(x),) * 2, slope=1, color="0.6", lw=1, zorder=0)


def swarm(ax: Axes, scores: pd.DataFrame, by: str, value: str = "r") -> None:
    """A row of jittered proteins for each group, with a bar at its mean."""
    groups = list(scores.dropna(subset=value).groupby(by, sort=False, observed=True))
    for row, (name, group) in enumerate(groups):
        y = row + np.random.default_rng(0).uniform(-0.3, 0.3, len(group))
        ax.scatter(
            group[value], y, s=11, alpha=0.6, linewidths=0, color=COLOURS.get(str(name), NEUTRAL)
        )
        ax.vlines(group[value].mean(), row - 0.4, row + 0.4, color="black", lw=2)
        hover(
            ax,
            group[value],
            y,
            (f"{i}: {v:.2f}" for i, v in zip(group["id"], group[value], strict=True)),
        )
    ax.set_yticks(range(len(groups)), [str(name) for name, _ in groups])
    ax.set_ylim(len(groups) - 0.4, -0.6)


def forest(
    ax: Axes,
    names: Sequence[object],
    summary: pd.DataFrame,
    value: str = "r",
    paper: Any = None,
    colour: str = NEUTRAL,
) -> None:
    """Means with their 95% intervals, a row each, and the paper's figures as crosses."""
    rows = np.arange(len(names))
    ax.hlines(rows, summary[f"{value}_low"], summary[f"{value}_high"], color=colour)
    ax.plot(summary[value], rows, "o", color=colour, ms=5, label="Here, with 95% interval")
    if paper is not None:
        ax.plot(paper, rows, "x", color=COLOURS["paper"], label="Paper")
    ax.set_yticks(rows, [str(name) for name in names])
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.grid(axis="y", color="0.93")


def _positions(resnum: np.ndarray, linked: np.ndarray) -> np.ndarray:
    steps = np.where(linked, 1, np.diff(resnum).clip(3, _LONGEST_GAP))
    return np.r_[0, np.cumsum(steps)]


def trace(
    ax: Axes,
    resnum: np.ndarray,
    linked: np.ndarray,
    series: Mapping[str, Any],
    band: tuple[Any, Any] | None = None,
) -> np.ndarray:
    """Lines along a chain in the author's numbering, broken at gaps. Returns each residue's x."""
    x, gaps = _positions(resnum, linked), np.flatnonzero(~linked) + 1

    def broken(values: Any) -> np.ndarray:
        return np.insert(np.asarray(values, float), gaps, np.nan)

    shown = {name: values for name, values in series.items() if values is not None}
    for name, values in shown.items():
        ax.plot(broken(x), broken(values), label=name, color=COLOURS.get(name), lw=1.6)
    if band:
        colour = ax.lines[-len(shown)].get_color()
        ax.fill_between(
            broken(x),
            broken(band[0]),
            broken(band[1]),
            color=colour,
            alpha=0.18,
            lw=0,
            label="90% interval",
        )
    step = max(1, int(np.diff(MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(0, x[-1]))[0]))
    ticks: list[int] = []
    for row in np.flatnonzero(resnum % step == 0).tolist():
        ticks += [row] if not ticks or x[row] - x[ticks[-1]] > step / 2 else []
    ax.set_xticks(x[ticks], resnum[ticks])
    ax.set(xlim=(-1, x[-1] + 1), xlabel="Residue", ylabel="RMSF (Å)")
    # A tail's interval can be so tall as to flatten everything else.
    peak = max(np.nanmax(np.asarray(values, float)) for values in shown.values())
    ax.set_ylim(min(0, ax.dataLim.y0 * 1.05), min(ax.get_ylim()[1], 1.35 * peak + 0.5))
    return x


def legend(ax: Axes) -> None:
    """A legend above the axes, where it hides nothing."""
    handles, labels = ax.get_legend_handles_labels()
    ax.figure.legend(handles, labels, loc="outside upper center", ncols=min(len(labels), 5))


def profile(
    chain: Chain,
    series: Mapping[str, Any],
    band: tuple[Any, Any] | None = None,
    secondary: np.ndarray | None = None,
    ylabel: str = "RMSF (Å)",
    ax: Axes | None = None,
) -> Plot:
    """Per-residue values with hover details; optionally an interval and secondary structure."""
    alone, ax = ax is None, ax or figure()[1]
    x = trace(ax, chain.resnum, chain.linked, series, band)
    ax.set_ylabel(ylabel)
    shown = {name: np.asarray(values) for name, values in series.items() if values is not None}
    tips = [[f"{chain.resname[row]} {chain.name(row)}"] for row in range(len(chain))]
    for row, tip in enumerate(tips):
        tip += [f"{name}: {v[row]:.3g}" for name, v in shown.items() if np.isfinite(v[row])]
    if band:
        for tip, low, high in zip(tips, *band, strict=True):
            tip.append(f"interval: {low:.2f} to {high:.2f}")
    if secondary is not None and (secondary != "").any():
        top = ax.get_ylim()[1]
        for name, letters, shade in ("helix", "HGI", "#AA4499"), ("strand", "E", "#DDCC77"):
            rows = np.flatnonzero(np.isin(secondary, list(letters)))
            if len(rows):
                boxes = [(left - 0.5, 1) for left in x[rows]]
                ax.broken_barh(boxes, (-0.07 * top, 0.045 * top), color=shade, lw=0.3, label=name)
            for row in rows.tolist():
                tips[row].append(name)
        ax.set_ylim(-0.09 * top, top)
    hover(ax, x, None, map("\n".join, tips))
    if alone:
        legend(ax)
    assert isinstance(ax.figure, Plot)
    return ax.figure


def residue_map(
    ax: Axes, chain: Chain, matrix: np.ndarray, label: str = "Correlation", limit: float = 1.0
) -> None:
    """A residue-by-residue matrix, red above zero and blue below."""
    image = ax.imshow(
        matrix, cmap="RdBu_r", vmin=-limit, vmax=limit, origin="lower", interpolation="antialiased"
    )
    rows = np.linspace(0, len(chain) - 1, 5).round().astype(int)
    several = len(set(chain.part)) > 1
    names = [chain.name(row) if several else f"{chain.resnum[row]}" for row in rows]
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
