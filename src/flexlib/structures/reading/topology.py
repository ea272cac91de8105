"""Simulations' topologies, and the objects of MDAnalysis and MDTraj, as tables of atoms."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import RLock
from typing import Any

import numpy as np

from flexlib.io.errors import FlexlibError, wrap_errors
from flexlib.io.files import is_gzip, open_text, read_text, suffix
from flexlib.structures.atoms import NO_BOX, Atoms, Contents, Header, Model
from flexlib.structures.checks import ANGSTROM_PER_NM
from flexlib.structures.geometry import norm
from flexlib.structures.pcz import read_pcz
from flexlib.structures.periodic import box_vectors

# The formats that MDAnalysis has a parser for, and that name their atoms and residues.
TOPOLOGY_SUFFIXES = (
    *(".tpr", ".itp", ".top", ".prmtop", ".parm7", ".psf", ".crd", ".cor"),
    *(".pqr", ".mol2", ".dms", ".gsd", ".mmtf"),
)
TRAJECTORY_SUFFIXES = (".xtc", ".trr", ".dcd", ".nc", ".ncdf", ".netcdf", ".mdcrd", ".trj", ".tng")

# Single precision blurs the fifth decimal, and rounding gives back the file's own numbers.
_DECIMALS = 4
_MOST_FLAGS = 10  # distinct values that a simulation puts in the B column
_WARNINGS_LOCK = RLock()


@contextmanager
def reading(source: object) -> Iterator[None]:
    """Quieten MDAnalysis, whose parsers warn of much and fail with every kind of exception.

    Python's warning filters are shared by all threads, so only one is let in at a time. Import
    MDAnalysis inside the block, since that adds filters too, and never yield from it.
    """
    with (
        _WARNINGS_LOCK,
        warnings.catch_warnings(),
        wrap_errors(source, "truncated or cannot be read", Exception),
    ):
        warnings.simplefilter("ignore")
        yield


def read_topology_file(path: Path, source: str) -> Contents:
    """A topology in any of ``TOPOLOGY_SUFFIXES``, gzipped or not."""
    with reading(source):
        import MDAnalysis

        kind = {".cor": "CRD"}.get(suffix(path), suffix(path)[1:].upper())
        if kind == "TOP" and not _is_amber(path):
            kind = "ITP"  # GROMACS and Amber share the suffix
        if is_gzip(path):
            read_text(path)  # refuses one that expands past the limit, as MDAnalysis would not
        universe = MDAnalysis.Universe(str(path), topology_format=kind, format=kind, to_guess=())
        return read_atom_group(universe, source)


def _is_amber(path: Path) -> bool:
    with open_text(path) as file:
        return file.read(1) == "%"


def read_atom_group(selection: Any, source: str) -> Contents:
    """The atoms of an MDAnalysis Universe or AtomGroup, in the frame that it is at."""
    group = selection.atoms
    attributes = {
        "name": "names",
        "element": "elements",
        "altloc": "altLocs",
        "resname": "resnames",
        "icode": "icodes",
        "label": "chainIDs",
        "segment": "segids",
    }
    columns = {
        ours: np.strings.strip(getattr(group, theirs).astype(str))
        for ours, theirs in attributes.items()
        if hasattr(group, theirs)
    }
    if "name" not in columns or "resname" not in columns:
        raise FlexlibError(f"{source}: does not name its atoms and residues")
    columns["resnum"] = group.resids.astype(int)
    if hasattr(group, "molnums"):
        columns["piece"] = group.molnums
    if hasattr(group, "record_types"):
        columns["hetero"] = group.record_types == "HETATM"
    if hasattr(group, "tempfactors"):
        columns["bcolumn"] = group.tempfactors.astype(float).round(3)
    atoms = Atoms.of(**columns)
    if not hasattr(group.universe, "trajectory"):
        return Contents(Header(), iter([Model(atoms)]))

    trajectory = group.universe.trajectory
    xyz, box = group.positions.astype(float), box_vectors(group.dimensions)
    if trajectory.format == "TPR" and _in_nm(xyz[atoms.name == "CA"]):  # as in MDAnalysis 2.10
        xyz *= ANGSTROM_PER_NM
    if len(trajectory) == 1 and len(np.unique(atoms.bcolumn)) > _MOST_FLAGS:
        box = NO_BOX  # a universe forgets the space group, but B-factors show a crystal
    model = Model(replace(atoms, xyz=xyz.round(_DECIMALS)), box)
    title, remarks = (" ".join(_lines(trajectory, name)) for name in ("title", "remarks"))
    notes = _frame_notes(trajectory.ts.frame, len(trajectory))
    return Contents(Header(title=title, software=remarks), iter([model]), notes=notes)


def _lines(trajectory: Any, name: str) -> list[str]:
    """The header lines that the PDB reader of MDAnalysis keeps."""
    lines = getattr(trajectory, name, None)
    return list(map(str, lines)) if isinstance(lines, list) else []


def _in_nm(ca: np.ndarray) -> bool:
    return len(ca) > 1 and bool(np.median(norm(np.diff(ca, axis=0))) < 1)


def _frame_notes(frame: int, frames: int) -> tuple[str, ...]:
    return (f"used frame {frame} of {frames}, counted from 0",) if frames > 1 else ()


def read_mdtraj(trajectory: Any, source: str) -> Contents:
    """The first frame of an MDTraj Trajectory."""
    if trajectory.topology is None or not trajectory.n_atoms or not trajectory.n_frames:
        raise FlexlibError(f"{source}: has no topology or no frames")
    listed = sorted(trajectory.topology.atoms, key=lambda atom: atom.index)
    residues = [atom.residue for atom in listed]
    atoms = Atoms.of(
        name=np.array([atom.name for atom in listed]),
        element=np.array([getattr(atom.element, "symbol", "") for atom in listed]),
        resname=np.array([residue.name for residue in residues]),
        resnum=np.array([residue.resSeq for residue in residues], int),
        label=np.array([(residue.chain.chain_id or "").strip() for residue in residues]),
        segment=np.array([residue.segment_id or "" for residue in residues]),
        piece=np.array([residue.chain.index for residue in residues]),
        xyz=(trajectory.xyz[0].astype(float) * ANGSTROM_PER_NM).round(_DECIMALS),
    )
    box = NO_BOX
    if trajectory.unitcell_lengths is not None:
        lengths = trajectory.unitcell_lengths[0] * ANGSTROM_PER_NM
        box = box_vectors(np.r_[lengths, trajectory.unitcell_angles[0]])
    return Contents(Header(), iter([Model(atoms, box)]), notes=_frame_notes(0, trajectory.n_frames))


def read_pcz_topology(path: Path, source: str) -> Contents:
    """The atoms that a PCZ file names, in its first frame."""
    pcz = read_pcz(path)
    if pcz.atoms is None:
        raise FlexlibError(f"{source}: names no atoms; give a topology first, and this after it")
    name, resname, label = (
        np.strings.strip(np.strings.decode(pcz.atoms[field], "latin-1"))
        for field in ("name", "resname", "chain")
    )
    # The stored mean is shrunken where the protein moves; the first frame is a real structure.
    xyz = next(pcz.frames(np.arange(len(name)), 1))[0]
    resnum = pcz.atoms["resnum"].astype(int)
    atoms = Atoms.of(name, resname=resname, resnum=resnum, label=label, xyz=xyz)
    return Contents(Header(), iter([Model(atoms)]), notes=_frame_notes(0, len(pcz.projections)))
