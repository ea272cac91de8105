"""The slow steps: cross-validation and ablation of the default model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from flexlib.chapters.inputs import Inputs, Tables, profiles
from flexlib.corpora.curation import curate
from flexlib.elastic.threads import single_thread
from flexlib.evaluation.baselines import boosted_trees
from flexlib.evaluation.metrics import score_each
from flexlib.models.model import Model
from flexlib.structures.chain import Chain
from flexlib.training.settings import Recipe, SvrRecipe
from flexlib.training.train import AnyRecipe, Split, covered, fit_all, held_out, scores_of

# The ablation changes one thing at a time in a quicker recipe, on two of the five folds.
QUICK = Recipe(members=1, epochs=6)
ABLATIONS = {
    "Nothing": QUICK,
    "Another seed": replace(QUICK, seed=1),
    "No spring solver": replace(QUICK, solver=False),
    "No second target": replace(QUICK, bfactor_weight=0.0),
    "No noise or hidden atoms": replace(QUICK, noise=0.0, hide_atoms=0.0),
}
ABLATION_FOLDS = 2


def fold_models(split: Split, recipe: AnyRecipe) -> list[Model]:
    """A model for each fold: the very fits that ``flexlib train`` caches."""
    return fit_all([(split.outside(fold), recipe) for fold in range(split.count)], -1)


def _shaken(chain: Chain) -> Chain:
    noise = np.random.default_rng(0).normal(0, 0.3, chain.atoms.shape)
    return replace(chain, atoms=chain.atoms + noise)


def _calibration(residues: pd.DataFrame, method: str) -> pd.DataFrame:
    """Coverage, width and error: overall, in thirds by size, and in tenths by stated doubt."""
    rows = residues.dropna(subset="truth").assign(
        inside=covered(residues),
        width=lambda t: t["high"] - t["low"],
        error=lambda t: (t["truth"] - t["rmsf"]).abs(),
        log_error=lambda t: np.log(t["truth"].clip(0.05) / t["rmsf"]).abs(),
        log_width=lambda t: np.log(t["high"] / t["low"]),
    )
    groups = {
        "all": np.zeros(len(rows), int),
        "size": pd.qcut(rows["rmsf"].rank(method="first"), 3, labels=False),
        "doubt": pd.qcut(rows["log_width"].rank(method="first"), 10, labels=False),
    }
    columns = ["rmsf", "inside", "width", "error", "log_error", "log_width"]
    means = {by: rows[columns].groupby(np.asarray(bins)).mean() for by, bins in groups.items()}
    return pd.concat(means, names=["by", "bin"]).reset_index().assign(method=method)


def crossval(inputs: Inputs) -> Tables:
    """Five-fold scores, calibration, robustness and the worst failures."""
    split, table = Split.of(inputs.md), curate(inputs.md)
    models = fold_models(split, Recipe())
    ours = held_out(split, models)
    svr = held_out(split, fold_models(split, SvrRecipe())).query("chosen")
    scores = [scores_of(ours, method="flexlib"), scores_of(svr, method="SVR")]

    truth = {protein.id: protein.rmsf for protein in split.proteins}
    for fold, model in enumerate(models):
        predictors: dict[str, Callable[[Chain], np.ndarray]] = {
            "Boosted trees": boosted_trees(split.outside(fold)),
            "0.3 Å of noise": lambda c, m=model: m.estimate(_shaken(c)).rmsf,  # type: ignore[misc]
            "C-alpha only": lambda c, m=model: m.estimate(c.trace()).rmsf,  # type: ignore[misc]
            "Springs alone": lambda c, m=model: m.estimate(c).network.variance() ** 0.5,  # type: ignore[misc]
        }
        for method, predictor in predictors.items():
            with single_thread():
                values = {p.id: predictor(p.chain) for p in split.inside(fold)}
            scores.append(score_each(truth, values, method=method))

    facts = table[["length", "resolved", "atoms", "origin", "cath_class"]].assign(fold=split.fold)
    worst = [
        profiles(inputs.md.protein(name), flexlib=rows["rmsf"].to_numpy()).assign(
            low=rows["low"].to_numpy(), high=rows["high"].to_numpy(), title=f"{name}: r = {r:.2f}"
        )
        for name, r in scores[0].nsmallest(4, "r")[["id", "r"]].to_numpy()
        for rows in [ours[ours["id"] == name]]
    ]
    return {
        "scores": pd.concat(scores),
        "proteins": facts.loc[list(truth)].reset_index(),
        "calibration": pd.concat([_calibration(ours, "flexlib"), _calibration(svr, "SVR")]),
        "_profiles": pd.concat(worst),
    }


def ablation(inputs: Inputs) -> Tables:
    """What each ingredient is worth."""
    split = Split.of(inputs.md)
    tasks = [(split.outside(f), r) for r in ABLATIONS.values() for f in range(ABLATION_FOLDS)]
    models, scores = iter(fit_all(tasks, -1)), []
    for change in ABLATIONS:
        residues = held_out(split, [next(models) for _ in range(ABLATION_FOLDS)])
        scores.append(scores_of(residues, change=change))
    return {"scores": pd.concat(scores)[["change", "id", "r", "rms"]]}
