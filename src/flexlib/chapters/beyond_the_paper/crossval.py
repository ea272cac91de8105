"""Five-fold cross-validation of the default model: scores, calibration and the worst failures."""

from dataclasses import asdict, replace
from functools import partial

import numpy as np
import pandas as pd

from flexlib.chapters.inputs import StudyData, Tables, profile_table
from flexlib.corpora.curation import curate
from flexlib.corpora.protein import Protein
from flexlib.evaluation.baselines import boosted_trees
from flexlib.evaluation.folds import out_of_fold
from flexlib.evaluation.metrics import coverage, score_each
from flexlib.models.intervals import LEAST_RMSF
from flexlib.structures.molecule import Molecule
from flexlib.training.crossval import (
    TrainingSet,
    cross_validate,
    predict_protein,
    score_proteins,
    with_intervals,
)
from flexlib.training.settings import Recipe, SvrRecipe

SETTINGS = asdict(Recipe())
_NOISE = 0.3  # Å
_WORST = 4  # chains to draw


def _shaken(molecule: Molecule) -> Molecule:
    atoms = molecule.chain.atoms
    noise = np.random.default_rng(0).normal(0, _NOISE, atoms.shape)
    noise[molecule.missing] = 0
    return replace(molecule, chain=replace(molecule.chain, atoms=atoms + noise))


def _trace(molecule: Molecule) -> Molecule:
    return replace(molecule, chain=molecule.chain.trace())


def _robustness(training: TrainingSet) -> list[pd.DataFrame]:
    """Scores when the input is poorer."""
    poorer = {
        f"{_NOISE} Å of noise": partial(predict_protein, alter=_shaken),
        "C-alpha only": partial(predict_protein, alter=_trace),
        "No sequence record": partial(predict_protein, build=False),
    }
    return [
        score_proteins(cross_validate(training, Recipe(), predict).query("resolved"), method=name)
        for name, predict in poorer.items()
    ]


def _trees(training: TrainingSet, jobs: int) -> pd.DataFrame:
    def fit_and_predict(seen: list[Protein], held_out: list[Protein]) -> list[np.ndarray]:
        return list(map(boosted_trees(seen), held_out))

    profiles = out_of_fold(fit_and_predict, training.proteins, training.folds, jobs=jobs)
    truth = {protein.id: protein.rmsf for protein in training.proteins}
    predicted = dict(zip(truth, profiles, strict=True))
    scored = {name: values for name, values in predicted.items() if name in training.scored}
    return score_each(truth, scored, method="Boosted trees")


def _describe_intervals(rows: pd.DataFrame) -> pd.Series:
    figures = {
        "residues": len(rows),
        "rmsf": rows["rmsf"].mean(),
        "inside": coverage(rows["truth"], rows["low"], rows["high"]),
        "width": (rows["high"] - rows["low"]).mean(),
        "log_width": np.log(rows["high"] / rows["low"]).mean(),
        "log_error": np.abs(np.log(rows["truth"].clip(LEAST_RMSF) / rows["rmsf"])).mean(),
    }
    return pd.Series(figures)


def _calibration(residues: pd.DataFrame, method: str) -> pd.DataFrame:
    """The intervals of the resolved residues (all, by size, by width) and of the missing ones."""
    residues = residues.dropna(subset="truth")
    resolved, missing = residues.query("resolved"), residues.query("not resolved")

    def equal_bins(values: pd.Series, count: int) -> pd.Series:
        return pd.qcut(values.rank(method="first"), count, labels=False)

    groups = {
        "all": [(0, resolved)],
        "size": list(resolved.groupby(equal_bins(resolved["rmsf"], 3))),
        "width": list(resolved.groupby(equal_bins(resolved["high"] / resolved["low"], 10))),
        "missing": [(0, missing)] if len(missing) else [],
    }
    return pd.DataFrame(
        {"method": method, "by": by, "bin": number, **_describe_intervals(rows)}
        for by, bins in groups.items()
        for number, rows in bins
    )


def _failure(protein: Protein, resolved: pd.DataFrame, r: float) -> pd.DataFrame:
    rmsf, low, high = resolved[resolved["id"] == protein.id][["rmsf", "low", "high"]].to_numpy().T
    table = profile_table(protein, flexlib=rmsf, low=low, high=high)
    return table.assign(title=f"{protein.id}: r = {r:.2f}")


def crossval(data: StudyData) -> Tables:
    """`scores` is of the resolved residues, and `whole` of whole chains."""
    training = TrainingSet.of(data.md, Recipe())
    ours = with_intervals(cross_validate(training, Recipe(), jobs=data.jobs))
    svr = cross_validate(TrainingSet.of(data.md, SvrRecipe()), SvrRecipe(), jobs=data.jobs)
    svr = with_intervals(svr).query("chosen")
    resolved = ours.query("resolved")
    our_scores = score_proteins(resolved, method="flexlib")
    scores = [
        our_scores,
        score_proteins(resolved, "springs", method="Springs alone"),
        score_proteins(svr, method="SVR"),
        _trees(training, data.jobs),
        *_robustness(training),
    ]
    facts = curate(data.md)[["length", "resolved", "atoms", "origin", "cath_class"]]
    worst = our_scores.nsmallest(_WORST, "r")[["id", "r"]].to_numpy()
    return {
        "scores": pd.concat(scores),
        "whole": score_proteins(ours, method="flexlib"),
        "proteins": facts.assign(fold=training.folds.fold).loc[our_scores["id"]].reset_index(),
        "calibration": pd.concat([_calibration(ours, "flexlib"), _calibration(svr, "SVR")]),
        "_profiles": pd.concat(_failure(data.md.protein(name), resolved, r) for name, r in worst),
    }
