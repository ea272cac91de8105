"""Cross-validating the paper's SVR on any choice of features, with every fit cached."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed

from flexlib.chapters.inputs import Inputs, LackingError, best_equipped
from flexlib.corpora.curation import folds
from flexlib.descriptors.registry import feature_matrix
from flexlib.descriptors.sets import SETS
from flexlib.evaluation.metrics import score_each
from flexlib.io.ids import cache_folder
from flexlib.models import svr

RESIDUES = 8000  # to a fit; the learning curve shows what more would add
_CODE = inspect.getsource(svr)  # part of each cached fit's key


def _fit_and_apply(
    x: np.ndarray, y: np.ndarray, new: np.ndarray, code: str, **settings: Any
) -> np.ndarray:
    return svr.apply_svr(svr.fit_svr(x, y, **settings), new)


def fit_and_apply(x: np.ndarray, y: np.ndarray, new: np.ndarray, **settings: Any) -> np.ndarray:
    """Fit on (x, y) and predict for `new`, or recall having done so."""
    cached = Memory(cache_folder() / "study", verbose=0).cache(_fit_and_apply)
    return cached(x, y, new, _CODE, **{"residues": RESIDUES} | settings)


def in_parallel(calls: Any) -> list[Any]:
    """LIBSVM releases the interpreter's lock, so threads will do."""
    return Parallel(-1, prefer="threads")(calls)


@dataclass(frozen=True)
class SvrCrossValidation:
    """Chains as stacked residues, in folds of whole clusters."""

    inputs: Inputs
    table: pd.DataFrame
    y: np.ndarray
    owner: np.ndarray  # each residue's protein
    fold: np.ndarray

    @classmethod
    def of(cls, inputs: Inputs) -> "SvrCrossValidation":
        """The best-equipped chains. Test chains stay out, since these studies choose models."""
        return cls.on(inputs, best_equipped(inputs.kept.query("split != 'test'")))

    @classmethod
    def on(cls, inputs: Inputs, table: pd.DataFrame) -> "SvrCrossValidation":
        """Any curated chains."""
        if table["cluster"].nunique() < 3:
            raise LackingError("three unrelated training chains")
        truth = inputs.truth(table)
        sizes = [len(values) for values in truth.values()]
        owner, fold = (
            np.repeat(np.array(v), sizes) for v in (list(truth), folds(table["cluster"]))
        )
        return cls(inputs, table, np.concatenate(list(truth.values())), owner, fold)

    @property
    def sets(self) -> dict[int, list[str]]:
        """The paper's sets for which every chain has the features."""
        available = set(self.inputs.available(self.table))
        return {number: names for number, names in SETS.items() if available.issuperset(names)}

    @property
    def best_set(self) -> int:
        """The paper's choice: 15 with B-factors, else 16."""
        return 15 if 15 in self.sets else 16

    def x(self, names: Sequence[str]) -> np.ndarray:
        """The feature matrix."""
        return np.vstack([feature_matrix(self.inputs.features(p), names) for p in self.table.index])

    def predict(
        self, names: Sequence[str], fold: np.ndarray | None = None, **settings: Any
    ) -> np.ndarray:
        """Out-of-fold predictions, with the folds by cluster unless others are given."""
        x, fold = self.x(names), self.fold if fold is None else fold
        masks = [fold == index for index in np.unique(fold)]
        calls = (delayed(fit_and_apply)(x[~m], self.y[~m], x[m], **settings) for m in masks)
        predicted = np.empty(len(x))
        for mask, values in zip(masks, in_parallel(calls), strict=True):
            predicted[mask] = values
        return predicted

    def split(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Per-residue values by protein, leaving out the proteins that have none."""
        starts = np.flatnonzero(np.r_[True, self.owner[1:] != self.owner[:-1]])
        pairs = zip(self.owner[starts], np.split(values, starts[1:]), strict=True)
        return {str(name): part for name, part in pairs if not np.isnan(part).all()}

    def score(self, predicted: np.ndarray, **labels: object) -> pd.DataFrame:
        """Per-protein scores."""
        return score_each(self.split(self.y), self.split(predicted), **labels)
