"""GROMACS's XTC. Decompressing it is most of the work, so long files go to worker processes."""

import struct
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from flexlib.io.errors import FlexlibError, wrap_errors
from flexlib.structures.checks import ANGSTROM_PER_NM
from flexlib.trajectories import workers
from flexlib.trajectories.formats.base import Block, SeekableFrames, as_slice

MAGIC = 1995
# A frame's magic number and atoms; its atoms again; its starting precision and its bytes of data.
_HEADER = struct.Struct(">2i44xi28x2i")
_BOX_ENDS = 56  # bytes into a frame
_MOST_UNCOMPRESSED = 9  # atoms
_PRECISIONS = range(9, 73)
_MOST_BYTES_PER_ATOM = 14  # what the decoder's buffer holds
_SECONDS_PER_ATOM = 25e-9  # roughly, to decode
_BATCH_ATOMS = 20_000  # decoded at once, to stay in the processor's cache
_FEWEST_TASKS = 8  # so that the workers finish together
_SMALLEST_TASK = 200_000  # atoms


class XtcFrames(SeekableFrames):
    """An XTC file. Nothing is written beside it."""

    def __init__(self, path: Path, jobs: int) -> None:
        self.name, self._path, self._jobs = str(path), str(path.absolute()), jobs
        with wrap_errors(path, "truncated or cannot be read", OSError, struct.error):
            self.size, self._offsets, self.truncated = _find_frames(path)
        self.count = len(self._offsets)

    def read(self, numbers: range, atoms: np.ndarray) -> Block:
        """The given frames, which exist."""
        with wrap_errors(self.name, "damaged", RuntimeError, OSError):
            return Block(numbers, *decode(*self._task(numbers, atoms)))

    def _task(self, numbers: range, atoms: np.ndarray) -> tuple[Any, ...]:
        offsets = self._offsets[as_slice(numbers)]
        return self._path, self.size, offsets, numbers.step == 1, atoms

    def blocks(self, wanted: range, atoms: np.ndarray) -> Iterator[Block]:
        """Those of the `wanted` frames that exist, a bounded number at a time."""
        batches = self.batches(wanted, len(atoms))
        count = sum(map(len, batches))
        length = max(count // _FEWEST_TASKS, _SMALLEST_TASK // self.size) + 1
        if batches and length < len(batches[0]):
            numbers = wanted[:count]
            batches = [numbers[first : first + length] for first in range(0, count, length)]

        tasks = (self._task(numbers, atoms) for numbers in batches)
        seconds = count * self.size * _SECONDS_PER_ATOM
        with wrap_errors(self.name, "damaged", RuntimeError, OSError):
            results = workers.map_in_order(decode, tasks, seconds, self._jobs, preload="mdtraj")
            for numbers, result in zip(batches, results, strict=True):
                yield Block(numbers, *result)


def _find_frames(path: Path) -> tuple[int, np.ndarray, bool]:
    """The atoms in a frame, the byte at which each whole frame starts, and whether more follows.

    The decoder trusts each header, and would crash on a bad one, so they are checked here.
    """
    offsets, offset, end = array("q"), 0, path.stat().st_size
    with path.open("rb", buffering=0) as file:
        size = struct.unpack(">2i", file.read(8))[1]
        if size < 1:
            raise FlexlibError(f"{path}: damaged: it says that it has {size} atoms")
        while offset < end:
            file.seek(offset)
            header = file.read(_HEADER.size).ljust(_HEADER.size, b"\0")
            magic, atoms, atoms_again, precision, length = _HEADER.unpack(header)
            if magic != MAGIC or atoms != atoms_again:
                break
            if atoms != size:
                counts = f"{size:,} at first and {atoms:,} in frame {len(offsets):,}"
                raise FlexlibError(f"{path}: atom counts differ: {counts}")
            if size <= _MOST_UNCOMPRESSED:
                following = offset + _BOX_ENDS + 12 * size
            elif precision in _PRECISIONS and 0 < length <= _MOST_BYTES_PER_ATOM * size:
                following = offset + _HEADER.size + length + -length % 4
            else:
                break
            if following > end:
                break
            offsets.append(offset)
            offset = following
    return size, np.array(offsets), offset < end


def decode(
    path: str, size: int, offsets: np.ndarray, adjacent: bool, atoms: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The chosen atoms and the boxes of the frames that start at `offsets`."""
    xyz = np.empty((len(offsets), len(atoms), 3), np.float32)
    boxes = np.zeros((len(offsets), 3, 3), np.float32)
    if path.isascii():
        from mdtraj.formats import XTCTrajectoryFile

        batch = 1 + _BATCH_ATOMS // size if adjacent else 1
        with XTCTrajectoryFile(path) as file:
            file.offsets = offsets
            for first in range(0, len(offsets), batch):
                rows = slice(first, first + batch)
                file.seek(first)
                positions, _, _, box = file.read(len(offsets[rows]))
                if len(positions) < len(offsets[rows]):
                    raise OSError("it ends too soon")
                xyz[rows] = positions.take(atoms, axis=1)
                boxes[rows] = 0 if box is None else box
    else:  # MDTraj cannot open such a name, and MDAnalysis is slower to load
        from flexlib.structures.reading.topology import reading

        with reading(path):
            from MDAnalysis.lib.formats.libmdaxdr import XTCFile

            with XTCFile(path) as file:
                for row, offset in enumerate(offsets.tolist()):
                    file._bytes_seek(offset)
                    frame = file.read()
                    xyz[row], boxes[row] = frame.x[atoms], frame.box
    return xyz * ANGSTROM_PER_NM, boxes * ANGSTROM_PER_NM
