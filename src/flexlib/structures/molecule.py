"""The molecule that one spring network stands for."""

from collections.abc import Sequence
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


@dataclass(frozen=True, eq=False)
class SelectedMolecule(Molecule):
    """A molecule chosen from a file, with the residues that its table reports.

    Here `chain` has the file's chains first and then their copies, each placed as in the assembly.
    Built residues are bonded to their neighbours, so ``chain.linked`` is false only at real breaks.

    Attributes
    ----------
    copy
        Residues that are only context: symmetry copies, and in a huge molecule the neighbours of
        the one chain that is reported, shape (n,).
    fitted
        Residues that the default superposition may use, shape (n,).
    rows
        The residues that get rows, with the file's own coordinates. Their `part` is their chain's
        place in the file, so a stable sort by it puts several molecules in the file's order.
    row_index
        Where each row is in `chain`; -1 for a missing residue that was not built, and has no value.
    context
        Each row's entry in the ``context`` column.
    """

    copy: np.ndarray
    fitted: np.ndarray
    rows: Chain
    row_index: np.ndarray
    context: np.ndarray

    @classmethod
    def as_it_stands(cls, chain: Chain) -> "SelectedMolecule":
        """Every residue of `chain` ordered, fitted and reported, with no partner."""
        nowhere = np.zeros(len(chain), bool)
        return cls(
            chain,
            missing=nowhere,
            disordered=nowhere,
            beads=np.zeros((0, 3)),
            copy=nowhere,
            fitted=~nowhere,
            rows=chain,
            row_index=np.arange(len(chain)),
            context=np.full(len(chain), ""),
        )


def main_molecule(molecules: Sequence[SelectedMolecule]) -> SelectedMolecule:
    """The molecule that holds the largest chosen chain; among equals, the first."""

    def longest_chain(molecule: SelectedMolecule) -> int:
        resolved = (molecule.row_index >= 0) & ~molecule.missing[molecule.row_index]
        return int(np.bincount(molecule.rows.part[resolved]).max())

    return max(molecules, key=longest_chain)
