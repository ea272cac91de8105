"""``flexlib.rmsf``: from files or objects, and options, to a table and its notes."""

import operator
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from flexlib.io.errors import FlexlibError, log
from flexlib.io.files import PathLike
from flexlib.io.progress import progress
from flexlib.io.tables import to_dataframe
from flexlib.structures.chain import Profile
from flexlib.structures.output import check_output_name, write_profile
from flexlib.structures.reader import Readable, object_kind, source_name
from flexlib.trajectories.fits import Fit, choose_fit
from flexlib.trajectories.fluctuation import (
    Moves,
    average_replicas,
    check_frame_count,
    settle_spool,
    sum_moves,
)
from flexlib.trajectories.references import read_reference
from flexlib.trajectories.runs import Run, open_runs
from flexlib.trajectories.spool import spooled

if TYPE_CHECKING:
    import pandas as pd

_DECIMALS = 4
_FEWEST_IN_A_HALF = 5  # frames; the RMSF of fewer is mostly chance
_STILL = 1e-3  # Å; a profile that varies less has no shape to correlate
_QUIET_SECONDS = 1.0  # a shorter run shows no progress
_SECONDS_BETWEEN_COUNTS = 10.0


@dataclass(frozen=True)
class RmsfOptions:
    """Which residues and frames to measure, and how; see :func:`rmsf`."""

    chain: str | None = None
    select: str | None = None
    fit: str | None = None
    start: int | None = None
    stop: int | None = None
    step: int | None = None
    replicas: bool = False
    jobs: int = -1

    def __post_init__(self) -> None:
        for name in "chain", "select", "fit":
            if not isinstance(value := getattr(self, name), str | None):
                raise TypeError(f"{name} is text, not {type(value).__name__}")
        for name in "start", "stop", "step", "jobs":
            value = getattr(self, name)
            if not hasattr(value, "__index__") and (value is not None or name == "jobs"):
                raise TypeError(f"{name} is a whole number, not {type(value).__name__}")
        if not isinstance(self.replicas, bool | np.bool_):
            raise TypeError("replicas is True or False; the files themselves go in trajectories")
        if self.step is not None and operator.index(self.step) < 1:
            raise FlexlibError(f"--step is a number of frames, 1 or more, not {self.step}")


class _Measured(NamedTuple):
    """One run's values for the residues that are shown, and what to say of it."""

    about_mean: np.ndarray
    from_reference: np.ndarray
    notes: list[str]


def measure(
    topology: Readable,
    trajectories: Sequence[Readable],
    reference: Readable | None,
    options: RmsfOptions,
) -> Profile:
    """:func:`rmsf` with neither pandas nor an output."""
    apart = options.replicas and len(trajectories) > 1
    runs = open_runs(
        topology, [[t] for t in trajectories] if apart else [trajectories], options.jobs
    )
    runs = [run.sliced(options.start, options.stop, options.step) for run in runs]
    protein = runs[0].chain
    fit = choose_fit(protein, options.chain, options.select, options.fit, source_name(topology))
    target = None if reference is None else read_reference(runs[0], reference)
    results = [_measure_run(run, fit, target, named=apart) for run in runs]

    about_mean, about_mean_sd = average_replicas(result.about_mean for result in results)
    from_reference, from_reference_sd = average_replicas(
        result.from_reference for result in results
    )
    values = {"rmsf_mean": about_mean, "rmsf_ref": from_reference}
    notes = list(dict.fromkeys(note for run in runs for note in run.notes))
    notes += [note for result in results for note in result.notes]
    if options.replicas:
        values |= {"rmsf_mean_sd": about_mean_sd, "rmsf_ref_sd": from_reference_sd}
        if not apart:
            notes.append("one replica has no standard deviation; give a trajectory for each")

    shown = protein[fit.shown]
    if (unmatched := np.isnan(from_reference)).any():
        notes.append(f"rmsf_ref is empty for {shown.spans(unmatched)}: not in the reference")
    rounded = {name: column.round(_DECIMALS) for name, column in values.items()}
    return Profile(shown, shown.keys(runs[0].name) | rounded, notes)


def _measure_run(run: Run, fit: Fit, target: np.ndarray | None, named: bool) -> _Measured:
    needed, own = fit.needed, fit[fit.needed]
    with spooled(_with_progress(run.blocks(fit), run), needed.sum()) as spool:
        check_frame_count(run, spool.count)
        settled = settle_spool(spool, run.chain.ca[needed], own)
        from_reference = settled.from_start
        if target is not None:
            from_reference = sum_moves(
                spool.replay(0, spool.count), target[needed], own
            ).from_target

    among = "" if run.total in (None, spool.count) else f" of {run.total:,}"
    notes = [f"used {spool.count:,}{among} frames"]
    if spool.count >= 2 * _FEWEST_IN_A_HALF:
        notes += _convergence(*settled.stretches, shown=own.shown)
    if named:
        notes = [f"{run.source}: {note}" for note in notes]
    return _Measured(settled.rmsf[own.shown], from_reference[own.shown], notes)


