"""Cross-validating the paper's SVR on any choice of features, with every fit cached."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from flexlib.chapters.inputs import MissingInputError, StudyData, most_complete_chains
from flexlib.descriptors.registry import feature_matrix
from flexlib.evaluation.folds import FOLDS, Folds, out_of_fold
from flexlib.evaluation.metrics import score_each
from flexlib.io.cache import cache_key, compute_unless_stored, load_arrays, save_arrays
from flexlib.io.ids import cache_folder
from flexlib.models.svr import apply_svr, fit_svr

RESIDUES_PER_FIT = 8000  # the learning curve shows what more would add
FEWEST_CLUSTERS = 3  # one to hold out, and two for the search's folds within the rest

# From training features, their RMSF and new features to the new rows' RMSF.
Learner = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def cached_svr(
    x: np.ndarray, y: np.ndarray, new: np.ndarray, residues: int = RESIDUES_PER_FIT, **settings: Any
) -> np.ndarray:
    """Fit the SVR on (x, y) and predict for `new`, or recall having done so."""

    def fit_and_predict() -> dict[str, np.ndarray]:
        return {"rmsf": apply_svr(fit_svr(x, y, residues, **settings), new)}

    key = cache_key(x, y, new, residues, settings, code=["flexlib.models.svr"])
    path = cache_folder() / "study" / f"{key}.npz"
    return compute_unless_stored(path, fit_and_predict, save_arrays, load_arrays)["rmsf"]


def development_chains(data: StudyData) -> pd.DataFrame:
    """The chains on which features and settings are chosen. No test chain is among them."""
    table = most_complete_chains(data.curated.query("split != 'test'"))
    if table["cluster"].nunique() < FEWEST_CLUSTERS:
        raise MissingInputError("three unrelated training chains")
    return table


@dataclass(frozen=True, eq=False)
class SvrCrossValidation:
    """Curated chains as stacked residues, in folds of whole clusters.

    Attributes
    ----------
    rmsf
        From MD, for each residue.
    folds
        Of each residue, indexed by its protein.
    """

    data: StudyData
    table: pd.DataFrame
    rmsf: np.ndarray
    folds: Folds

    @classmethod
    def on(cls, data: StudyData, table: pd.DataFrame, count: int = FOLDS) -> "SvrCrossValidation":
        """Stack the chains of a curated table, and deal them into `count` folds."""
        profiles = list(data.md_rmsf(table).values())
        lengths = [len(profile) for profile in profiles]
        folds = Folds.by_cluster(table["cluster"], count).per_residue(lengths)
        return cls(data, table, np.concatenate(profiles), folds)

    def features(self, names: Sequence[str]) -> np.ndarray:
        """The feature matrix, a row per residue."""
        each = (self.data.features(protein) for protein in self.table.index)
        return np.vstack([feature_matrix(columns, names) for columns in each])

    def predict(
        self,
        names: Sequence[str],
        learner: Learner = cached_svr,
        only: Iterable[int] | None = None,
        **settings: Any,
    ) -> np.ndarray:
        """Each residue's out-of-fold prediction; NaN outside the folds in `only`, if given."""
        x, learn = self.features(names), partial(learner, **settings)

        def fit_and_predict(training: np.ndarray, held_out: np.ndarray) -> np.ndarray:
            return learn(x[training], self.rmsf[training], x[held_out])

        numbers = list(range(self.folds.count) if only is None else only)
        predicted = np.full(len(x), np.nan)
        # LIBSVM releases the interpreter's lock, so threads will do.
        predicted[self.folds.fold.isin(numbers)] = out_of_fold(
            fit_and_predict,
            np.arange(len(x)),
            self.folds,
            only=numbers,
            jobs=self.data.jobs,
            prefer="threads",
        )
        return predicted

    def by_protein(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Split per-residue values by protein, leaving out the proteins that have none."""
        stacked = pd.Series(values, self.folds.fold.index)
        parts = {str(name): part.to_numpy() for name, part in stacked.groupby(level=0, sort=False)}
        return {name: part for name, part in parts.items() if not np.isnan(part).all()}

    def score(self, predicted: np.ndarray, **labels: object) -> pd.DataFrame:
        """Per-protein scores."""
        return score_each(self.data.md_rmsf(self.table), self.by_protein(predicted), **labels)
