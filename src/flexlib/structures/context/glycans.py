"""Sugars that hang on a protein. They wave in the solvent, and hold nothing."""

from collections.abc import Sequence

import numpy as np

from flexlib.structures.chain import Chain, join
from flexlib.structures.context.subunits import components, touching
from flexlib.structures.geometry import kd_tree, norm
from flexlib.structures.residues import ATOM_NAMES, LETTERS

_RING_BOND = 1.8  # Å
_LINK = 2.4  # Å; many deposited glycans have long bonds
_RINGS = [("C1", "O5", "C5"), ("C2", "O6", "C6")]  # the anomeric carbon first; sialic acid last
# The atom that carries a glycan, and how many Å from it its residue's C-alpha atom can be.
_SITES = {"N": ("ND2", 5.3), "S": ("OG", 4.0), "T": ("OG1", 4.0), "W": ("CD1", 5.3)}


def attached_glycans(residues: list[dict[str, np.ndarray]], chains: Sequence[Chain]) -> np.ndarray:
    """Which residues, each given as coordinates by atom name, are part of an attached glycan."""
    attached = np.zeros(len(residues), bool)
    carbons = {index: _anomeric_carbon(atoms) for index, atoms in enumerate(residues)}
    sugars = {index: carbon for index, carbon in carbons.items() if carbon is not None}
    if sugars:
        clouds = [np.array(list(residues[index].values())) for index in sugars]
        tree = components(len(sugars), touching(clouds, _LINK)[0])
        is_root = _on_protein(np.array(list(sugars.values())), join(chains))
        attached[list(sugars)] = np.isin(tree, tree[is_root])
    return attached


def _anomeric_carbon(atoms: dict[str, np.ndarray]) -> np.ndarray | None:
    """The carbon by which a pyranose ring would be linked; None for any other residue."""
    for names in _RINGS:
        if all(name in atoms for name in names):
            ring = np.array([atoms[name] for name in names])
            if (norm(np.diff(ring, axis=0)) < _RING_BOND).all():
                return ring[0]
    return None


def _on_protein(carbons: np.ndarray, protein: Chain) -> np.ndarray:
    """Which carbons are bonded to a side chain or, where the file lacks that, could be."""
    bonded = np.zeros(len(carbons), bool)
    for letter, (atom, reach) in _SITES.items():
        residues = protein[protein.kind == LETTERS.index(letter)]
        sites = residues.atoms[:, ATOM_NAMES[letter].index(atom)]
        absent = np.isnan(sites[:, 0])
        bonded |= kd_tree(sites[~absent]).query(carbons)[0] < _LINK
        if letter != "W":  # bound sugars stack on tryptophan far more often than they link to it
            bonded |= kd_tree(residues.ca[absent]).query(carbons)[0] < reach
    return bonded
