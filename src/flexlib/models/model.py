"""A trained model of either kind: plain arrays, and a card that says what they mean."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from flexlib.models.solution import Solution
from flexlib.models.springs.solution import SpringSolution
from flexlib.structures.molecule import Molecule

KINDS = ("springs", "flexpred")
DEFAULT = "springs"


@dataclass(frozen=True, eq=False)
class Model:
    """Plain arrays, and a record of where they came from.

    Attributes
    ----------
    kind
        "springs" or "flexpred".
    arrays
        By group, then by name. The groups are ``member<i>`` or ``set15`` and ``set16``,
        and ``calibration``.
    card
        The inputs by name, whether it was trained for context, the training ids, the settings,
        the cross-validated scores and the data's licence.
    """

    kind: str
    arrays: Mapping[str, Mapping[str, np.ndarray]]
    card: Mapping[str, Any]

    def __repr__(self) -> str:
        return f"<Model {self.kind}, trained on {len(self.card.get('ids', ()))} chains>"

    @property
    def context(self) -> bool:
        """Whether it can take a whole molecule, with its partners, disorder and missing parts."""
        return bool(self.card["context"])

    @cached_property
    def members(self) -> list[Mapping[str, np.ndarray]]:
        """The weights of each member of a spring model."""
        return [group for name, group in self.arrays.items() if name.startswith("member")]

    @cached_property
    def digest(self) -> str:
        """A fingerprint of the arrays."""
        content = b"".join(a.tobytes() for group in self.arrays.values() for a in group.values())
        return hashlib.sha256(content).hexdigest()[:16]

    def solve(self, molecule: Molecule) -> Solution:
        """Compute the inputs that the card lists, and apply the weights to them."""
        inputs, calibrations = self.card["inputs"], self.arrays.get("calibration", {})
        if self.kind == "springs":
            solver = self.card["settings"]["solver"]
            return SpringSolution(molecule, self.members, inputs, calibrations, solver)
        from flexlib.models.flexpred import FlexpredSolution

        return FlexpredSolution(molecule.chain, self.arrays, inputs, calibrations)
