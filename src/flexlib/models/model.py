"""A trained model of either kind, and how it turns one connected body into fluctuations."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from flexlib.descriptors.registry import compute_features, feature_matrix
from flexlib.descriptors.sets import SETS
from flexlib.elastic.solver import Network
from flexlib.models.springs.forward import predict_stiffness, refine_rmsf
from flexlib.models.springs.graph import build_graph
from flexlib.models.svr import apply_svr
from flexlib.structures.chain import Chain

KINDS = ("springs", "flexpred")
DEFAULT = "springs"


class Estimate(NamedTuple):
    """A prediction before calibration."""

    rmsf: np.ndarray  # Å
    doubt: np.ndarray  # the expected error of log RMSF, up to a factor
    part: str  # whose calibration applies: "springs", "set15" or "set16"
    network: Network | None = None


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
        Training ids, settings, cross-validated scores and the data's licence.
    """

    kind: str
    arrays: Mapping[str, Mapping[str, np.ndarray]]
    card: Mapping[str, Any]

    def __repr__(self) -> str:
        return f"<Model {self.kind}, trained on {len(self.card.get('ids', ()))} chains>"

    @cached_property
    def members(self) -> list[Mapping[str, np.ndarray]]:
        """The weights of each member of a spring model."""
        return [group for name, group in self.arrays.items() if name.startswith("member")]

    @cached_property
    def digest(self) -> str:
        """A fingerprint of the arrays."""
        content = b"".join(a.tobytes() for group in self.arrays.values() for a in group.values())
        return hashlib.sha256(content).hexdigest()[:16]

    def estimate(self, body: Chain) -> Estimate:
        """Predict for a body that is all in one piece."""
        if self.kind == "flexpred":
            number = 15 if body.crystallographic and "set15" in self.arrays else 16
            x = feature_matrix(compute_features(body, SETS[number]), SETS[number])
            rmsf = apply_svr(self.arrays[f"set{number}"], x)
            return Estimate(rmsf, np.ones(len(body)), f"set{number}")
        graph, frame = build_graph(body)
        stiffness, states = predict_stiffness(self.members, graph)
        network = frame.network(stiffness) if self.card["settings"]["solver"] else None
        variance = network.variance() if network else np.ones(len(body), np.float32)
        outputs = refine_rmsf(self.members, graph, states, variance).astype(float)
        rmsf, doubt, _ = np.exp(outputs.mean(axis=0)).T
        return Estimate(rmsf, doubt, "springs", network)
