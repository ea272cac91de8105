"""One stream of whole C-alpha frames from any trajectory or ensemble."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from flexlib.io.errors import FlexlibError
from flexlib.structures.chain import Chain
from flexlib.structures.checks import check_unit
from flexlib.structures.geometry import norm
from flexlib.structures.periodic import is_periodic, make_whole
from flexlib.structures.reader import (
    Topology,
    object_kind,
    read_topology,
    source_name,
    structure_name,
)
from flexlib.trajectories.fits import Fit
from flexlib.trajectories.formats.base import Block, Frames
from flexlib.trajectories.formats.detection import open_frames
from flexlib.trajectories.formats.ensembles import ModelFrames
from flexlib.trajectories.segments import BONDED, BrokenFrameError, Pace
from flexlib.trajectories.unwrapping import BROKEN, COLLAPSED, Unwrapper

_ALL = range(sys.maxsize)
_FARTHEST = 1e6  # Å from the origin

_CURE = (
    "no lattice shift mends it. If the run was fitted while split by the box, give the frames from "
    "before the fit, or make them whole first (gmx trjconv -pbc nojump; cpptraj's autoimage)"
)


@dataclass(frozen=True, eq=False)
class Run:
    """A simulation or an ensemble.

    Attributes
    ----------
    chain
        The protein, whole, at the topology's own coordinates, or the first frame's if it has none.
    source
        The file to name in a message about the frames.
    frames
        The numbers of the frames to use, counted from 0 through all the parts.
    """

    name: str
    source: str
    chain: Chain
    first_box: np.ndarray
    _notes: tuple[str, ...]
    _atoms: np.ndarray
    _parts: tuple[Frames, ...]
    frames: range = _ALL

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know of the input. Some of it is found only as it is read."""
        return self._notes + tuple(note for part in self._parts for note in part.notes)

    @property
    def total(self) -> int | None:
        """How many frames the parts hold; None if some have not been counted."""
        counts = [part.count for part in self._parts if part.count is not None]
        return sum(counts) if len(counts) == len(self._parts) else None

    @property
    def frames_used(self) -> int | None:
        """How many of them are used, if that is known."""
        if self.total is None:
            return None
        return len(range(self.frames.start, min(self.frames.stop, self.total), self.frames.step))

    def sliced(self, start: int | None, stop: int | None, step: int | None) -> "Run":
        """The run with only the frames that a Python slice would take."""
        if min(start or 0, stop or 0) >= 0:
            return replace(self, frames=_ALL[start:stop:step])
        for part in self._parts:
            if part.count is None:  # counting from the end needs a pass to find it
                list(part.blocks(_ALL[-1:], self._atoms[:1]))
        start, counted_stop, step = slice(start, stop, step).indices(self.total or 0)
        return replace(self, frames=_ALL[start : None if stop is None else counted_stop : step])

    def chunks(self) -> Iterator[np.ndarray]:
        """C-alpha coordinates in Å, a bounded number of frames at a time, shape (f, n, 3)."""
        for block in self.blocks(Fit.whole(len(self.chain))):
            yield np.ascontiguousarray(block, float)

    def blocks(self, fit: Fit) -> Iterator[np.ndarray]:
        """The residues that `fit` needs, whole, in blocks (f, n, 3) of single precision."""
        read = self._rows_to_read(fit)
        chain, fit = self.chain[read], fit[read]
        ensemble = any(isinstance(part, ModelFrames) for part in self._parts)
        unwrap = Unwrapper(
            chain, fit.bodies(), Pace(self.frames.step, self.frames.start == 0, ensemble)
        )
        for name, block in self._raw_blocks(self._atoms[read]):
            frames = _by_axis(block.xyz)
            _check_coordinates(frames, block.numbers, name)
            try:
                unwrap(frames, block.boxes)
            except BrokenFrameError as error:
                place = _frame_name(name, block.numbers[error.frame])
                check_unit(frames[error.frame], place)  # other units or atoms also look broken
                other_cure = "; if the chains do move so, use --fit chain"
                cure = _CURE + other_cure if error.between_chains else _CURE
                raise FlexlibError(f"{place}: {error}, and {cure}") from None
            yield frames if fit.needed.all() else frames[:, fit.needed]

    def _rows_to_read(self, fit: Fit) -> np.ndarray:
        """Whole chains, for their bonds; for one body of several chains, all that may join them."""
        parts = np.unique(self.chain.part[fit.needed])
        if len(parts) > 1 and fit.body.max() == 0:
            return np.ones(len(self.chain), bool)
        return np.isin(self.chain.part, parts)

    def _raw_blocks(self, atoms: np.ndarray) -> Iterator[tuple[str, Block]]:
        start, stop, step = self.frames.start, self.frames.stop, self.frames.step
        for part in self._parts:
            if start >= stop:
                return
            for block in part.blocks(range(start, stop, step), atoms):
                yield part.name, block
            if part.count is None:  # it was left before its end, at `stop`
                return
            start, stop = start - part.count, stop - part.count
            if start < 0:
                start %= step


