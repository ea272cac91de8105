"""90% intervals from out-of-fold errors.

An error is the log of truth over prediction, in units of the model's own expected error. Its 5th
and 95th percentiles are taken in bins of predicted size, so that large and small predictions are
both covered.
"""

import numpy as np

_TAILS = (0.05, 0.95)


def calibrate(truth: np.ndarray, rmsf: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """Rows of log size, lower and upper percentile, shape (3, bins)."""
    known = np.isfinite(truth)
    size = np.log(rmsf[known])
    errors = (np.log(truth[known].clip(0.05)) - size) / doubt[known]
    bins = np.array_split(np.argsort(size), int(np.clip(len(size) // 2000, 1, 8)))
    return np.array([[np.median(size[b]), *np.quantile(errors[b], _TAILS)] for b in bins]).T


def interval_bounds(calibration: np.ndarray, rmsf: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """The interval's ends in Å, shape (2, n). It always holds the prediction."""
    knots, lower, upper = calibration
    ends = [np.interp(np.log(rmsf), knots, q) for q in (lower.clip(max=0), upper.clip(min=0))]
    return rmsf * np.exp(np.array(ends) * doubt)
