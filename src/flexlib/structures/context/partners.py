"""The nucleic acids and ligands of a file, and the beads that stand for them."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import gemmi
import numpy as np

from flexlib.structures.atoms import Atoms
from flexlib.structures.chain import Structure
from flexlib.structures.context.additives import ADDITIVES
from flexlib.structures.context.disorder import LOW_PLDDT
from flexlib.structures.context.glycans import attached_glycans
from flexlib.structures.context.subunits import Subunit, count_pairs, pool
from flexlib.structures.geometry import kd_tree, norm

BEAD_SPACING = 3.0  # Å

_FEWEST_ATOMS = 6  # of a ligand; ions and most solvents have fewer
_CLUSTER_METALS = ["FE", "CU", "MN", "NI"]  # two of them make a cofactor, however small
_ESTER_BOND = 2.5  # Å from O3' to the next phosphorus, with room for a rough model
_PHOSPHORUS_STEP = 8.5  # Å between those of neighbouring nucleotides
_BINDING = 7.0  # Å from a ligand's atom to a C-alpha or phosphorus atom
_FEWEST_BINDING = 3  # residues
_OVERLAP = 2.0  # Å between atoms of two ligands
_MOST_OVERLAP = 1 / 3  # of a ligand's atoms; a covalent bond involves fewer
_CORNERS = _OVERLAP * np.array(list(product((-1, 1), repeat=3)))


@dataclass(frozen=True, eq=False)
class Ligand:
    """One residue that is neither protein nor nucleic acid, its place among such, and its atoms."""

    name: str
    index: int
    xyz: np.ndarray

    @cached_property
    def bead_rows(self) -> list[int]:
        """Atoms that are `BEAD_SPACING` apart, and leave none further than that from a bead."""
        rows, uncovered = [], np.ones(len(self.xyz), bool)
        while uncovered.any():
            rows.append(int(uncovered.argmax()))
            uncovered &= norm(self.xyz - self.xyz[rows[-1]]) >= BEAD_SPACING
        return rows


class Partners(NamedTuple):
    """What may hold a file's protein, and the name of each residue that may not."""

    strands: list[Subunit]
    ligands: list[Ligand]
    ignored: list[str]


def find_partners(structure: Structure) -> Partners:
    """Sort a file's other residues into strands, ligands and the rest."""
    atoms = structure.others
    if not len(atoms):
        return Partners([], [], [])
    atoms = atoms[(np.abs(atoms.xyz) < 1e6).all(axis=1)]
    residues = [atoms[rows] for rows in atoms.residues()]
    positions = [_positions(residue) for residue in residues]
    in_strand = _nucleotides(residues, positions)
    in_glycan = attached_glycans(positions, structure.chains)

    strands, ligands, ignored = defaultdict(list), [], []
    for index, residue in enumerate(residues):
        name = str(residue.resname[0])
        if structure.bcolumn == "plddt" and residue.bcolumn.mean() < LOW_PLDDT:
            ignored.append(f"{name} (low pLDDT)")
        elif in_strand[index]:
            if "P" in positions[index]:
                strands[str(residue.label[0])].append((positions[index]["P"], _base(name)))
        elif in_glycan[index] or name.upper() in ADDITIVES or _is_small(residue):
            ignored.append(name)
        else:
            ligands.append(Ligand(name, index, residue.xyz))
    subunits = [
        Subunit(label, np.array([xyz for xyz, _ in found]), "".join(base for _, base in found))
        for label, found in strands.items()
    ]
    return Partners(subunits, ligands, ignored)


def _positions(residue: Atoms) -> dict[str, np.ndarray]:
    """Coordinates by atom name. Old files write O3* for O3'."""
    names = [name.replace("*", "'") for name in residue.name.tolist()]
    return dict(zip(names, residue.xyz, strict=True))


def _base(resname: str) -> str:
    return gemmi.find_tabulated_residue(resname).one_letter_code.lower().strip() or "n"


def _is_small(residue: Atoms) -> bool:
    if len(residue) >= _FEWEST_ATOMS:
        return False
    return sum(element in _CLUSTER_METALS for element in residue.element.tolist()) < 2


def _nucleotides(residues: list[Atoms], positions: list[dict[str, np.ndarray]]) -> np.ndarray:
    """Which residues are in a strand. Bonds decide, so modified and force-field names count."""
    named = [gemmi.find_tabulated_residue(str(r.resname[0])).is_nucleic_acid() for r in residues]
    found = np.array([name and not r.hetero[0] for name, r in zip(named, residues, strict=True)])
    for index in range(1, len(residues)):
        before, after = positions[index - 1], positions[index]
        if "P" not in after:
            continue
        if "O3'" in before:
            bonded = math.dist(before["O3'"], after["P"]) < _ESTER_BOND
        else:  # a trace of phosphorus atoms
            is_trace = named[index - 1] or len(before) == 1
            step = math.dist(before["P"], after["P"]) if "P" in before else np.inf
            bonded = is_trace and (named[index] or len(after) == 1) and step < _PHOSPHORUS_STEP
        found[index - 1 : index + 1] |= bonded
    return found


def ligands_by_host(ligands: list[Ligand], subunits: list[Subunit]) -> dict[Subunit, list[Ligand]]:
    """Give each ligand to the subunit nearest to most of its atoms, with which it is then copied.

    The records are not asked, since they omit some ligands and PDB files name them by chain only.
    """
    hosted = defaultdict(list)
    if ligands:
        points, owner = pool([subunit.points for subunit in subunits])
        tree = kd_tree(points)
        for ligand in ligands:
            hosts, votes = np.unique(owner[tree.query(ligand.xyz)[1]], return_counts=True)
            hosted[subunits[hosts[votes.argmax()]]].append(ligand)
    return dict(hosted)


def bound_ligands(poses: list[np.ndarray], points: np.ndarray) -> list[int]:
    """Which of some ligands' poses are bound by `points`, and overlap no earlier one that is."""
    atoms, owner = pool(poses)
    near = kd_tree(atoms).sparse_distance_matrix(kd_tree(points), _BINDING, output_type="ndarray")
    binding = count_pairs(owner[near["i"]], near["j"])[0]
    is_bound = np.bincount(binding[:, 0], minlength=len(poses)) >= _FEWEST_BINDING

    # The kept atoms are filed by cell, so that a thousand docked poses take linear time.
    kept: list[int] = []
    cells: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for index in np.flatnonzero(is_bound).tolist():
        pose = poses[index]
        corners = (pose[:, None] + _CORNERS).reshape(-1, 3)
        rivals = {other for cell in _cells(corners) for other in cells.get(cell, ())}
        if rivals:
            distance = kd_tree(np.concatenate([poses[other] for other in rivals])).query(pose)[0]
            if (distance < _OVERLAP).mean() > _MOST_OVERLAP:
                continue
        kept.append(index)
        for cell in _cells(pose):
            cells[cell].append(index)
    return kept


def _cells(points: np.ndarray) -> set[tuple[int, ...]]:
    return set(map(tuple, np.floor(points / (2 * _OVERLAP)).astype(int).tolist()))
