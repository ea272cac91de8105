"""Figures of per-residue corpus values, which are published as pictures and never as numbers."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from flexlib.chapters.results import SLOW_STEPS, STEPS, Results, compute, publish
from flexlib.io.errors import FlexlibError, log
from flexlib.io.files import PathLike, atomic_write
from flexlib.io.progress import progress
from flexlib.plotting import plots


def _profiles(table: pd.DataFrame) -> plots.Plot:
    groups = list(table.groupby("title", sort=False))
    plot, axes = plots.figure(len(groups), height=0.6 + 1.8 * len(groups), squeeze=False)
    for ax, (title, rows) in zip(axes[:, 0], groups, strict=True):
        resnum = rows["resnum"].to_numpy()
        first = sorted((c for c in rows if c in plots.COLOURS), key=lambda c: c != "flexlib")
        band = (rows["low"], rows["high"]) if "low" in rows else None
        x = plots.trace(ax, resnum, np.diff(resnum) <= 1, {c: rows[c] for c in first}, band)
        if "shade" in rows:
            ax.fill_between(
                x,
                0,
                ax.get_ylim()[1],
                where=rows["shade"],
                color="0.9",
                zorder=0,
                label="A peak in the paper",
            )
        ax.set(title=title, xlabel="Residue" if ax is axes[-1, 0] else "")
    plots.legend(axes[0, 0])
    return plot


def _definitions(table: pd.DataFrame) -> plots.Plot:
    plot, ax = plots.figure(height=4.2)
    for run, rows in table.groupby("run", sort=False):
        ax.scatter(rows["eq2"], rows["eq1"], s=10, alpha=0.7, linewidths=0, label=run)
    ax.axline((1, 1), (2, 2), color="0.6", lw=1)
    ticks = [0.3, 0.5, 1, 2, 5, 10]
    ax.set(
        xscale="log",
        yscale="log",
        xlabel="Eq. 2: from the start (Å)",
        ylabel="Eq. 1: about the mean (Å)",
    )
    ax.set_xticks(ticks, map(str, ticks))
    ax.set_yticks(ticks, map(str, ticks))
    ax.minorticks_off()
    plot.legend(loc="outside right center", markerscale=2)
    return plot


def _fields(table: pd.DataFrame) -> plots.Plot:
    plot, ax = plots.figure()
    if len(table):
        wide = table.pivot(index="resnum", columns="run", values="eq1")
        resnum = wide.index.to_numpy()
        plots.trace(ax, resnum, np.diff(resnum) <= 1, {str(run): wide[run] for run in wide})
        plots.legend(ax)
    return plot


_DRAW: dict[str, Callable[[pd.DataFrame], plots.Plot]] = {
    "profiles": _profiles,
    "definitions": _definitions,
    "fields": _fields,
}


def picture(results: Results, name: str) -> bytes:
    """A step's per-residue figure: the published one, or drawn from fresh results."""
    if results.folder:
        return (results.folder / f"{name}.png").read_bytes()
    return plots.png(_DRAW[name](results[f"_{name}"]))


def publish_steps(steps: Sequence[str], corpus: PathLike, output: Path) -> None:
    """Run steps, and write their tables and figures into a folder each."""
    from flexlib.chapters.inputs import LackingError

    if unknown := set(steps) - {*STEPS, *SLOW_STEPS}:
        raise FlexlibError(f"no step {min(unknown)!r}; there are {', '.join(STEPS | SLOW_STEPS)}")
    for step in progress(steps, "Study", len(steps)):
        try:
            results = compute(step, corpus)
        except LackingError as lack:
            log.warning("%s: left as it is, since the corpus has no %s", step, lack)
            continue
        for name in (name for name in _DRAW if f"_{name}" in results.tables):
            with atomic_write(output / step / f"{name}.png") as draft:
                draft.write_bytes(picture(results, name))
        publish(results, output / step)
        log.info("%s: done", step)
