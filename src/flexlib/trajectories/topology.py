"""Finding the protein in a simulation's topology."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from flexlib.io.errors import FlexlibError, wrap_errors
from flexlib.io.files import PathLike, suffix
from flexlib.structures.chain import Chain
from flexlib.structures.geometry import norm
from flexlib.structures.residues import CA, LETTERS, OXT, parent, slot
from flexlib.trajectories.box import jumps, periodic
from flexlib.trajectories.pcz import read_pcz

# MDAnalysis picks a parser by suffix, and knows none of these.
_FORMATS = {".pdb1": "PDB"}


@dataclass(frozen=True)
class Topology:
    """The protein, and where its C-alpha atoms are among all `size` of the system."""

    chain: Chain
    indices: np.ndarray
    size: int
    box: np.ndarray


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Quieten MDAnalysis, whose parsers warn of much and fail with every kind of exception."""
    with warnings.catch_warnings(), wrap_errors(path, "truncated or cannot be read", Exception):
        warnings.simplefilter("ignore")
        yield


def box_vectors(dimensions: Any) -> np.ndarray:
    """Box vectors in Å from lengths and angles; zeros for no box."""
    from MDAnalysis.lib.mdamath import triclinic_vectors

    return np.zeros((3, 3)) if dimensions is None else triclinic_vectors(dimensions)


def read_topology(path: PathLike) -> Topology:
    """Read anything that MDAnalysis can, or a PCZ file that names its atoms."""
    if suffix(path) == ".pcz":
        pcz = read_pcz(path)
        if pcz.atoms is None:
            raise FlexlibError(f"{path}: names no atoms; give a topology first, and this after it")
        name, resname, label = (
            np.char.strip(np.char.decode(pcz.atoms[field], "latin-1"))
            for field in ("name", "resname", "chain")
        )
        blank = np.full(len(name), "")
        columns = name, resname, label, pcz.atoms["resnum"], blank, blank
        # The stored mean is shrunken where the protein moves; the first frame is a real structure.
        first = next(pcz.frames(np.arange(len(name)), 1))[0]
        return _protein(path, *columns, first, np.zeros((3, 3)))

    import MDAnalysis

    with reading(path):
        universe = MDAnalysis.Universe(str(path), format=_FORMATS.get(suffix(path)), to_guess=())
        atoms, blank = universe.atoms, np.full(len(universe.atoms), "")
        name, resname, label, icode, segment = (
            np.asarray(getattr(atoms, field, blank), str)
            for field in ("names", "resnames", "chainIDs", "icodes", "segids")
        )
        placed = hasattr(universe, "trajectory")
        xyz = atoms.positions if placed else np.full((len(atoms), 3), np.nan)
        box = box_vectors(universe.dimensions if placed else None)
        return _protein(path, name, resname, label, atoms.resids, icode, segment, xyz, box)


def _protein(
    path: PathLike,
    name: np.ndarray,
    resname: np.ndarray,
    label: np.ndarray,
    resnum: np.ndarray,
    icode: np.ndarray,
    segment: np.ndarray,
    xyz: np.ndarray,
    box: np.ndarray,
) -> Topology:
    changed = [column[1:] != column[:-1] for column in (label, resnum, icode, segment)]
    residue = np.r_[0, np.cumsum(np.any(changed, axis=0))]
    rows = np.flatnonzero(name == "CA")
    rows = rows[np.unique(residue[rows], return_index=True)[1]]  # the first conformer
    backbone = np.isin(residue[rows], residue[name == "N"]) & np.isin(
        residue[rows], residue[name == "C"]
    )
    known = [parent(text) for text in resname[rows].tolist()]
    letters = ["X" if k is None and whole else k for k, whole in zip(known, backbone, strict=True)]
    rows = rows[[bool(letter) for letter in letters]] if len(rows) else rows
    if len(rows) < 3:
        raise FlexlibError(
            f"{path}: no protein found (under three amino acids with a C-alpha atom)"
        )

    ends = (label[rows][1:] != label[rows][:-1]) | (segment[rows][1:] != segment[rows][:-1])
    terminal = np.isin(residue[rows], residue[np.isin(name, ["OXT", "OT2", "OC2"])])
    bonded = np.abs(norm(np.diff(xyz[rows], axis=0)) - 3.5) < 0.8  # geometry outranks labels
    part = np.r_[0, np.cumsum((ends | terminal[:-1] | (np.diff(resnum[rows]) < 0)) & ~bonded)]
    atoms = np.full((len(rows), OXT + 1, 3), np.nan)
    kind = np.array([LETTERS.index(letter) for letter in letters if letter])
    own = np.flatnonzero(np.isin(residue, residue[rows]))[::-1]  # so the first conformer stays
    row = np.searchsorted(residue[rows], residue[own])
    slots = np.array(
        [slot(LETTERS[k], n) for k, n in zip(kind[row], name[own].tolist(), strict=True)]
    )
    atoms[row[slots >= 0], slots[slots >= 0]] = xyz[own[slots >= 0]]
    if periodic(box[None])[0]:  # the box may cut through a residue
        atoms -= jumps(np.nan_to_num(atoms - atoms[:, [CA]]), box)
    keys = label[rows], resnum[rows].astype(int), icode[rows], resname[rows]
    return Topology(Chain(*keys, kind, part, atoms, np.zeros(len(rows))), rows, len(name), box)
