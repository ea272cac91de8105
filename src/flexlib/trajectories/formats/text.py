"""Frames as fixed columns of text: GROMACS's GRO, and Amber's ASCII trajectories.

MDAnalysis reads only the first frame of a GRO file, and no Amber box that has angles.
"""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from flexlib.io.errors import FlexlibError, wrap_errors
from flexlib.io.files import open_binary
from flexlib.structures.periodic import box_vectors
from flexlib.structures.reading import gro
from flexlib.trajectories.formats.base import Frame, StreamedFrames, truncated

_LONGEST_LINE = 10_000
_AMBER_WIDTH, _AMBER_PER_LINE = 8, 10
_BLANK_LINES = 100  # so many may follow the last frame


def _lines(path: Path) -> Iterator[bytes]:
    with open_binary(path) as file:
        while line := file.readline(_LONGEST_LINE):
            if len(line) == _LONGEST_LINE:
                raise FlexlibError(f"{path}: cannot be read: it is not text in lines")
            yield line.rstrip()


def _is_the_end(start: list[bytes], lines: Iterator[bytes]) -> bool:
    """Whether the lines that should `start` a frame are blank, and all that follow too."""
    return not any(start) and not any(islice(lines, _BLANK_LINES)) and next(lines, None) is None


class GroFrames(StreamedFrames):
    """A GRO file with one frame or many."""

    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path
        with wrap_errors(path, "truncated or cannot be read", ValueError):
            _, size = islice(_lines(path), 2)
            self.size = int(size)

    def stream(self, atoms: np.ndarray) -> Iterator[Frame]:
        """Every frame."""
        lines, count = _lines(self._path), 0
        while not _is_the_end(heading := list(islice(lines, 2)), lines):
            try:
                if int(heading[1]) != self.size:
                    counts = f"{self.size:,} at first and {int(heading[1]):,} in frame {count:,}"
                    raise FlexlibError(f"{self.name}: atom counts differ: {counts}")
                records = list(islice(lines, self.size))
                xyz = gro.read_atoms([records[atom].decode("latin-1") for atom in atoms]).xyz
                frame = xyz, gro.read_box(next(lines).decode("latin-1"))
            except FlexlibError:
                raise
            except (ValueError, IndexError, StopIteration) as cause:
                raise truncated(self.name, count) from cause
            yield frame
            count += 1


class AmberTextFrames(StreamedFrames):
    """A title, then ten numbers a line. The file does not say how many atoms make a frame."""

    def __init__(self, path: Path, size: int) -> None:
        self.name, self._path, self._size = str(path), path, size

    def stream(self, atoms: np.ndarray) -> Iterator[Frame]:
        """Every frame."""
        line_count = -(-3 * self._size // _AMBER_PER_LINE)
        lines: Iterator[bytes] = islice(_lines(self._path), 1, None)
        start = list(islice(lines, line_count + 1))
        after_frame = start[-1] if len(start) > line_count else b""
        has_box = len(after_frame) in (3 * _AMBER_WIDTH, 6 * _AMBER_WIDTH)
        lines, count = chain(start, lines), 0
        while not _is_the_end(records := list(islice(lines, line_count)), lines):
            text = b"".join(records)
            if len(text) != 3 * self._size * _AMBER_WIDTH and count == 0:
                problem = f"its first frame does not have the topology's {self._size:,} atoms"
                raise FlexlibError(f"{self.name}: truncated, or atom counts differ: {problem}")
            try:
                fields = np.frombuffer(text, f"S{_AMBER_WIDTH}").reshape(self._size, 3)
                frame = fields[atoms].astype(float), _amber_box(next(lines) if has_box else None)
            except (ValueError, StopIteration) as cause:
                raise truncated(self.name, count) from cause
            yield frame
            count += 1


def _amber_box(line: bytes | None) -> np.ndarray:
    if line is None:
        return box_vectors(None)
    values = np.frombuffer(line, f"S{_AMBER_WIDTH}").astype(float).tolist()
    if len(values) not in (3, 6):
        raise ValueError("not a box")
    return box_vectors([*values, 90, 90, 90][:6])
