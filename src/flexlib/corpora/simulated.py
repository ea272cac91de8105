"""The molecule that a corpus's MD was run on: one chain alone, its unresolved residues included."""

from typing import NamedTuple

import numpy as np

from flexlib.corpora.protein import Protein
from flexlib.structures.chain import Chain
from flexlib.structures.coils import build_missing
from flexlib.structures.molecule import Molecule
from flexlib.structures.residues import LETTERS
from flexlib.structures.tails import loose_tails


class Simulated(NamedTuple):
    """A molecule, and the RMSF in Å of each of its residues; NaN where none is known."""

    molecule: Molecule
    rmsf: np.ndarray

    @property
    def resolved(self) -> np.ndarray:
        """The residues that the structure has coordinates for."""
        return ~self.molecule.missing


def as_resolved(protein: Protein) -> Simulated:
    """The residues with coordinates as they stand, for a model that knows no context."""
    return Simulated(Molecule.bare(protein.chain), protein.rmsf)


def as_simulated(protein: Protein) -> Simulated:
    """The whole simulated sequence, with its missing residues built and its loose tails marked."""
    chain, places = protein.chain, protein.places
    if places.min() < 0 or (np.diff(places) <= 0).any() or len(chain.parts()) > 1:
        return as_resolved(protein)  # the structure is no part of one simulated sequence
    missing = np.ones(protein.length, bool)
    missing[places] = False
    disordered = np.zeros(protein.length, bool)
    disordered[places] = loose_tails(chain)

    nearest = np.searchsorted(places, np.arange(protein.length)).clip(max=len(chain) - 1)
    whole = chain[nearest]
    whole.kind[missing] = [LETTERS.index(protein.sequence[i]) for i in np.flatnonzero(missing)]
    whole.resnum[:] += np.arange(protein.length) - places[nearest]
    return Simulated(with_missing(whole, missing, disordered), protein.whole_rmsf)


def with_missing(chain: Chain, missing: np.ndarray, disordered: np.ndarray) -> Molecule:
    """A lone chain whose `missing` residues lose their coordinates, and are built afresh."""
    emptied = chain[np.arange(len(chain))]
    emptied.atoms[missing] = np.nan
    emptied.bcolumn[missing] = np.nan
    return Molecule(build_missing(emptied), missing, disordered & ~missing, np.zeros((0, 3)))
