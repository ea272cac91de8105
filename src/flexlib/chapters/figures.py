"""Figures of per-residue corpus values, which are published as pictures and never as numbers."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from flexlib.chapters.results import Results
from flexlib.plotting import plots

_LOG_TICKS = (0.3, 0.5, 1, 2, 5, 10)  # Å


def _linked(resnum: np.ndarray) -> np.ndarray:
    """Whether each residue is followed by the next, as far as their numbers tell."""
    return np.diff(resnum) <= 1


def _profiles(table: pd.DataFrame) -> plots.Plot:
    """A panel for each `title`, with a line for each column that is named after a method.

    The columns `low` and `high` give flexlib's interval, and `shade` the residues to mark.
    """
    panels = list(table.groupby("title", sort=False))
    plot, axes = plots.figure(len(panels), height=0.6 + 1.8 * len(panels), squeeze=False)
    for ax, (title, rows) in zip(axes[:, 0], panels, strict=True):
        resnum = rows["resnum"].to_numpy()
        methods = [column for column in rows if column in plots.COLOURS]
        methods.sort(key=lambda method: method != "flexlib")  # the band takes the first colour
        band = (rows["low"], rows["high"]) if "low" in rows else None
        lines = {method: rows[method] for method in methods}
        x = plots.residue_lines(ax, resnum, _linked(resnum), lines, band)
        if "shade" in rows:
            top, label = ax.get_ylim()[1], "A peak in the paper"
            ax.fill_between(x, 0, top, where=rows["shade"], color="0.9", zorder=0, label=label)
        ax.set(title=title, xlabel="Residue" if ax is axes[-1, 0] else "")
    plots.legend(axes[0, 0])
    return plot


def _definitions(table: pd.DataFrame) -> plots.Plot:
    """Eq. 1 against Eq. 2, a dot for each residue of each run."""
    plot, ax = plots.figure(height=4.2)
    for run, rows in table.groupby("run", sort=False):
        ax.scatter(rows["eq2"], rows["eq1"], s=10, alpha=0.7, linewidths=0, label=run)
    ax.axline((1, 1), (2, 2), color="0.6", lw=1)
    ax.set(xscale="log", xlabel="Eq. 2: from the start (Å)")
    ax.set(yscale="log", ylabel="Eq. 1: about the mean (Å)")
    ax.set_xticks(_LOG_TICKS, map(str, _LOG_TICKS))
    ax.set_yticks(_LOG_TICKS, map(str, _LOG_TICKS))
    ax.minorticks_off()
    plot.legend(loc="outside right center", markerscale=2)
    return plot


def _force_fields(table: pd.DataFrame) -> plots.Plot:
    """The profiles of two runs of one protein."""
    plot, ax = plots.figure()
    if len(table):
        by_run = table.pivot(index="resnum", columns="run", values="eq1")
        resnum = by_run.index.to_numpy()
        plots.residue_lines(ax, resnum, _linked(resnum), {str(run): by_run[run] for run in by_run})
        plots.legend(ax)
    return plot


# A step's table `_name` is drawn as `name.png`.
FIGURES: dict[str, Callable[[pd.DataFrame], plots.Plot]] = {
    "profiles": _profiles,
    "definitions": _definitions,
    "fields": _force_fields,
}


def picture(results: Results, name: str) -> bytes:
    """A step's per-residue figure as PNG: the published one, or drawn from fresh results."""
    if results.folder:
        return (results.folder / f"{name}.png").read_bytes()
    return plots.png(FIGURES[name](results[f"_{name}"]))
