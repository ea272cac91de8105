"""The one set of rules that turns a table of atoms into protein chains and the rest."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flexlib.io.errors import FlexlibError
from flexlib.structures.atoms import Atoms, Header, Model, among, changes
from flexlib.structures.chain import Chain, tally
from flexlib.structures.geometry import kd_tree, norm
from flexlib.structures.periodic import is_periodic, lattice_shifts, make_whole
from flexlib.structures.reading.amino_acids import (
    ABSENT,
    AminoAcids,
    find_amino_acids,
    group_residues,
    heavy_first_conformer,
)
from flexlib.structures.reading.keys import distinct_keys
from flexlib.structures.reading.linking import free_amino_acids, link_chains, mend_labels
from flexlib.structures.residues import CA, CALCIUM, CAPS, WATERS, parent

_FARTHEST = 1e6  # Å from the origin
_WIDEST_LIGAND = 25.0  # Å from its first atom
_BESIDE = 12.0  # Å from a C-alpha atom


class Protein(NamedTuple):
    """The chains of a model.

    Attributes
    ----------
    rows
        The row, in the model's table, of the atom in each slot of each residue, or ``ABSENT``.
    other_rows
        The rows of the atoms that are neither protein nor water.
    file_labels
        The id that each chain has in the file.
    """

    chains: list[Chain]
    rows: np.ndarray
    other_rows: np.ndarray
    file_labels: list[str]
    notes: list[str]


def find_protein(model: Model, header: Header, source: str) -> Protein:
    """The protein chains of a model, made whole if a simulation's box splits them."""
    dry = np.flatnonzero(~among(model.atoms.resname, WATERS))
    water_last = not len(dry) or dry[-1] == len(dry) - 1  # as is usual, and then nothing is copied
    atoms = model.atoms[: len(dry)] if water_last else model.atoms[dry]
    if not (atoms.name == "CA").any():
        raise _no_protein(source)
    residue = group_residues(atoms)
    found = find_amino_acids(atoms, residue, header, model.box)
    if not len(found.chain):
        raise _no_protein(source)
    if not np.isnan(atoms.xyz).all():
        check_coordinates(found.chain, found.rows, source)
        chain = mend_labels(found.chain)
        found = found._replace(chain=make_whole(chain, model.box) if model.box.any() else chain)

    free = free_amino_acids(found, atoms)
    found = found.take(~free) if free.any() else found
    places = [rows for rows in link_chains(found, atoms) if len(rows) > 1] if not free.all() else []
    if not places:
        raise FlexlibError(f"{source}: too few residues: no two amino acids are bonded")
    chains, labels, notes = _name_chains(found, places, atoms)

    order = np.concatenate(places)
    rows = found.rows[order]
    in_chain = np.zeros(residue.max() + 1, bool)
    in_chain[found.residue[order]] = True
    other = ~in_chain[residue]
    notes += _rowless_notes(atoms, residue, other)
    return Protein(chains, np.where(rows == ABSENT, ABSENT, dry[rows]), dry[other], labels, notes)


def _rowless_notes(atoms: Atoms, residue: np.ndarray, other: np.ndarray) -> list[str]:
    """Account for whatever has a C-alpha atom and may be an amino acid, yet is in no chain."""
    ca = np.flatnonzero(other)[atoms.name[other] == "CA"]
    one_each = ca[np.unique(residue[ca], return_index=True)[1]]
    names = [name for name in atoms.resname[one_each].tolist() if parent(name) != ""]
    names = [name for name in names if name not in CALCIUM]
    return [f"no rows for {tally(names)}: not part of a protein chain"] if names else []


def _no_protein(source: str) -> FlexlibError:
    return FlexlibError(f"{source}: no protein found (no amino acid with a C-alpha atom)")


def check_coordinates(chain: Chain, rows: np.ndarray, source: str) -> None:
    """Refuse an atom that is listed with no sound coordinates, unlike one that is not listed."""
    sound = np.abs(chain.atoms) < _FARTHEST
    if np.count_nonzero(sound) < 3 * np.count_nonzero(rows != ABSENT):
        bad = (~sound.all(axis=2) & (rows != ABSENT)).any(axis=1)
        raise FlexlibError(f"{source}: NaN or absurd coordinates in {chain.spans(bad)}")


def _name_chains(
    found: AminoAcids, places: list[np.ndarray], atoms: Atoms
) -> tuple[list[Chain], list[str], list[str]]:
    """Chains with distinct keys, the ids that they have in the file, and notes."""
    chains = [
        replace(found.chain[rows], part=np.full(len(rows), part))
        for part, rows in enumerate(places)
    ]
    first_ca = found.rows[[rows[0] for rows in places], CA]
    taken = set(atoms.label[changes(atoms.label)].tolist())
    named, notes = distinct_keys(chains, atoms.segment[first_ca].tolist(), taken)
    return named, [str(chain.label[0]) for chain in chains], notes


def find_others(model: Model, protein: Protein) -> Atoms:
    """The heavy atoms of ligands, nucleic acids and ions, on the protein's side of any box."""
    if not len(protein.other_rows):
        return Atoms.none()
    others = model.atoms[protein.other_rows]
    others = heavy_first_conformer(others[~among(others.resname, CAPS)])
    if not len(others) or not is_periodic(model.box):
        return others

    starts = others.residue_starts()
    residue, anchor = np.cumsum(starts) - 1, others.xyz[starts]
    offsets = others.xyz - anchor[residue]
    shifts = lattice_shifts(offsets, model.box)
    cut = (norm(offsets) > _WIDEST_LIGAND) & (norm(offsets - shifts) < _WIDEST_LIGAND)
    shifts[~cut] = 0

    ca = np.concatenate([chain.ca for chain in protein.chains])
    to_image = lattice_shifts(anchor - ca.mean(axis=0), model.box)
    tree = kd_tree(ca)
    wrapped = (tree.query(anchor)[0] > _BESIDE) & (tree.query(anchor - to_image)[0] < _BESIDE)
    to_image[~wrapped] = 0
    return replace(others, xyz=others.xyz - shifts - to_image[residue])
