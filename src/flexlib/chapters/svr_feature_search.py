"""Chapter 4: the paper's feature sets, a search for better ones, and checks of its settings."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from flexlib.chapters import paper
from flexlib.chapters.claims import Claim
from flexlib.chapters.inputs import StudyData, Tables, common_features
from flexlib.chapters.results import Results
from flexlib.chapters.svr_validation import (
    RESIDUES_PER_FIT,
    SvrCrossValidation,
    cached_svr,
    development_chains,
)
from flexlib.descriptors.sets import SETS
from flexlib.evaluation.folds import Folds, out_of_fold
from flexlib.evaluation.metrics import interval, paired_difference

SETTINGS = {"residues_per_fit": RESIDUES_PER_FIT}

TRIED_SETTINGS = {
    "c": (1, 8, 64, 256),
    "gamma": (0.1, 0.3, 1, 3, 10),
    "epsilon": (0.1, 0.25, 0.5, 1),
}
LEARNING_CURVE = (500, 2000, RESIDUES_PER_FIT, 20_000, 32_000)  # residues in a fit

# The search judges each candidate by one quick fit, on a quarter of its training clusters.
SEARCH_RESIDUES, SEARCH_FOLDS = 2000, 4
MOST_FEATURES, LEAST_GAIN = 6, 0.001  # it stops at this many, or at a smaller gain in r

# With these a learner that can memorise is able to tell which protein a residue is from.
IDENTIFYING_FEATURES = ["distance_sq", "gnm", "gnm_16"]
_SCORES = ["id", "r", "p", "rms"]


def _possible_sets(table: pd.DataFrame) -> dict[int, list[str]]:
    """The paper's sets for which every chain has the features."""
    available = set(common_features(table))
    return {number: names for number, names in SETS.items() if available.issuperset(names)}


def sets(data: StudyData) -> Tables:
    """Table 2, each set with and without GNM, and GNM alone on the same chains."""
    validation = SvrCrossValidation.on(data, development_chains(data))
    scores = []
    for number, names in _possible_sets(validation.table).items():
        scores.append(validation.score(validation.predict(names), set=number, gnm=False))
        scores.append(validation.score(validation.predict([*names, "gnm"]), set=number, gnm=True))
    gnm_alone = validation.score(validation.features(["gnm"])[:, 0])
    return {
        "scores": pd.concat(scores)[["set", "gnm", *_SCORES]],
        "gnm": gnm_alone[["id", "r", "p"]],
    }


def forward_selection(validation: SvrCrossValidation, candidates: list[str]) -> dict[str, float]:
    """Add whichever feature helps most, until none does. Gives each pick with the r it reached."""

    def mean_r(names: list[str]) -> float:
        predicted = validation.predict(names, only=[0], residues=SEARCH_RESIDUES)
        return float(validation.score(predicted)["r"].mean())

    picked: dict[str, float] = {}
    reached = -np.inf
    while len(picked) < MOST_FEATURES:
        trials = {name: mean_r([*picked, name]) for name in candidates if name not in picked}
        best = max(trials, key=trials.__getitem__)
        if trials[best] < reached + LEAST_GAIN:
            break
        picked[best] = reached = trials[best]
    return picked


def search(data: StudyData) -> Tables:
    """Forward selection inside each training set, scored on the fold that it never saw."""
    table = development_chains(data)
    outer, candidates = SvrCrossValidation.on(data, table), common_features(table)
    outer.features(candidates)  # computed now, and not by several threads at once
    picks = {}

    def select_and_predict(training: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        proteins = outer.folds.fold.index[training].unique()
        inner = SvrCrossValidation.on(replace(data, jobs=1), table.loc[proteins], SEARCH_FOLDS)
        picked = forward_selection(inner, candidates)
        picks[outer.folds.fold.iloc[held_out[0]]] = picked
        x = outer.features(list(picked))
        return cached_svr(x[training], outer.rmsf[training], x[held_out])

    rows = np.arange(len(outer.rmsf))
    predicted = out_of_fold(select_and_predict, rows, outer.folds, jobs=data.jobs, prefer="threads")
    steps = [
        {"fold": fold, "step": step, "feature": feature, "inner_r": r}
        for fold in sorted(picks)
        for step, (feature, r) in enumerate(picks[fold].items(), 1)
    ]
    return {"steps": pd.DataFrame(steps), "scores": outer.score(np.array(predicted))[_SCORES]}


def _extra_trees(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    from sklearn.ensemble import ExtraTreesRegressor

    known = np.isfinite(y)
    forest = ExtraTreesRegressor(n_estimators=30, min_samples_leaf=2, random_state=0)
    return forest.fit(x[known], y[known]).predict(new)


def _leak(by_cluster: SvrCrossValidation, names: list[str]) -> pd.DataFrame:
    """Two learners, in honest folds and in folds of shuffled residues."""
    fold = by_cluster.folds.fold
    shuffled = pd.Series(np.random.default_rng(0).permutation(fold), fold.index)
    by_residue = replace(by_cluster, folds=Folds(shuffled))
    scores = []
    for split, validation in ("by cluster", by_cluster), ("by residue", by_residue):
        predictions = {
            "SVR": validation.predict(names),
            "Extra trees": validation.predict([*names, *IDENTIFYING_FEATURES], _extra_trees),
        }
        for learner, predicted in predictions.items():
            scores.append(validation.score(predicted, learner=learner, split=split))
    return pd.concat(scores)[["learner", "split", *_SCORES]]


def tuning(data: StudyData) -> Tables:
    """C, γ and ε one at a time; the learning curve; and folds by residue against by cluster."""
    validation = SvrCrossValidation.on(data, development_chains(data))
    number = 15 if 15 in _possible_sets(validation.table) else 16  # the paper's choices
    names = SETS[number]

    settings = []
    for setting, values in TRIED_SETTINGS.items():
        for value in values:
            changed: dict[str, Any] = {setting: float(value)}
            predicted = validation.predict(names, **changed)
            settings.append(validation.score(predicted, setting=setting, value=value))
    curve = [
        validation.score(validation.predict(names, residues=size), residues=size)
        for size in LEARNING_CURVE
    ]
    return {
        "settings": pd.concat(settings)[["setting", "value", *_SCORES]].assign(set=number),
        "curve": pd.concat(curve)[["residues", *_SCORES]],
        "leak": _leak(validation, names),
    }


def claims(results: Results) -> dict[str, Claim]:
    """The paper's claims about its SVR, from the step `sets`."""
    theirs, scores = paper.TABLE_2, results["scores"].query("not gnm")
    set_12, set_15 = scores.query("set == 12"), scores.query("set == 15")
    return {
        "r": Claim(
            "The SVR follows MD (set 15)",
            "Mean r",
            "Table 2",
            theirs["r"][15],
            interval(set_15["r"]),
            "at least",
        ),
        "rms": Claim(
            "It is right to about 1 Å (set 12)",
            "Mean RMS (Å)",
            "Table 2",
            theirs["rms"][12],
            interval(set_12["rms"]),
            "at most",
        ),
        "within": Claim(
            "Most proteins are within 1 Å (set 12)",
            "Share of chains",
            "Fig. 4",
            paper.WITHIN_ONE_ANGSTROM,
            interval(set_12["rms"] <= 1),
            "at least",
        ),
        "bfactor": Claim(
            "B-factors help it (sets 9, 8)",
            "Difference in r",
            "Table 2",
            theirs["r"][9] - theirs["r"][8],
            paired_difference(scores, "set", 9, 8),
        ),
    }
