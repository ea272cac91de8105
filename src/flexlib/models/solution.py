"""What every kind of model offers, once it has seen a molecule."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from flexlib.elastic.solver import Network
from flexlib.models.intervals import interval_bounds


class Uncalibrated(NamedTuple):
    """A prediction without its interval. Each array has shape (n,)."""

    rmsf: np.ndarray  # Å
    log_error_scale: np.ndarray  # the expected error of log RMSF, up to a factor


class Estimate(NamedTuple):
    """RMSF and the ends of its 90% interval, in Å. Each array has shape (n,)."""

    rmsf: np.ndarray
    low: np.ndarray
    high: np.ndarray


class Solution(ABC):
    """One model's view of one molecule.

    Attributes
    ----------
    variant
        What made it, and so whose calibration applies: "springs", "set15" or "set16".
    calibration
        That variant's table of errors; None for a model that is still in training.
    network
        The factored springs, if the model has any. Its nodes are the residues, then the beads.
    """

    variant: str
    calibration: np.ndarray | None
    network: Network | None = None

    @abstractmethod
    def uncalibrated(self, variance: np.ndarray | None = None) -> Uncalibrated:
        """Predict, given each residue's mean square fluctuation in `network` under some fit.

        By default the fit is on every node.
        """

    def estimate(self, variance: np.ndarray | None = None) -> Estimate:
        """:meth:`uncalibrated`, with its interval."""
        if self.calibration is None:
            raise ValueError("this model has no calibration yet")
        rmsf, log_error_scale = self.uncalibrated(variance)
        return Estimate(rmsf, *interval_bounds(self.calibration, rmsf, log_error_scale))
