"""Chapter 8's published results are those of the shipped weights, and the README repeats them."""

import re

import pandas as pd
import pytest
from helpers import ROOT

import flexlib
from flexlib.chapters.inputs import open_study_data
from flexlib.chapters.results import PUBLISHED, results
from flexlib.evaluation.metrics import score
from flexlib.prediction.structure import predict_body

together = pytest.mark.xdist_group("corpus")


@together
def test_the_shipped_weights_give_the_published_scores(data):
    inputs, scores = open_study_data(data / "corpora"), results("comparison")["scores"]
    for method, kind in ("flexlib", "springs"), ("SVR", "flexpred"):
        model = flexlib.load_model(kind)
        seen = set(inputs.md.proteins.cluster[model.card["ids"]])
        for row in scores[scores.method == method].iloc[::5].itertuples():
            protein = inputs.corpus(row.corpus).protein(row.id)
            assert inputs.corpus(row.corpus).proteins.cluster[row.id] not in seen
            assert score(protein.rmsf, predict_body(protein.chain, model)[0][0])[
                "rms"
            ] == pytest.approx(row.rms, rel=2e-3)
        folds = results("crossval")["scores"]
        assert model.card["scores"]["r"] == pytest.approx(
            folds.r[folds.method == method].mean(), abs=1e-4
        )


def test_the_readme_repeats_the_published_figures():
    test = (
        results("comparison")["scores"]
        .query("corpus == 'atlas'")
        .groupby("method")[["r", "rms"]]
        .mean()
    )
    readme = (ROOT / "README.md").read_text()
    for method in "flexlib", "Flexpert-3D", "SVR":
        assert re.search(
            rf"\| [^|]*{method}[^|]* \| {test.r[method]:.3f} \| {test.rms[method]:.2f} \|", readme
        )
    peers = pd.read_csv(PUBLISHED / "speed/peers.tsv", sep="\t", dtype=str).iloc[1]
    assert (
        f"{float(peers['flexlib (ms)']):.0f} ms" in readme
        and f"{peers['Times faster']} times" in readme
    )
