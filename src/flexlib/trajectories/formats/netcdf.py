"""Amber's NetCDF. The file is mapped, so the solvent is never read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from flexlib.io.errors import FlexlibError, wrap_errors
from flexlib.structures.checks import ANGSTROM_PER_NM
from flexlib.structures.periodic import box_vectors
from flexlib.trajectories.formats.base import (
    Block,
    SeekableFrames,
    as_slice,
    no_boxes,
)

_PARSER_ERRORS = OSError, ValueError, TypeError, KeyError, IndexError, OverflowError, MemoryError


class NetcdfFrames(SeekableFrames):
    """A trajectory or a restart file in Amber's convention."""

    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path
        with self._open() as file:
            if "coordinates" not in file.variables:
                raise FlexlibError(f"{path}: holds no coordinates")
            *frames, self.size, _ = file.variables["coordinates"].shape
            self.count = len(file.variables["coordinates"].data) if frames else 1

    @contextmanager
    def _open(self) -> Iterator[Any]:
        """Each block maps the file anew, since the pages of a mapping count as memory in use."""
        from scipy.io import netcdf_file

        with (
            wrap_errors(self.name, "truncated or cannot be read", *_PARSER_ERRORS),
            self._path.open("rb") as stream,
            netcdf_file(stream, mmap=True) as file,
        ):
            yield file

    def read(self, numbers: range, atoms: np.ndarray) -> Block:
        """The given frames, which exist."""
        with self._open() as file:
            xyz = _values(file, "coordinates", numbers, atoms[:, None] * 3 + np.arange(3))
            if not {"cell_lengths", "cell_angles"} <= file.variables.keys():
                return Block(numbers, xyz, no_boxes(len(numbers)))
            lengths = _values(file, "cell_lengths", numbers, np.arange(3))
            angles = _values(file, "cell_angles", numbers, np.arange(3))
        return Block(numbers, xyz, box_vectors(np.hstack([lengths, angles])))


def _values(file: Any, name: str, numbers: range, items: np.ndarray) -> np.ndarray:
    """A copy of some items of each frame of a variable, with any lengths in Å."""
    variable = file.variables[name]
    frames = variable.data[as_slice(numbers)] if "frame" in variable.dimensions else variable.data
    values = frames.reshape(len(numbers), -1)[:, items]
    scale = getattr(variable, "scale_factor", 1)
    if getattr(variable, "units", b"").startswith(b"nanometer"):
        scale = scale * ANGSTROM_PER_NM
    return values if scale == 1 else values * scale
