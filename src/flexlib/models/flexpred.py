"""The paper's model at work on one chain: its features, then the machine that fits them."""

from collections.abc import Mapping, Sequence

import numpy as np

from flexlib.descriptors.registry import compute_features, feature_matrix
from flexlib.models.solution import Solution, Uncalibrated
from flexlib.models.svr import apply_svr
from flexlib.structures.chain import Chain


def svr_inputs(chain: Chain, names: Sequence[str]) -> np.ndarray:
    """The named features of a chain as numbers, a row per residue."""
    return feature_matrix(compute_features(chain, names), names)


class FlexpredSolution(Solution):
    """Set 15 where there are crystallographic B-factors, and otherwise set 16."""

    def __init__(
        self,
        chain: Chain,
        machines: Mapping[str, Mapping[str, np.ndarray]],
        inputs: Mapping[str, Sequence[str]],
        calibrations: Mapping[str, np.ndarray],
    ) -> None:
        self.variant = "set15" if chain.crystallographic and "set15" in machines else "set16"
        self.calibration = calibrations.get(self.variant)
        self._rmsf = apply_svr(machines[self.variant], svr_inputs(chain, inputs[self.variant]))

    def uncalibrated(self, variance: np.ndarray | None = None) -> Uncalibrated:
        """The machine knows no fit but the whole chain's, and is as unsure of every residue."""
        return Uncalibrated(self._rmsf, np.ones(len(self._rmsf)))
