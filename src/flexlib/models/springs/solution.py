"""The spring model at work on one molecule: inputs, stiffnesses, the solver, the last layers."""

from collections.abc import Mapping, Sequence

import numpy as np

from flexlib.models.solution import Solution, Uncalibrated
from flexlib.models.springs.forward import Weights, predict_stiffness, refine_rmsf
from flexlib.models.springs.graph import build_graph
from flexlib.models.springs.partners import partner_springs
from flexlib.models.springs.topology import factor_network
from flexlib.structures.molecule import Molecule


class SpringSolution(Solution):
    """A molecule's learned springs, factored once for any number of fits."""

    variant = "springs"

    def __init__(
        self,
        molecule: Molecule,
        members: Sequence[Weights],
        inputs: Mapping[str, Sequence[str]],
        calibrations: Mapping[str, np.ndarray],
        solver: bool = True,
    ) -> None:
        self.calibration = calibrations.get(self.variant)
        self._members = members
        self.graph, self.topology = build_graph(molecule, inputs["residues"], inputs["edges"])
        self.stiffness, self._states = predict_stiffness(members, self.graph)
        if solver:
            partner_pairs, partner_blocks = partner_springs(molecule)
            self.network = factor_network(
                np.vstack([molecule.chain.ca, molecule.beads]),
                np.vstack([self.topology.pairs, partner_pairs]),
                np.vstack([self.topology.blocks(self.stiffness), partner_blocks]),
            )

    def uncalibrated(self, variance: np.ndarray | None = None) -> Uncalibrated:
        """The members' geometric mean."""
        residues = len(self.graph.nodes)
        if variance is None:
            variance = self.network.variance()[:residues] if self.network else np.ones(residues)
        outputs = [
            refine_rmsf(weights, self.graph, state, variance.astype(np.float32))
            for weights, state in zip(self._members, self._states, strict=True)
        ]
        log_rmsf, log_error, _ = np.mean(outputs, axis=0, dtype=float)
        return Uncalibrated(np.exp(log_rmsf), np.exp(log_error))
