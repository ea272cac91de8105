"""The molecule that one spring network stands for."""

from dataclasses import dataclass

import numpy as np

from flexlib.structures.chain import Chain


@dataclass(frozen=True, eq=False)
class Molecule:
    """Protein residues, what is known of their coordinates, and the partners that hold them.

    Attributes
    ----------
    chain
        Every amino acid in the network, in sequence order, each chain with its own `part`.
    missing
        Residues that have no coordinates in the file. `chain` holds built ones, shape (n,).
    disordered
        Residues whose coordinates mean nothing, shape (n,).
    beads
        Points that stand for nucleic acids and ligands, in Å, shape (b, 3).
    """

    chain: Chain
    missing: np.ndarray
    disordered: np.ndarray
    beads: np.ndarray

    @classmethod
    def bare(cls, chain: Chain) -> "Molecule":
        """The chain exactly as it stands: all ordered, with nothing built and no partner."""
        nowhere = np.zeros(len(chain), bool)
        return cls(chain, missing=nowhere, disordered=nowhere, beads=np.zeros((0, 3)))

    @property
    def ordered(self) -> np.ndarray:
        """Residues whose coordinates can be trusted, shape (n,)."""
        return ~(self.missing | self.disordered)
