"""The scoring protocol: score each protein, then average, with intervals over proteins."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

SIGNIFICANT = 0.05  # the paper's threshold on a protein's p-value
RESAMPLES = 9999
_FEWEST_RESIDUES = 3  # any two points lie on a line
_ROUNDING = 1e-10  # values that differ by a smaller share than this are equal
_MOMENTS = ["mean_true", "mean_predicted", "sd_true", "sd_predicted"]
_MEASURES = ["r", "p", "spearman", "rms", "mae", *_MOMENTS]


class Interval(NamedTuple):
    """A mean over proteins, and the ends of its 95% confidence interval."""

    mean: float
    low: float
    high: float


def _is_flat(profile: np.ndarray) -> bool:
    return bool(np.ptp(profile) <= _ROUNDING * np.abs(profile).max())


def score(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """Pearson's r with its p-value, Spearman's, RMS (Eq. 7) and MAE, where both are known.

    >>> score(np.array([1.0, 2, 3, np.nan]), np.array([2.0, 3, 4, 9]))["rms"]
    1.0
    """
    known = np.isfinite(truth) & np.isfinite(predicted)
    truth, predicted = truth[known].astype(float), predicted[known].astype(float)
    if len(truth) < _FEWEST_RESIDUES:
        return dict.fromkeys(_MEASURES, np.nan) | {"n": len(truth)}

    if _is_flat(truth) or _is_flat(predicted):
        r, p, spearman = 0.0, 1.0, 0.0  # it tells nothing, and must count against the method
    else:
        r, p = stats.pearsonr(truth, predicted)
        spearman = stats.spearmanr(truth, predicted).statistic
    error = predicted - truth
    measures = {
        "r": r,
        "p": p,
        "spearman": spearman,
        "rms": np.sqrt(np.mean(error**2)),
        "mae": np.mean(np.abs(error)),
        "mean_true": truth.mean(),
        "mean_predicted": predicted.mean(),
        "sd_true": truth.std(),
        "sd_predicted": predicted.std(),
    }
    return {name: float(value) for name, value in measures.items()} | {"n": len(truth)}


def score_each(
    truth: Mapping[str, np.ndarray], predicted: Mapping[str, np.ndarray], **labels: object
) -> pd.DataFrame:
    """A row per predicted protein: the `labels`, its id and its :func:`score`."""
    rows = [labels | {"id": name} | score(truth[name], predicted[name]) for name in predicted]
    return pd.DataFrame(rows)


def coverage(truth: ArrayLike, low: ArrayLike, high: ArrayLike) -> float:
    """The share of the known values that lie inside their prediction intervals.

    >>> coverage([1.0, 5.0, np.nan], low=[0, 0, 0], high=[2, 2, 2])
    0.5
    """
    truth, low, high = np.asarray(truth), np.asarray(low), np.asarray(high)
    known = np.isfinite(truth)
    inside = (low <= truth) & (truth <= high)
    return float(inside[known].mean()) if known.any() else np.nan


def interval(values: ArrayLike) -> Interval:
    """The mean over proteins and its 95% percentile bootstrap interval. NaN is left out.

    The same values give the same interval, in any order. One value has no interval.
    """
    sample = np.asarray(values, float)
    sample = np.sort(sample[np.isfinite(sample)])
    if len(sample) < 2:
        return Interval(float(sample[0]) if len(sample) else np.nan, np.nan, np.nan)
    low, high = stats.bootstrap(
        [sample], np.mean, n_resamples=RESAMPLES, batch=1000, method="percentile", rng=0
    ).confidence_interval
    return Interval(float(sample.mean()), float(low), float(high))


def paired_difference(
    scores: pd.DataFrame, by: str, first: object, second: object, measure: str = "r"
) -> Interval:
    """The `measure` of `first` minus that of `second`, over the proteins that have both.

    `scores` has a row per protein and method, and its column `by` names the method.
    """
    by_method = scores.pivot(index="id", columns=by, values=measure)
    both = by_method.reindex(columns=[first, second])
    return interval(both.iloc[:, 0] - both.iloc[:, 1])


def pooled_r(scores: pd.DataFrame) -> float:
    """Pearson's r over all residues at once, from each protein's means and deviations."""
    scores = scores.dropna(subset="r")
    weight = scores["n"] / scores["n"].sum()
    offset_true = scores["mean_true"] - weight @ scores["mean_true"]
    offset_predicted = scores["mean_predicted"] - weight @ scores["mean_predicted"]
    # Each pooled moment is the one within the proteins plus the one between them.
    variance_true = weight @ (scores["sd_true"] ** 2 + offset_true**2)
    variance_predicted = weight @ (scores["sd_predicted"] ** 2 + offset_predicted**2)
    within = scores["r"] * scores["sd_true"] * scores["sd_predicted"]
    covariance = weight @ (within + offset_true * offset_predicted)
    return float(covariance / np.sqrt(variance_true * variance_predicted))


def summary(scores: pd.DataFrame) -> dict[str, float]:
    """The protocol's figures for one method; NaN for those whose columns `scores` lacks."""
    scores = scores.reindex(columns=[*_MEASURES, "n"])
    r, rms = interval(scores["r"]), interval(scores["rms"])
    significant = scores["r"][scores["p"] < SIGNIFICANT]
    return {
        "proteins": scores["r"].count(),
        "r": r.mean,
        "r_low": r.low,
        "r_high": r.high,
        "rms": rms.mean,
        "rms_low": rms.low,
        "rms_high": rms.high,
        "median_r": scores["r"].median(),
        "spearman": scores["spearman"].mean(),
        "mae": scores["mae"].mean(),
        "pooled_r": pooled_r(scores) if scores["n"].count() else np.nan,
        "significant": len(significant),
        "r_significant": significant.mean(),
    }


def summarise(scores: pd.DataFrame, by: str | list[str]) -> pd.DataFrame:
    """:func:`summary` for each group, in order of appearance and indexed by it."""
    rows = {key: summary(group) for key, group in scores.groupby(by, sort=False)}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(by)
