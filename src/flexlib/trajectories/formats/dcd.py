"""The DCD files of CHARMM, NAMD, OpenMM and LAMMPS.

Frames are records of one size, so the chosen atoms are picked from the mapped file, and the solvent
is never read. The readers of MDAnalysis and MDTraj copy every atom, and alone take longer than all
of ``rmsf`` does this way.
"""

import struct
from pathlib import Path

import numpy as np

from flexlib.io.errors import wrap_errors
from flexlib.structures.periodic import box_vectors
from flexlib.trajectories.formats.base import Block, SeekableFrames, no_boxes, truncated

# Fortran writes a record's length, in four bytes, before it and after it.
_CONTROL_BYTES = 84
_FIXED_ATOMS, _HAS_CELL, _HAS_FOURTH_AXIS, _CHARMM_VERSION = 8, 10, 11, 19  # among the controls
_LENGTHS, _ANGLES = [0, 2, 5], [4, 3, 1]  # a cell is stored as a, gamma, b, beta, alpha, c
_SYMMETRIC_MATRIX = [[0, 1, 3], [1, 2, 4], [3, 4, 5]]


class UnusualLayoutError(Exception):
    """A DCD file whose frames are not all alike, as when some atoms are fixed."""


class DcdFrames(SeekableFrames):
    """A DCD file, in either byte order."""

    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path
        problem = "truncated or cannot be read"
        with wrap_errors(path, problem, OSError, ValueError, struct.error), path.open("rb") as file:
            order = "<" if file.read(4) == struct.pack("<i", _CONTROL_BYTES) else ">"
            *controls, title_bytes = struct.unpack(f"{order}4x20i4xi", file.read(92))
            file.seek(title_bytes + 4, 1)
            (self.size,) = struct.unpack(f"{order}4xi4x", file.read(12))
            self._start = file.tell()
            is_charmm = controls[_CHARMM_VERSION] != 0
            if controls[_FIXED_ATOMS] or (is_charmm and controls[_HAS_FOURTH_AXIS]):
                raise UnusualLayoutError
            if self.size < 1:
                raise ValueError(f"it says that it has {self.size} atoms")
            self._has_cell = is_charmm and controls[_HAS_CELL] != 0
            length, self._float = f"{order}i4", f"{order}f4"
            cell = [("before", length), ("cell", f"{order}f8", 6), ("after", length)]
            axis = [("before", length), ("values", self._float, (self.size,)), ("after", length)]
            self._record = np.dtype([*(cell if self._has_cell else []), ("axes", axis, 3)])
        self.count, spare = divmod(path.stat().st_size - self._start, self._record.itemsize)
        self.truncated = spare > 0

    def read(self, numbers: range, atoms: np.ndarray) -> Block:
        """The given frames, which exist."""
        offset = self._start + numbers[0] * self._record.itemsize
        with wrap_errors(self.name, "cannot be read", OSError, ValueError):
            mapped = np.memmap(self._path, self._record, "r", offset, numbers[-1] - numbers[0] + 1)
        records = np.asarray(mapped)[:: numbers.step]
        damaged = (records["axes"]["before"][:, 0] != 4 * self.size).nonzero()[0]
        if len(damaged):
            raise truncated(self.name, numbers[damaged[0]])
        # As plain rows of numbers, which NumPy indexes several times faster than nested fields.
        words = np.asarray(mapped).view(self._float).reshape(len(mapped), -1)[:: numbers.step]
        axis_words = self.size + 2
        x_starts = words.shape[1] - 3 * axis_words + 1
        xyz = words[:, x_starts + atoms[:, None] + axis_words * np.arange(3)]
        boxes = _boxes(records["cell"]) if self._has_cell else no_boxes(len(numbers))
        return Block(numbers, xyz, boxes)


def _boxes(cells: np.ndarray) -> np.ndarray:
    """Programs store a cell's angles, or their cosines, or else its vectors."""
    lengths, angles = cells[:, _LENGTHS], cells[:, _ANGLES]
    if (np.abs(angles) <= 1).all():
        angles = np.degrees(np.arccos(angles))
    elif (angles <= 0).any() or (angles >= 180).any():
        return cells[:, _SYMMETRIC_MATRIX].astype(float)
    return box_vectors(np.hstack([lengths, angles]))
