"""Root mean square fluctuation by the paper's two definitions."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flexlib.io.errors import FlexlibError
from flexlib.io.files import PathLike
from flexlib.structures.chain import Chain
from flexlib.structures.geometry import norm, superpose
from flexlib.trajectories.fits import FEWEST_FITTED, Fit
from flexlib.trajectories.references import matched_reference
from flexlib.trajectories.runs import Run
from flexlib.trajectories.spool import Spool, spooled
from flexlib.trajectories.superposition import superposed_moves

_SETTLED = 1e-3  # Å by which the mean structure may move in the last round
_LONG_RUN = 2000  # frames, from which a round is worth saving, and worth two threads
_MOST_ROUNDS = 100


@dataclass(frozen=True, eq=False)
class Moves:
    """Sums over frames of each residue's displacement from a target, after superposition."""

    count: int
    total: np.ndarray  # of the displacements, (n, 3)
    squares: np.ndarray  # of their squared lengths, (n,)

    def __add__(self, other: "Moves") -> "Moves":
        return Moves(
            self.count + other.count, self.total + other.total, self.squares + other.squares
        )

    @property
    def mean(self) -> np.ndarray:
        """The mean displacement from the target, (n, 3)."""
        return self.total / self.count

    @property
    def from_target(self) -> np.ndarray:
        """RMS distance from the target."""
        return np.sqrt(self.squares / self.count)

    @property
    def about_mean(self) -> np.ndarray:
        """RMS distance from the mean position."""
        return np.sqrt((self.squares / self.count - norm(self.mean) ** 2).clip(0))


class Settled(NamedTuple):
    """The outcome of fitting frames to their own mean."""

    mean: np.ndarray  # the mean structure, (n, 3)
    rmsf: np.ndarray  # Eq. 1
    from_start: np.ndarray  # Eq. 2 from the structure that the search began at
    stretches: list[Moves]  # the last round, for each stretch of frames


def sum_moves(blocks: Iterable[np.ndarray], target: np.ndarray, fit: Fit) -> Moves:
    """Superpose each body of all the frames on `target` (n, 3), which may hold NaN, and sum."""
    known = ~np.isnan(target[:, 0])
    bodies = [rows[known[rows]] for rows in fit.bodies()]
    bodies = [rows for rows in bodies if fit.fitted[rows].sum() >= FEWEST_FITTED]
    count, total, squares = 0, np.full(target.shape, np.nan), np.full(len(target), np.nan)
    for rows in bodies:
        total[rows], squares[rows] = 0, 0
    for frames in blocks:
        count += len(frames)
        for rows in bodies:
            own = frames if len(rows) == len(target) else frames[:, rows]
            moves = superposed_moves(own, target[rows], fit.fitted[rows])
            total[rows] += moves.sum(axis=0)
            squares[rows] += np.einsum("fnx,fnx->n", moves, moves)
    return Moves(count, total, squares)


def settle_mean(fit_all: Callable[[np.ndarray], list[Moves]], start: np.ndarray) -> Settled:
    """Fit to `start`, average, and refit to the average until it stays where it is.

    ``fit_all(target)`` gives the moves of all the frames, in one stretch or several.
    """
    mean = start
    shifts: list[float] = []
    for _ in range(_MOST_ROUNDS):
        stretches = fit_all(mean)
        moves = sum(stretches[1:], stretches[0])
        if not shifts:
            from_start = moves.from_target
        mean = mean + moves.mean
        shifts.append(np.nan_to_num(norm(moves.mean)).max())
        if _has_settled(shifts, moves.count):
            break
    return Settled(mean, moves.about_mean, from_start, stretches)


def _has_settled(shifts: list[float], frames: int) -> bool:
    """Whether the mean has stopped moving. A long run is spared the round that only confirms it."""
    if frames < _LONG_RUN or len(shifts) < 2:
        return shifts[-1] < _SETTLED
    next_shift = shifts[-1] * shifts[-1] / shifts[-2]  # they shrink by a steady factor
    return shifts[-1] < _SETTLED or next_shift < _SETTLED / 10


