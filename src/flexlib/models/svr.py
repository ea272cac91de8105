"""The paper's support vector regression: fitted by scikit-learn, kept and run as plain arrays."""

from collections.abc import Mapping

import numpy as np
from scipy.spatial.distance import cdist

_LEAST_PREDICTED = 0.2  # Å; a regression may go below zero, and a residue cannot
_ROWS_AT_ONCE = 64  # so that a block of the kernel stays in the processor's cache


def fit_svr(
    x: np.ndarray,
    y: np.ndarray,
    residues: int,
    c: float = 64.0,
    gamma: float = 1.0,
    epsilon: float = 0.5,
    seed: int = 0,
) -> dict[str, np.ndarray]:
    """Fit an RBF machine to at most `residues` random rows. The defaults are the paper's.

    The paper names no scaling; each feature is mapped to [0, 1] over the training rows.
    """
    from sklearn.svm import SVR

    known = np.flatnonzero(np.isfinite(y))
    rows = np.random.default_rng(seed).permutation(known)[:residues]
    x = np.ma.masked_invalid(x[rows])
    scaling = {
        "least": x.min(axis=0).filled(0),
        "span": x.ptp(axis=0).filled(0).clip(1e-9),
        "typical": x.mean(axis=0).filled(0),
    }
    machine = SVR(C=c, gamma=gamma, epsilon=epsilon).fit(_scale(scaling, x.filled(np.nan)), y[rows])
    return scaling | {
        "vectors": machine.support_vectors_,
        "weights": machine.dual_coef_[0],
        "intercept": machine.intercept_,
        "gamma": np.array([gamma]),
    }


def _scale(machine: Mapping[str, np.ndarray], x: np.ndarray) -> np.ndarray:
    """A missing value becomes the typical one; one past the training range, its end."""
    filled = np.where(np.isnan(x), machine["typical"], x)
    return ((filled - machine["least"]) / machine["span"]).clip(0, 1)


def apply_svr(machine: Mapping[str, np.ndarray], x: np.ndarray) -> np.ndarray:
    """Predict RMSF in Å for the rows of `x`."""
    scaled, sums = _scale(machine, x), []
    for start in range(0, len(x), _ROWS_AT_ONCE):
        kernel = cdist(scaled[start : start + _ROWS_AT_ONCE], machine["vectors"], "sqeuclidean")
        kernel *= -machine["gamma"]
        sums.append(np.exp(kernel, out=kernel) @ machine["weights"])
    return (np.concatenate(sums) + machine["intercept"]).clip(_LEAST_PREDICTED)
