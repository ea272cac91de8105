"""Study steps on the paper's SVR: its feature sets, a search, and checks of its settings."""

import numpy as np
import pandas as pd
from joblib import delayed

from flexlib.chapters.inputs import Inputs, Tables
from flexlib.chapters.svr_validation import RESIDUES, SvrCrossValidation, fit_and_apply, in_parallel

_SETTINGS = {"c": (1, 8, 64, 256), "gamma": (0.1, 0.3, 1, 3, 10), "epsilon": (0.1, 0.25, 0.5, 1)}
_CURVE = (500, 2000, RESIDUES, 20_000, 32_000)
_SEARCH_RESIDUES, _SEARCH_STEPS, _LEAST_GAIN = 2000, 6, 0.001
_BRIEF = ["id", "r", "p", "rms"]


def sets(inputs: Inputs) -> Tables:
    """Table 2, each set with and without GNM, and GNM alone on the same chains."""
    bench = SvrCrossValidation.of(inputs)
    scores = [
        bench.score(bench.predict(names + ["gnm"] * with_gnm), set=number, gnm=with_gnm)
        for number, names in bench.sets.items()
        for with_gnm in (False, True)
    ]
    alone = bench.score(bench.x(["gnm"])[:, 0])
    return {"scores": pd.concat(scores)[["set", "gnm", *_BRIEF]], "gnm": alone[["id", "r", "p"]]}


def _trial(
    bench: SvrCrossValidation, x: np.ndarray, train: np.ndarray, test: np.ndarray, residues: int
) -> np.ndarray:
    predicted = np.full(len(x), np.nan)
    predicted[test] = fit_and_apply(x[train], bench.y[train], x[test], residues=residues)
    return predicted


def search(inputs: Inputs) -> Tables:
    """Forward selection inside each training set, scored on the fold that it never saw."""
    bench, steps = SvrCrossValidation.of(inputs), []
    columns = {name: bench.x([name]) for name in inputs.available(bench.table)}
    count, predicted = bench.fold.max() + 1, np.empty(len(bench.y))
    for outer in range(count):
        held, judge = bench.fold == outer, bench.fold == (outer + 1) % count
        chosen, best = list[str](), -1.0
        while len(chosen) < _SEARCH_STEPS:
            options = [name for name in columns if name not in chosen]
            stacks = (np.hstack([columns[n] for n in [*chosen, name]]) for name in options)
            calls = (
                delayed(_trial)(bench, x, ~held & ~judge, judge, _SEARCH_RESIDUES) for x in stacks
            )
            inner = [bench.score(values)["r"].mean() for values in in_parallel(calls)]
            if max(inner) < best + _LEAST_GAIN:
                break
            best = max(inner)
            chosen.append(options[int(np.argmax(inner))])
            steps.append(
                {"fold": outer, "step": len(chosen), "feature": chosen[-1], "inner_r": best}
            )
        predicted[held] = _trial(bench, bench.x(chosen), ~held, held, RESIDUES)[held]
    return {"steps": pd.DataFrame(steps), "scores": bench.score(predicted)[_BRIEF]}


def tuning(inputs: Inputs) -> Tables:
    """C, γ and ε one at a time; the learning curve; and folds by residue against by cluster."""
    from sklearn.ensemble import ExtraTreesRegressor

    bench = SvrCrossValidation.of(inputs)
    names = bench.sets[bench.best_set]
    settings = [
        bench.score(
            bench.predict(names, None, **{setting: float(value)}), setting=setting, value=value
        )
        for setting, values in _SETTINGS.items()
        for value in values
    ]
    curve = [bench.score(bench.predict(names, residues=size), residues=size) for size in _CURVE]

    leak, x, known = [], bench.x(names), np.isfinite(bench.y)
    shuffled = np.random.default_rng(0).permutation(bench.fold)
    for split, fold in ("by cluster", bench.fold), ("by residue", shuffled):
        leak.append(bench.score(bench.predict(names, fold), learner="SVR", split=split))
        # A learner that can memorise, given what identifies a place in a protein.
        placed, predicted = (
            np.hstack([x, bench.x(["distance_sq", "gnm", "gnm_16"])]),
            np.empty(len(x)),
        )
        for held in (fold == index for index in np.unique(fold)):
            forest = ExtraTreesRegressor(30, min_samples_leaf=2, random_state=0, n_jobs=-1)
            forest.fit(placed[~held & known], bench.y[~held & known])
            predicted[held] = forest.predict(placed[held])
        leak.append(bench.score(predicted, learner="Extra trees", split=split))
    return {
        "settings": pd.concat(settings)[["setting", "value", *_BRIEF]].assign(set=bench.best_set),
        "curve": pd.concat(curve)[["residues", *_BRIEF]],
        "leak": pd.concat(leak)[["learner", "split", *_BRIEF]],
    }
