"""One protein of a corpus. It has a module of its own so that fitting depends on no reader."""

from dataclasses import dataclass

import numpy as np

from flexlib.structures.chain import Chain


@dataclass(frozen=True, eq=False)
class Protein:
    """A chain with known fluctuations.

    Attributes
    ----------
    chain
        The residues that the structure resolves.
    rmsf
        In Å, for each residue of `chain`; NaN where none is known.
    sequence
        All that was simulated, resolved or not; X where the corpus names no amino acid.
    whole_rmsf
        In Å, for each letter of `sequence`; NaN where none is known.
    places
        The index in `sequence` of each residue of `chain`; -1 for one that was not simulated.
    """

    id: str
    chain: Chain
    rmsf: np.ndarray
    sequence: str
    whole_rmsf: np.ndarray
    places: np.ndarray

    @property
    def length(self) -> int:
        """How many residues were simulated, resolved or not."""
        return len(self.sequence)
