"""The scoring protocol: score each protein, then average, with intervals over proteins."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import stats

_MOMENTS = ["mean_true", "mean_predicted", "sd_true", "sd_predicted"]


def score(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """Pearson's r with its p-value, Spearman's, RMS (Eq. 7) and MAE, where both are known.

    >>> score(np.array([1.0, 2, 3, np.nan]), np.array([2.0, 3, 4, 9]))["rms"]
    1.0
    """
    known = np.isfinite(truth) & np.isfinite(predicted)
    x, y = truth[known].astype(float), predicted[known].astype(float)
    if len(x) < 3:
        return dict.fromkeys(["r", "p", "spearman", "rms", "mae", *_MOMENTS], np.nan) | {
            "n": len(x)
        }
    r = spearman = 0.0  # a constant tells nothing
    if np.ptp(x) and np.ptp(y):
        r, spearman = np.corrcoef(x, y)[0, 1], np.corrcoef(stats.rankdata([x, y], axis=1))[0, 1]
    half = len(x) / 2 - 1
    values = {
        "r": r,
        "p": 2 * stats.beta.sf((1 + abs(r)) / 2, half, half),
        "spearman": spearman,
        "rms": np.sqrt(np.mean((x - y) ** 2)),
        "mae": np.mean(np.abs(x - y)),
        **dict(zip(_MOMENTS, (x.mean(), y.mean(), x.std(), y.std()), strict=True)),
    }
    return {name: float(value) for name, value in values.items()} | {"n": len(x)}


def score_each(
    truth: Mapping[str, np.ndarray], predicted: Mapping[str, np.ndarray], **labels: object
) -> pd.DataFrame:
    """A row per predicted protein."""
    rows = [labels | {"id": name} | score(truth[name], predicted[name]) for name in predicted]
    return pd.DataFrame(rows)


def interval(values: np.ndarray | pd.Series) -> tuple[float, float, float]:
    """The mean over proteins and its 95% bootstrap interval."""
    x = np.asarray(values, float)
    x = x[np.isfinite(x)]
    if not len(x):
        return np.nan, np.nan, np.nan
    means = np.random.default_rng(0).choice(x, (2000, len(x))).mean(axis=1)
    return float(x.mean()), float(np.quantile(means, 0.025)), float(np.quantile(means, 0.975))


def paired(
    scores: pd.DataFrame, by: str, first: object, second: object, measure: str = "r"
) -> tuple[float, float, float]:
    """`first` minus `second`, protein by protein, with its interval."""
    wide = scores.pivot(index="id", columns=by, values=measure).reindex(columns=[first, second])
    return interval(wide.iloc[:, 0] - wide.iloc[:, 1])


def pooled_r(scores: pd.DataFrame) -> float:
    """Pearson's r over all residues at once, from each protein's moments."""
    scores = scores.dropna(subset="r")
    weight = scores["n"] / scores["n"].sum()
    x, y, sx, sy = (scores[name] for name in _MOMENTS)
    x, y = x - weight @ x, y - weight @ y
    spread = (weight @ (sx**2 + x**2)) * (weight @ (sy**2 + y**2))
    return float(weight @ (scores["r"] * sx * sy + x * y) / np.sqrt(spread))


def summary(scores: pd.DataFrame) -> dict[str, float]:
    """The protocol's figures for one method; NaN for those whose columns `scores` lacks."""
    scores = scores.reindex(columns=["r", "p", "spearman", "rms", "mae", "n", *_MOMENTS])
    figures = {"proteins": scores["r"].count()}
    for measure in "r", "rms":
        names = measure, f"{measure}_low", f"{measure}_high"
        figures |= dict(zip(names, interval(scores[measure]), strict=True))
    significant = scores["r"][scores["p"] < 0.05]
    return figures | {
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
