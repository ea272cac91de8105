"""Which residues of a run are measured, and on which they are superposed."""

from dataclasses import dataclass

import numpy as np

from flexlib.io.errors import FlexlibError
from flexlib.structures.chain import MIN_RESIDUES, Chain, Structure
from flexlib.structures.selection import selection_mask

FEWEST_FITTED = 3  # points fix a rotation


@dataclass(frozen=True, eq=False)
class Fit:
    """Rigid bodies among a protein's residues. Every array has a row per residue.

    Attributes
    ----------
    body
        The number of the body that the residue moves with; -1 if it is not needed.
    fitted
        Whether its body is superposed on it.
    shown
        Whether it gets a row.
    """

    body: np.ndarray
    fitted: np.ndarray
    shown: np.ndarray

    @classmethod
    def whole(cls, residues: int) -> "Fit":
        """Everything is one body, fitted on every residue."""
        return cls(np.zeros(residues, int), np.ones(residues, bool), np.ones(residues, bool))

    def __getitem__(self, rows: np.ndarray) -> "Fit":
        return Fit(self.body[rows], self.fitted[rows], self.shown[rows])

    @property
    def needed(self) -> np.ndarray:
        """Which residues are in a body."""
        return self.body >= 0

    def bodies(self) -> list[np.ndarray]:
        """The rows of each body."""
        rows = np.flatnonzero(self.needed)
        rows = rows[np.argsort(self.body[rows], kind="stable")]
        return np.split(rows, np.flatnonzero(np.diff(self.body[rows])) + 1)


def choose_fit(
    protein: Chain, chain: str | None, select: str | None, fit: str | None, source: str
) -> Fit:
    """Apply ``--chain``, ``--select`` and ``--fit``.

    A selection hides the other residues altogether. Choosing chains only hides their rows, so one
    chain may be measured after a fit on another.
    """
    everything = np.ones(len(protein), bool)
    selected = everything if select is None else selection_mask(protein, select, source)
    shown = selected & _in_chains(protein, chain, source) if chain else selected
    if not shown.any():
        raise FlexlibError(f"{source}: the selection {select} has nothing of chain {chain}")

    word = "all" if fit is None else fit.strip().lower()
    if word == "domain":
        cure = "name a domain's residues, as in --fit A:1-100"
        raise FlexlibError(f"{source}: a run is fitted on all, chain or a selection; {cure}")
    if word == "chain":
        return _each_chain(protein, shown, source)
    fitted = shown if word == "all" else selected & selection_mask(protein, str(fit), source)
    return _one_body(fitted, shown, source)


def _in_chains(protein: Chain, ids: str, source: str) -> np.ndarray:
    starts = np.flatnonzero(np.diff(protein.part, prepend=-1))
    heads = tuple(protein[row : row + 1] for row in starts)
    chosen = Structure("", source, heads).select(ids)
    return np.isin(protein.label, [head.label[0] for head in chosen])


def _one_body(fitted: np.ndarray, shown: np.ndarray, source: str) -> Fit:
    if fitted.sum() < FEWEST_FITTED:
        problem = f"too few residues to superpose on: {fitted.sum()}"
        raise FlexlibError(f"{source}: {problem}, and {FEWEST_FITTED} are needed")
    return Fit(np.where(fitted | shown, 0, -1), fitted, shown)


def _each_chain(protein: Chain, shown: np.ndarray, source: str) -> Fit:
    """A fit on a short peptide would take away its motion, so it goes with the nearest chain."""
    sizes = np.bincount(protein.part, shown)
    fitted = shown & (sizes[protein.part] >= MIN_RESIDUES)
    if not fitted.any():
        return _one_body(shown, shown, source)
    body = np.where(fitted, protein.part, -1)
    if (shown & ~fitted).any():
        from scipy.spatial import cKDTree

        distances, nearest = cKDTree(protein.ca[fitted]).query(protein.ca)
        hosts = protein.part[fitted][nearest]
        for part in np.unique(protein.part[shown & ~fitted]):
            rows = np.flatnonzero(shown & (protein.part == part))
            body[rows] = hosts[rows[distances[rows].argmin()]]
    return Fit(body, fitted, shown)