def _convergence(*halves: Moves, shown: np.ndarray) -> list[str]:
    """How well Eq. 1 of the first half agrees with that of the second, each about its own mean."""
    first, second = (half.about_mean[shown] for half in halves)
    means = f"mean RMSF {first.mean():.2f} and {second.mean():.2f} Å"
    if min(first.std(), second.std()) < _STILL:
        return [f"convergence: the first half of the frames and the second have {means}"]
    r = np.corrcoef(first, second)[0, 1]
    return [
        f"convergence: the first half of the frames agrees with the second at r {r:.2f} ({means})"
    ]


def _with_progress(blocks: Iterable[np.ndarray], run: Run) -> Iterator[np.ndarray]:
    """Yield `blocks`, and say how far along they are once that has taken a while."""
    total, label = run.frames_used, f"reading {os.path.basename(run.source)}, frame"
    began = last_count = time.monotonic()
    done = shown = 0
    ticks: Any = progress(range(total or 0), label, total or 0)
    with closing(ticks):
        for block in blocks:
            yield block
            done, now = done + len(block), time.monotonic()
            if total is not None and now - began > _QUIET_SECONDS:
                deque(islice(ticks, done - shown), maxlen=0)  # advances the bar
                shown = done
            elif total is None and now - last_count > _SECONDS_BETWEEN_COUNTS:
                log.info("%s %d", label, done)
                last_count = now


def _as_list(trajectories: object) -> list[Any]:
    if trajectories is None:
        return []
    single = isinstance(trajectories, str | bytes | os.PathLike) or object_kind(trajectories)
    if single or not isinstance(trajectories, Iterable):
        return [] if isinstance(trajectories, str) and not trajectories else [trajectories]
    return list(trajectories)


def rmsf(
    topology: Readable,
    trajectories: Readable | Sequence[Readable] = (),
    reference: Readable | None = None,
    *,
    chain: str | None = None,
    select: str | None = None,
    fit: str | None = "all",
    start: int | None = None,
    stop: int | None = None,
    step: int | None = None,
    replicas: bool = False,
    jobs: int = -1,
    column: str = "rmsf_mean",
    output: PathLike | None = None,
) -> "pd.DataFrame":
    """C-alpha fluctuations of a trajectory or an ensemble, in Å.

    The protein is made whole across the periodic box and superposed. A frame that is broken beyond
    mending is refused. Frames are streamed, so a run may be larger than memory.

    Parameters
    ----------
    topology
        A structure or a simulation's topology. Or, alone, what holds its own frames: a PDB or mmCIF
        file with several models, a PDB id, a PCZ file, an MDAnalysis Universe or AtomGroup, an
        MDTraj Trajectory or a gemmi Structure. An object is left as it was.
    trajectories
        One or more, which are pooled as the parts of one run, in order.
    reference
        The structure for Eq. 2, matched by sequence. By default, the topology's own coordinates.
    chain
        Chain ids, such as ``"A"`` or ``"A,B"``: only these get rows, and are fitted.
    select
        Measure as though there were only these residues, such as ``"A:10-200,B"``.
    fit
        What to superpose on: ``"all"`` residues, each ``"chain"`` on itself, or a selection.
    start, stop, step
        The frames to use, as in a slice: counted from 0, and ending before `stop`.
    replicas
        Measure each trajectory on its own, and give the mean and the standard deviation.
    jobs
        Processes that decompress a long XTC file; -1 for one per core. The result is the same.
    column
        The value that goes in the B column, if `output` is a structure.
    output
        Also write the result: a table, or a PDB or mmCIF file.

    Returns
    -------
    pandas.DataFrame
        The five key columns, ``rmsf_mean`` (Eq. 1) and ``rmsf_ref`` (Eq. 2). With `replicas`, also
        ``rmsf_mean_sd`` and ``rmsf_ref_sd``. ``attrs["notes"]`` gives the count of frames, and how
        well the first half of the run agrees with the second.

    Examples
    --------
    >>> from flexlib import example
    >>> table = rmsf(example("md.pdb"), example("md.xtc"), start=20, fit="A:1-70")
    >>> table.nlargest(1, "rmsf_mean").resnum.item()
    76
    """
    options = RmsfOptions(chain, select, fit, start, stop, step, replicas, jobs)
    parts = _as_list(trajectories)
    check_rmsf_output(output, column, options, [topology, reference, *parts])
    profile = measure(topology, parts, reference, options)
    written = [] if output is None else write_profile(profile, output, column)
    return to_dataframe(profile.table, source_name(topology), profile.notes + written)


def check_rmsf_output(
    output: PathLike | None, column: str, options: RmsfOptions, inputs: Sequence[Any]
) -> None:
    """Refuse, before a long run is read, an output that could not be written after it."""
    columns = ["rmsf_mean", "rmsf_ref"]
    if options.replicas:
        columns += ["rmsf_mean_sd", "rmsf_ref_sd"]
    if column not in columns:
        raise FlexlibError(f"--column is one of {', '.join(columns)}, not {column!r:.40}")
    universes = [item.universe for item in inputs if object_kind(item) == "MDAnalysis"]
    check_output_name(output, [*inputs, *(universe.filename for universe in universes)])
