"""Frames by way of MDAnalysis and MDTraj: the formats that are left, and objects in memory."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from flexlib.io.errors import FlexlibError
from flexlib.io.files import suffix
from flexlib.structures.checks import ANGSTROM_PER_NM
from flexlib.structures.periodic import box_vectors
from flexlib.structures.reading.topology import reading
from flexlib.trajectories.formats.base import (
    BLOCK_ATOMS,
    Block,
    Frame,
    SeekableFrames,
    StreamedFrames,
    as_slice,
    no_boxes,
    truncated,
)

_FORMATS = {".lammpstrj": "LAMMPSDUMP"}  # usual suffixes that MDAnalysis does not know


def _quietly(frames: Iterator[Frame], source: str) -> Iterator[Frame]:
    """Hush MDAnalysis while it reads each frame, and at no other time."""
    while True:
        with reading(source):
            frame = next(frames, None)
        if frame is None:
            return
        yield frame


class TrrFrames(StreamedFrames):
    """A TRR file. MDAnalysis's usual reader would leave an index of frames beside it."""

    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path
        with reading(path), self._open() as file:
            self.size = file.n_atoms

    def _open(self) -> Any:
        from MDAnalysis.lib.formats.libmdaxdr import TRRFile

        return TRRFile(str(self._path))

    def stream(self, atoms: np.ndarray) -> Iterator[Frame]:
        """Every frame that has coordinates; others hold only velocities or forces."""
        return _quietly(self._frames(atoms), self.name)

    def _frames(self, atoms: np.ndarray) -> Iterator[Frame]:
        used, skipped, end = 0, 0, 0
        with self._open() as file:
            while end < self._path.stat().st_size:
                try:
                    frame = file.read()
                except (OSError, StopIteration) as cause:
                    raise truncated(self.name, used) from cause
                end = file._bytes_tell()
                if frame.hasx:
                    yield frame.x[atoms] * ANGSTROM_PER_NM, frame.box * ANGSTROM_PER_NM
                    used += 1
                else:
                    skipped += 1
        if skipped:
            self.notes = (f"{skipped:,} frames of {self._path.name} have no coordinates",)


class OtherFrames(StreamedFrames):
    """Any other file that MDAnalysis reads."""

    def __init__(self, path: Path, size: int, file_format: str | None = None) -> None:
        self.name, self._path, self.size = str(path), path, size
        self._format = file_format or _FORMATS.get(suffix(path))
        with reading(path), self._open() as reader:
            self.size = reader.n_atoms

    def _open(self) -> Any:
        from MDAnalysis.coordinates.core import get_reader_for

        try:
            reader = get_reader_for(self.name, format=self._format)
        except (ValueError, TypeError) as cause:
            problem = "cannot be read: it is in no known format of trajectory"
            raise FlexlibError(f"{self.name}: {problem}") from cause
        return reader(self.name, n_atoms=self.size)

    def stream(self, atoms: np.ndarray) -> Iterator[Frame]:
        """Every frame that has coordinates."""
        return _quietly(self._frames(atoms), self.name)

    def _frames(self, atoms: np.ndarray) -> Iterator[Frame]:
        with self._open() as reader:
            read = 0
            for step in reader:
                read += 1
                if step.has_positions:
                    yield step.positions[atoms], box_vectors(step.dimensions)
            if read < len(reader):
                raise truncated(self.name, read)


class UniverseFrames(StreamedFrames):
    """The trajectory of an MDAnalysis Universe, which is left at its frame and as it was."""

    def __init__(self, universe: Any, name: str) -> None:
        if not hasattr(universe, "trajectory"):
            raise FlexlibError(f"{name}: has no coordinates; give a trajectory too")
        self.name, self._trajectory, self.size = name, universe.trajectory, len(universe.atoms)

    def stream(self, atoms: np.ndarray) -> Iterator[Frame]:
        """Every frame that has coordinates."""
        numbers, length = range(len(self._trajectory)), 1 + BLOCK_ATOMS // len(atoms)
        first, size = 0, 1  # a caller that wants one frame should not wait for a whole block
        while batch := numbers[first : first + size]:
            with reading(self.name):
                frames = self._read(batch, atoms)
            yield from frames
            first, size = first + size, length

    def _read(self, numbers: range, atoms: np.ndarray) -> list[Frame]:
        current = self._trajectory.ts.copy()
        try:
            steps = (self._trajectory[number] for number in numbers)
            return [
                (step.positions[atoms], box_vectors(step.dimensions))
                for step in steps
                if step.has_positions
            ]
        finally:
            step = self._trajectory[current.frame]
            # The caller may have changed this frame since it was read from its file.
            step.dimensions = current.dimensions
            for name in "positions", "velocities", "forces":
                if getattr(current, f"has_{name}"):
                    setattr(step, name, getattr(current, name))


class MdtrajFrames(SeekableFrames):
    """An MDTraj Trajectory."""

    def __init__(self, trajectory: Any, name: str) -> None:
        self.name, self._xyz = name, trajectory.xyz
        self.size, self.count = trajectory.n_atoms, trajectory.n_frames
        self._lengths, self._angles = trajectory.unitcell_lengths, trajectory.unitcell_angles

    def read(self, numbers: range, atoms: np.ndarray) -> Block:
        """The given frames, which exist."""
        rows = as_slice(numbers)
        xyz = self._xyz[rows][:, atoms] * ANGSTROM_PER_NM
        if self._lengths is None or self._angles is None:
            return Block(numbers, xyz, no_boxes(len(numbers)))
        dimensions = np.hstack([self._lengths[rows] * ANGSTROM_PER_NM, self._angles[rows]])
        return Block(numbers, xyz, box_vectors(dimensions))
