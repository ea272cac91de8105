"""Fitting one machine of the paper's model."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from flexlib.corpora.protein import Protein
from flexlib.models.flexpred import svr_inputs
from flexlib.models.svr import fit_svr
from flexlib.training.settings import SvrRecipe


def fit_machine(
    proteins: Sequence[Protein], features: Sequence[str], recipe: SvrRecipe
) -> dict[str, np.ndarray]:
    """Regress the RMSF of the resolved residues on the named features."""
    x = np.vstack([svr_inputs(protein.chain, features) for protein in proteins])
    y = np.concatenate([protein.rmsf for protein in proteins])
    return fit_svr(x, y, **asdict(recipe))
