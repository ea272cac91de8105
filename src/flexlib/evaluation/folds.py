"""Cross-validation: folds of whole homology clusters, and predictions out of fold."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from flexlib.io.errors import FlexlibError

FOLDS = 5

Items = TypeVar("Items", list[Any], np.ndarray)


@dataclass(frozen=True, eq=False)
class Folds:
    """The fold that holds out each item. An item is a protein, or one of its residues.

    Attributes
    ----------
    fold
        A number from 0 for each item, in the items' order, indexed by protein id.
    """

    fold: pd.Series

    @classmethod
    def by_cluster(cls, cluster: pd.Series, count: int = FOLDS) -> "Folds":
        """Deal whole clusters into `count` folds, or into one each if there are fewer.

        >>> Folds.by_cluster(pd.Series({"a": 7, "b": 3, "c": 7})).fold.to_dict()
        {'a': 0, 'b': 1, 'c': 0}
        """
        from sklearn.model_selection import GroupKFold

        if cluster.nunique() < 2:
            raise FlexlibError("cross-validation needs at least two unrelated proteins")
        # Without the shuffle, clusters of equal size fall differently from version to version.
        splitter = GroupKFold(min(count, cluster.nunique()), shuffle=True, random_state=0)
        fold = np.empty(len(cluster), int)
        for number, (_, held_out) in enumerate(splitter.split(cluster, groups=cluster)):
            fold[held_out] = number
        return cls(pd.Series(fold, cluster.index, name="fold"))

    @property
    def count(self) -> int:
        """How many folds there are."""
        return int(self.fold.max()) + 1

    def per_residue(self, lengths: Sequence[int]) -> "Folds":
        """The same folds for stacked residues, given each protein's length."""
        return Folds(self.fold.repeat(lengths))

    def split(self, items: Items, number: int) -> tuple[Items, Items]:
        """The items that fold `number` trains on, and those that it holds out."""
        if len(items) != len(self.fold):
            raise ValueError(f"{len(items)} items for folds of {len(self.fold)}")
        held_out = self.fold.to_numpy() == number
        if isinstance(items, np.ndarray):
            return items[~held_out], items[held_out]
        training_rows, held_out_rows = np.flatnonzero(~held_out), np.flatnonzero(held_out)
        return [items[row] for row in training_rows], [items[row] for row in held_out_rows]


def out_of_fold(
    fit_and_predict: Callable[[Items, Items], Any],
    items: Items,
    folds: Folds,
    *,
    only: Iterable[int] | None = None,
    jobs: int = -1,
    prefer: Literal["processes", "threads"] = "processes",
) -> list[Any]:
    """A prediction for each item, in the items' order, from a fit that never saw its fold.

    Parameters
    ----------
    fit_and_predict
        Takes a fold's training items and its held-out items; returns a prediction for each of
        the latter.
    items
        A list of proteins, or an array with a row per residue.
    only
        Run just these folds. The items of the others are left out of the result.
    jobs, prefer
        How many folds run at once (-1 for one per core), and on what.

    Examples
    --------
    >>> folds = Folds(pd.Series([0, 1, 0]))
    >>> out_of_fold(lambda seen, new: [sum(seen)] * len(new), [1, 10, 100], folds, jobs=1)
    [10, 101, 10]
    """
    numbers = list(range(folds.count) if only is None else only)
    calls = (delayed(fit_and_predict)(*folds.split(items, number)) for number in numbers)
    by_row: dict[int, Any] = {}
    for number, predictions in zip(numbers, Parallel(jobs, prefer=prefer)(calls), strict=True):
        held_out_rows = np.flatnonzero(folds.fold == number).tolist()
        by_row.update(zip(held_out_rows, predictions, strict=True))
    return [by_row[row] for row in sorted(by_row)]
