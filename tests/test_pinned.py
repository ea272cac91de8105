"""The shipped models on the embedded example, against stored profiles."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, UBIQUITIN

import flexlib

PINNED = pd.read_csv(ROOT / "tests/data/1ubi_predictions.tsv", sep="\t")


@pytest.mark.parametrize("column", ["rmsf", "low", "high"])
@pytest.mark.parametrize("kind", ["springs", "flexpred"])
def test_a_shipped_model_gives_its_stored_profile(kind, column):
    table = flexlib.predict(UBIQUITIN, model=kind)
    np.testing.assert_allclose(table[column], PINNED[f"{kind}_{column}"], atol=0.002, rtol=5e-4)


@pytest.mark.parametrize(("kind", "least_r"), [("springs", 0.9), ("flexpred", 0.7)])
def test_a_shipped_model_follows_the_embedded_run_in_shape_and_size(kind, least_r):
    simulated = flexlib.rmsf(flexlib.example("md.pdb"), flexlib.example("md.xtc")).rmsf_mean
    table = flexlib.predict(UBIQUITIN, model=kind)
    assert table.rmsf.corr(simulated) > least_r
    assert 1 < table.rmsf.mean() / simulated.mean() < 2  # the run is far shorter than 100 ns
    assert (table.low < table.rmsf).all() and (table.rmsf < table.high).all()