def _by_axis(xyz: np.ndarray) -> np.ndarray:
    """Frames (f, n, 3) whose x, y and z lie apart in memory, where NumPy is thrice as fast."""
    with np.errstate(all="ignore"):  # absurd numbers are refused next
        return np.ascontiguousarray(xyz.transpose(0, 2, 1), np.float32).transpose(0, 2, 1)


def _frame_name(source: str, number: int) -> str:
    return f"{source}: frame {number} (counting from 0)"


def _check_coordinates(frames: np.ndarray, numbers: range, source: str) -> None:
    if not -_FARTHEST < frames.min() <= frames.max() < _FARTHEST:
        row = (np.abs(frames) < _FARTHEST).all(axis=(1, 2)).argmin()
        raise FlexlibError(f"{_frame_name(source, numbers[row])} has NaN or absurd coordinates")


def open_run(topology: Any, trajectories: Sequence[Any] = (), jobs: int = -1) -> Run:
    """Open a topology with its trajectories, in turn, or a file or object with its own frames."""
    return open_runs(topology, [trajectories], jobs)[0]


def open_runs(topology: Any, runs: Sequence[Sequence[Any]], jobs: int = -1) -> list[Run]:
    """Several runs of one topology, each given as the list of its parts."""
    system = read_topology(topology)
    return [_open_run(topology, system, trajectories, jobs) for trajectories in runs]


def _open_run(topology: Any, system: Topology, trajectories: Sequence[Any], jobs: int) -> Run:
    source = source_name(topology)
    if not trajectories and np.isnan(system.chain.ca).any():
        raise FlexlibError(f"{source}: has no coordinates; give a trajectory too")
    parts = tuple(open_frames(part, system, jobs) for part in trajectories or [topology])
    for part in parts:
        if part.size not in (None, system.size):
            counts = f"{part.size:,} here and {system.size:,} in {Path(source).name}"
            raise FlexlibError(f"{part.name}: atom counts differ: {counts}")

    first = next((block for part in parts for block in part.blocks(range(1), system.indices)), None)
    if first is None:
        raise FlexlibError(f"{parts[-1].name}: has no frames with coordinates")
    _check_coordinates(first.xyz, first.numbers, parts[0].name)
    has_own_frames = object_kind(topology) in ("MDAnalysis", "mdtraj") and not trajectories
    start = _as_in_its_file(topology, system) if has_own_frames else system
    chain, notes = _starting_structure(system.chain, start, first)
    if not COLLAPSED < np.median(norm(np.diff(chain.ca, axis=0))) < BONDED:
        check_unit(chain.ca, parts[0].name if notes else source)
    notes = (*system.notes, *notes)
    return Run(
        structure_name(topology),
        parts[-1].name,
        chain,
        first.boxes[0],
        notes,
        system.indices,
        parts,
    )


def _as_in_its_file(trajectory: Any, system: Topology) -> Topology | None:
    """An object's topology at the coordinates of the file that it came from, if it names one.

    The object itself holds only frames, and whichever is current must not decide the result.
    """
    path = getattr(getattr(trajectory, "universe", None), "filename", None)
    if not isinstance(path, str | Path) or not Path(path).is_file():
        return None
    try:
        filed = read_topology(path)
    except FlexlibError:  # MDAnalysis was told the format, or knows one that flexlib does not
        return None
    _, ours, theirs = np.intersect1d(system.indices, filed.indices, return_indices=True)
    if filed.size != system.size or len(ours) < len(system.chain):
        return None
    atoms = filed.chain.atoms[theirs[ours.argsort()]]
    return replace(system, chain=replace(system.chain, atoms=atoms), box=filed.box)


def _starting_structure(
    protein: Chain, start: Topology | None, first: Block
) -> tuple[Chain, tuple[str, ...]]:
    """The coordinates of `start`, made whole; or, with a note, those of the first frame."""
    box, frame = first.boxes[0].astype(float), first.xyz[0].astype(float)
    reason = "has no coordinates"
    if start is not None and not np.isnan(start.chain.ca).any():
        chain = start.chain if is_periodic(start.box) else make_whole(start.chain, box)
        apart = norm(np.diff(chain.ca, axis=0)) > BROKEN
        bonded = (norm(np.diff(frame, axis=0)) < BONDED) & (np.diff(chain.resnum) == 1)
        if not (apart & bonded & (np.diff(chain.part) == 0)).any():
            return chain, ()
        reason = "is broken, and no box mends it"
    note = f"the topology {reason}, so the first frame stands in for it"
    return make_whole(protein.at(frame), box), (note,)