def rmsf_from_reference(frames: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Eq. 2: RMS distance in Å from `reference` (n, 3), after fitting each frame onto it."""
    return sum_moves([frames], reference, Fit.whole(len(reference))).from_target


def rmsf_about_mean(frames: np.ndarray) -> np.ndarray:
    """Eq. 1: RMS distance in Å from the mean structure, for frames (f, n, 3) in memory.

    The mean depends on the fit and the fit on the mean, so both are repeated until they settle.

    >>> still = np.random.default_rng(0).normal(size=(1, 5, 3)).repeat(4, axis=0)
    >>> rmsf_about_mean(still).round(6)
    array([0., 0., 0., 0., 0.])
    """
    return _settle_in_memory(frames).rmsf


def _settle_in_memory(frames: np.ndarray) -> Settled:
    fit = Fit.whole(frames.shape[1])
    return settle_mean(lambda target: [sum_moves([frames], target, fit)], frames[0].astype(float))


def superposed_frames(run: Run) -> np.ndarray:
    """All the frames of a run that fits in memory, fitted onto their mean, shape (f, n, 3)."""
    frames = np.concatenate(list(run.chunks()))
    check_frame_count(run, len(frames))
    return superpose(frames, _settle_in_memory(frames).mean)


def check_frame_count(run: Run, count: int) -> None:
    """Refuse fewer than two frames."""
    if count > 1:
        return
    if run.total == 1:
        problem = "only one frame; fluctuations need a trajectory or several models"
    else:
        among = "" if run.total is None else f" of the {run.total:,}"
        left = "only one frame" if count else "no frame"
        problem = f"--start, --stop and --step leave {left}{among}; fluctuations need two or more"
    raise FlexlibError(f"{run.source}: {problem}")


def settle_spool(spool: Spool, start: np.ndarray, fit: Fit) -> Settled:
    """Eq. 1 for stored frames. The stretches of the result are the two halves of the run."""
    middle = spool.count // 2
    halves = (0, middle), (middle, spool.count)

    def fit_halves(target: np.ndarray) -> list[Moves]:
        first, second = (spool.replay(*half) for half in halves)
        if spool.count < _LONG_RUN:
            return [sum_moves(first, target, fit), sum_moves(second, target, fit)]
        with ThreadPoolExecutor(1) as thread:
            pending = thread.submit(sum_moves, second, target, fit)
            return [sum_moves(first, target, fit), pending.result()]

    return settle_mean(fit_halves, start)


def run_rmsf(
    run: Run, definition: int = 1, reference: Chain | None = None, fit: Fit | None = None
) -> np.ndarray:
    """Eq. 1 or Eq. 2 for each residue of a run, by default fitted on them all.

    It is NaN for residues in no body of `fit`, and by Eq. 2 for those that the reference lacks.
    """
    fit = fit or Fit.whole(len(run.chain))
    needed, values = fit.needed, np.full(len(run.chain), np.nan)
    if definition == 1:
        with spooled(run.blocks(fit), needed.sum()) as spool:
            check_frame_count(run, spool.count)
            values[needed] = settle_spool(spool, run.chain.ca[needed], fit[needed]).rmsf
    else:
        target = run.chain.ca if reference is None else matched_reference(run, reference)
        moves = sum_moves(run.blocks(fit), target[needed], fit[needed])
        check_frame_count(run, moves.count)
        values[needed] = moves.from_target
    return values


def average_replicas(profiles: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each residue's RMSF over replicas, and its sample standard deviation.

    The deviation of a single replica is NaN.

    >>> average_replicas([np.array([1.0, 2.0]), np.array([3.0, 2.0])])
    (array([2., 2.]), array([1.41421356, 0.        ]))
    """
    values = np.array(list(profiles), float)
    mean = values.mean(axis=0)
    if len(values) == 1:
        return mean, np.full_like(mean, np.nan)
    return mean, values.std(axis=0, ddof=1)


def as_paths(paths: PathLike | Sequence[PathLike] | None) -> list[PathLike]:
    """One path, several or none, as a list."""
    return [] if not paths else [paths] if isinstance(paths, str | os.PathLike) else list(paths)
