"""90% intervals from out-of-fold errors.

An error is the log of truth over prediction, in units of the model's own expected error. Its 5th
and 95th percentiles are taken in bins of predicted size, so that large and small predictions are
both covered.
"""

import numpy as np

LEAST_RMSF = 0.05  # Å; keeps the logarithm of a measured value finite
_TAILS = (0.05, 0.95)
_RESIDUES_PER_BIN = 2000
_MOST_BINS = 8


def calibrate(truth: np.ndarray, rmsf: np.ndarray, log_error_scale: np.ndarray) -> np.ndarray:
    """Rows of log size, lower and upper percentile, shape (3, bins)."""
    known = np.isfinite(truth)
    size = np.log(rmsf[known])
    errors = (np.log(truth[known].clip(LEAST_RMSF)) - size) / log_error_scale[known]
    count = np.clip(len(size) // _RESIDUES_PER_BIN, 1, _MOST_BINS)
    bins = np.array_split(np.argsort(size), count)
    return np.column_stack([[np.median(size[b]), *np.quantile(errors[b], _TAILS)] for b in bins])


def interval_bounds(
    calibration: np.ndarray, rmsf: np.ndarray, log_error_scale: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The interval's lower and upper end in Å. It always holds the prediction."""
    sizes, lower, upper = calibration
    below = np.interp(np.log(rmsf), sizes, lower.clip(max=0))
    above = np.interp(np.log(rmsf), sizes, upper.clip(min=0))
    return rmsf * np.exp(below * log_error_scale), rmsf * np.exp(above * log_error_scale)
