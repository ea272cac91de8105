"""Cross-validating a recipe. Its out-of-fold errors give a model's scores and its intervals."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from flexlib.corpora.corpus import Corpus
from flexlib.corpora.curation import RESOLVED, curate, usable
from flexlib.corpora.protein import Protein
from flexlib.corpora.simulated import as_resolved, as_simulated
from flexlib.elastic.threads import single_thread
from flexlib.evaluation.folds import Folds, out_of_fold
from flexlib.evaluation.metrics import score_each
from flexlib.io.errors import FlexlibError
from flexlib.models.intervals import calibrate, interval_bounds
from flexlib.models.model import Model
from flexlib.structures.molecule import Molecule
from flexlib.training.fitting import Task, fit_models
from flexlib.training.settings import AnyRecipe, Recipe

LEAST_RESOLVED = 0.7  # of a chain that trains the spring model; the scored ones have RESOLVED


@dataclass(frozen=True)
class TrainingSet:
    """The proteins that a recipe trains on, in folds of whole homology clusters.

    Attributes
    ----------
    scored
        The ids of those with enough residues resolved to be scored when they are held out.
    """

    proteins: list[Protein]
    folds: Folds
    scored: frozenset[str]

    @classmethod
    def of(cls, corpus: Corpus, recipe: AnyRecipe) -> "TrainingSet":
        """A corpus's sound train and validation chains."""
        curated = curate(corpus)
        scored = usable(curated)
        if scored["cluster"].nunique() < 2:
            raise FlexlibError(
                f"{corpus.path}: training needs two or more sound, unrelated proteins"
            )
        table = usable(curated, LEAST_RESOLVED if isinstance(recipe, Recipe) else RESOLVED)
        proteins = [corpus.protein(name) for name in table.index]
        return cls(proteins, Folds.by_cluster(table["cluster"]), frozenset(scored.index))

    def fold_tasks(self, recipe: AnyRecipe, only: Iterable[int] | None = None) -> list[Task]:
        """The fit behind each fold, or behind `only` some."""
        numbers = range(self.folds.count) if only is None else only
        return [Task(self.folds.split(self.proteins, number)[0], recipe) for number in numbers]


def predict_protein(
    model: Model,
    protein: Protein,
    alter: Callable[[Molecule], Molecule] = lambda same: same,
    build: bool = True,
) -> pd.DataFrame:
    """A row per residue of what was simulated, fitted whole as the MD was, with no interval yet.

    `alter` changes the molecule first, and without `build` its missing residues are unknown.
    The column `springs` is the network's own RMSF, where there is one.
    """
    molecule, truth = as_simulated(protein) if model.context and build else as_resolved(protein)
    with single_thread():
        solution = model.solve(alter(molecule))
        variance = solution.network.variance() if solution.network else None
        rmsf, log_error_scale = solution.uncalibrated(variance)
    columns = {
        "id": protein.id,
        "variant": solution.variant,
        "resolved": ~molecule.missing,
        "truth": truth,
        "rmsf": rmsf,
        "log_error_scale": log_error_scale,
        "springs": np.nan if variance is None else np.sqrt(variance),
    }
    return pd.DataFrame(columns)


def _without_bfactors(molecule: Molecule) -> Molecule:
    return replace(molecule, chain=replace(molecule.chain, crystallographic=False))


def predict_variants(model: Model, protein: Protein) -> pd.DataFrame:
    """`chosen` marks what a user would get. Set 16 is run beside set 15, to calibrate it too."""
    chosen = predict_protein(model, protein).assign(chosen=True)
    if chosen["variant"].iloc[0] != "set15":
        return chosen
    other = predict_protein(model, protein, _without_bfactors).assign(chosen=False)
    return pd.concat([chosen, other])


def cross_validate(
    training: TrainingSet,
    recipe: AnyRecipe,
    predict: Callable[[Model, Protein], pd.DataFrame] = predict_variants,
    only: Iterable[int] | None = None,
    jobs: int = -1,
) -> pd.DataFrame:
    """The rows of `predict` for each scored protein, by a model that never saw its fold."""
    only = None if only is None else list(only)
    fit_models(training.fold_tasks(recipe, only), jobs)  # side by side; the loop finds them cached

    def fit_and_predict(seen: list[Protein], held_out: list[Protein]) -> list[pd.DataFrame | None]:
        (model,) = fit_models([Task(seen, recipe)], jobs=1)
        return [predict(model, p) if p.id in training.scored else None for p in held_out]

    tables = out_of_fold(fit_and_predict, training.proteins, training.folds, only=only, jobs=1)
    residues = pd.concat(tables, ignore_index=True)
    return residues.assign(fold=residues["id"].map(training.folds.fold))


def calibration_of(residues: pd.DataFrame) -> np.ndarray:
    """The table of errors of these out-of-fold rows."""
    return calibrate(*residues[["truth", "rmsf", "log_error_scale"]].to_numpy().T)


def with_intervals(residues: pd.DataFrame) -> pd.DataFrame:
    """Add `low` and `high`. A fold's are calibrated on the errors of the other folds only."""
    residues = residues.assign(low=np.nan, high=np.nan)
    for (fold, variant), rows in residues.groupby(["fold", "variant"]):
        others = residues[residues["fold"] != fold]
        alike = others[others["variant"] == variant]
        if len(others):
            calibration = calibration_of(alike if len(alike) else others)
            ends = interval_bounds(calibration, *rows[["rmsf", "log_error_scale"]].to_numpy().T)
            residues.loc[rows.index, ["low", "high"]] = np.column_stack(ends)
    return residues


def score_proteins(residues: pd.DataFrame, column: str = "rmsf", **labels: object) -> pd.DataFrame:
    """Per-protein scores of a column against `truth`."""
    proteins = {str(name): rows for name, rows in residues.groupby("id", sort=False)}
    truth = {name: rows["truth"].to_numpy() for name, rows in proteins.items()}
    predicted = {name: rows[column].to_numpy() for name, rows in proteins.items()}
    return score_each(truth, predicted, **labels)
