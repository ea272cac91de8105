"""Root mean square fluctuation by the paper's two definitions."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from flexlib.io.errors import FlexlibError
from flexlib.io.files import PathLike
from flexlib.io.tables import to_dataframe
from flexlib.structures.bodies import check_unit
from flexlib.structures.chain import Chain, Profile
from flexlib.structures.geometry import superpose
from flexlib.structures.sequences import match_residues
from flexlib.trajectories.runs import Run, open_run

if TYPE_CHECKING:
    import pandas as pd

Chunks = Callable[[], Iterable[np.ndarray]]


def _fit(chunks: Iterable[np.ndarray], target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Superpose all frames on `target`: their mean, and their mean square distance from it."""
    total, squares, count = np.zeros_like(target), np.zeros(len(target)), 0
    for chunk in chunks:
        moves = superpose(chunk, target) - target
        total += moves.sum(axis=0)
        squares += np.einsum("fnx,fnx->nx", moves, moves).sum(axis=1)
        count += len(chunk)
    return target + total / count, squares / count


def rmsf_from_reference(frames: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Eq. 2: RMS distance in Å from `reference` (n, 3), after fitting each frame onto it."""
    return np.sqrt(_fit([frames], reference)[1])


def _settle_mean(chunks: Chunks) -> tuple[np.ndarray, np.ndarray]:
    """Eq. 1: RMS distance in Å from the mean structure, and that structure.

    The mean depends on the fit and the fit on the mean, so both are repeated until they settle.
    `chunks()` yields the frames, shape (f, n, 3), afresh for each round.

    >>> still = np.random.default_rng(0).normal(size=(1, 5, 3)).repeat(4, axis=0)
    >>> _settle_mean(lambda: [still])[0].round(6)
    array([0., 0., 0., 0., 0.])
    """
    mean = next(iter(chunks()))[0]
    for _ in range(100):
        target = mean
        mean, squares = _fit(chunks(), target)
        shift = ((mean - target) ** 2).sum(axis=1)
        if shift.max() < 1e-3**2:
            break
    return np.sqrt((squares - shift).clip(0)), mean


@contextmanager
def spooled(run: Run) -> Iterator[Chunks]:
    """Decode a run once, onto disk, so that it can be replayed quickly in constant memory."""
    with tempfile.TemporaryFile() as spool:
        sizes = []
        for chunk in run.chunks():
            spool.write(chunk.astype(np.float32).tobytes())
            sizes.append(len(chunk))
        if sum(sizes) < 2:
            raise FlexlibError(
                f"{run.source}: only one frame; fluctuations need a trajectory or several models"
            )

        def replay() -> Iterator[np.ndarray]:
            spool.seek(0)
            for size in sizes:
                block = np.frombuffer(spool.read(size * len(run.chain) * 12), np.float32)
                yield block.reshape(size, -1, 3).astype(float)

        yield replay


def rmsf_about_mean(frames: np.ndarray) -> np.ndarray:
    """Eq. 1 for frames in memory, shape (f, n, 3)."""
    return _settle_mean(lambda: [frames])[0]


def superposed_frames(run: Run) -> np.ndarray:
    """All the frames of a run that fits in memory, fitted onto their mean, shape (f, n, 3)."""
    with spooled(run) as chunks:
        return superpose(np.concatenate(list(chunks())), _settle_mean(chunks)[1])


def _from_reference(run: Run, chunks: Chunks, reference: Chain | None) -> np.ndarray:
    rows: np.ndarray | slice = slice(None)
    target = run.chain.ca
    if reference is not None:
        rows, theirs = match_residues(run.chain, reference)
        if len(theirs) < 3:
            raise FlexlibError(f"{run.source}: the reference's sequence does not match this one")
        target = reference.ca[theirs]
    from_reference = np.full(len(run.chain), np.nan)
    from_reference[rows] = np.sqrt(_fit((chunk[:, rows] for chunk in chunks()), target)[1])
    return from_reference


def run_rmsf(run: Run, definition: int = 1, reference: Chain | None = None) -> np.ndarray:
    """Eq. 1 or Eq. 2 for each residue. Eq. 2 is NaN for those that the reference lacks."""
    with spooled(run) as chunks:
        if definition == 1:
            return _settle_mean(chunks)[0]
        return _from_reference(run, chunks, reference)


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


def measure_files(
    topology: PathLike, trajectories: Sequence[PathLike], reference: PathLike | None
) -> Profile:
    """:func:`rmsf` with neither pandas nor logging."""
    run = open_run(topology, trajectories)
    other = None if reference is None else open_run(reference).chain
    if other is not None:
        check_unit(other.ca, reference)
    with spooled(run) as chunks:
        from_reference = _from_reference(run, chunks, other)
        from_mean = _settle_mean(chunks)[0]
    notes = list(run.notes)
    if (unmatched := np.isnan(from_reference)).any():
        notes.append(f"rmsf_ref is empty for {run.chain.spans(unmatched)}: not in the reference")
    values = {"rmsf_mean": from_mean.round(4), "rmsf_ref": from_reference.round(4)}
    return Profile(run.chain, run.chain.keys(run.name) | values, notes)


def rmsf(
    topology: PathLike,
    trajectories: PathLike | Sequence[PathLike] = (),
    reference: PathLike | None = None,
) -> "pd.DataFrame":
    """C-alpha fluctuations of a trajectory or an ensemble, in Å.

    The protein is made whole across the periodic box and superposed as one body. Frames are
    streamed, so a run may be larger than memory.

    Parameters
    ----------
    topology
        Any topology that MDAnalysis reads; or, alone, a multi-model PDB or mmCIF file, a PDB id
        or a PCZ file.
    trajectories
        One or more, which are pooled as parts of one run.
    reference
        The structure for Eq. 2, matched by sequence. By default, the topology's own coordinates.

    Returns
    -------
    pandas.DataFrame
        The five key columns, ``rmsf_mean`` (Eq. 1) and ``rmsf_ref`` (Eq. 2).

    Examples
    --------
    >>> from flexlib import example
    >>> table = rmsf(example("md.pdb"), example("md.xtc"))
    >>> table.nlargest(1, "rmsf_mean").resnum.item()
    76
    """
    result = measure_files(topology, as_paths(trajectories), reference)
    return to_dataframe(result.table, topology, result.notes)
