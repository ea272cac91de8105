"""Opening whatever holds a structure: a file, an id, or an object of another library."""

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

import gemmi

from flexlib.io.errors import FlexlibError
from flexlib.io.files import PathLike, open_text, read_text, stem, suffix
from flexlib.io.ids import download_notes, resolve_source
from flexlib.structures.atoms import Contents, Model
from flexlib.structures.chain import Structure
from flexlib.structures.reading import topology
from flexlib.structures.reading.gro import read_gro
from flexlib.structures.reading.mmcif import is_mmcif, read_gemmi, read_mmcif
from flexlib.structures.reading.pdb import read_pdb, stream_pdb

_CHUNK = 1 << 20  # characters


class UniverseOrGroup(Protocol):
    """An MDAnalysis Universe or AtomGroup."""

    @property
    def universe(self) -> Any: ...


class MDTrajTrajectory(Protocol):
    """An MDTraj Trajectory."""

    @property
    def xyz(self) -> Any: ...


Readable = PathLike | Structure | gemmi.Structure | UniverseOrGroup | MDTrajTrajectory


def object_kind(source: object) -> str | None:
    """The library that an object is of: "gemmi", "MDAnalysis" or "mdtraj". None for all else."""
    if isinstance(source, str | Path):
        return None
    classes = {
        "gemmi": ["Structure"],
        "MDAnalysis": ["Universe", "AtomGroup"],
        "mdtraj": ["Trajectory"],
    }
    for library, names in classes.items():
        module = sys.modules.get(library)  # an object's library has been imported already
        if any(isinstance(source, getattr(module, name, ())) for name in names):
            return library
    return None


def source_name(source: Any) -> str:
    """What messages call a source."""
    match object_kind(source):
        case "gemmi":
            return source.name or "structure"
        case "MDAnalysis":
            filename = source.universe.filename
            return str(filename) if isinstance(filename, str | os.PathLike) else "universe"
        case "mdtraj":
            return "trajectory"
    return source.source if isinstance(source, Structure) else str(source)


def structure_name(source: Any) -> str:
    """What the ``structure`` column calls a source: a file's name without its suffixes."""
    if isinstance(source, Structure):
        return source.name
    if object_kind(source) == "gemmi":
        return source_name(source)
    return stem(source_name(source) if object_kind(source) else _locate(source))


def _locate(source: Any) -> Path:
    mistyped_id = isinstance(source, int | float)  # which gets a message of its own
    if not isinstance(source, str | os.PathLike) and not mistyped_id:
        raise FlexlibError(
            f"cannot read a {type(source).__name__}; give a path, an id, a gemmi Structure, "
            "an MDAnalysis Universe or AtomGroup, or an MDTraj Trajectory"
        )
    return resolve_source(source)


def _refuse_trajectory(path: Path, source: str) -> Contents:
    raise FlexlibError(f"{source}: a trajectory does not name its atoms; give its topology")


# Any other file is PDB or mmCIF, which are told apart by their content.
_BY_SUFFIX: dict[str, Callable[[Path, str], Contents]] = {
    ".gro": read_gro,
    ".pcz": topology.read_pcz_topology,
    **dict.fromkeys(topology.TOPOLOGY_SUFFIXES, topology.read_topology_file),
    **dict.fromkeys(topology.TRAJECTORY_SUFFIXES, _refuse_trajectory),
}


_BY_LIBRARY: dict[str, Callable[[Any, str], Contents]] = {
    "gemmi": read_gemmi,
    "MDAnalysis": topology.read_atom_group,
    "mdtraj": topology.read_mdtraj,
}


def _read_text_file(path: Path, source: str) -> Contents:
    text = read_text(path)
    contents = read_mmcif(text, source) if is_mmcif(text) else read_pdb(text, source)
    return contents._replace(notes=tuple(download_notes(path)))


def load(source: Any) -> Contents:
    """The header and the models of a file or an object."""
    if library := object_kind(source):
        contents = _BY_LIBRARY[library](source, source_name(source))
        return contents._replace(name=structure_name(source))
    path = _locate(source)
    contents = _BY_SUFFIX.get(suffix(path), _read_text_file)(path, str(source))
    return contents._replace(name=stem(path))


def stream_models(source: Any) -> Iterator[Model]:
    """The models alone. A PDB file is read one at a time, so it may be larger than memory."""
    if not object_kind(source) and suffix(path := _locate(source)) not in _BY_SUFFIX:
        with open_text(path) as file:
            start = file.read(_CHUNK)
            if not is_mmcif(start):
                chunks = chain([start], iter(partial(file.read, _CHUNK), ""))
                yield from stream_pdb(chunks, str(source))
                return
    yield from load(source).models
