"""Chapter 8's published results are those of the shipped weights, and the README repeats them."""

import re

import pandas as pd
import pytest
from helpers import ROOT

import flexlib
from flexlib.chapters.inputs import open_study_data
from flexlib.chapters.results import PUBLISHED, results
from flexlib.evaluation.metrics import score
from flexlib.training.crossval import predict_protein, score_proteins

together = pytest.mark.xdist_group("corpus")
COMPARISON = results("comparison")


@together
@pytest.mark.parametrize(("method", "kind"), [("flexlib", "springs"), ("SVR", "flexpred")])
def test_the_shipped_weights_give_the_published_scores(method, kind, data):
    corpora, model = open_study_data(data / "corpora"), flexlib.load_model(kind)
    seen = set(corpora.md.proteins.cluster[model.card["ids"]])
    for row in COMPARISON["scores"].query("method == @method").iloc[::5].itertuples():
        corpus = corpora.corpus(row.corpus)
        assert corpus.proteins.cluster[row.id] not in seen
        residues = predict_protein(model, corpus.protein(row.id)).query("resolved")
        assert score_proteins(residues).rms.item() == pytest.approx(row.rms, rel=2e-3)


@together
def test_a_file_with_its_sequence_gives_the_published_whole_chain_scores(data, tmp_path):
    import gemmi

    corpus = open_study_data(data / "corpora").md
    published = COMPARISON["whole"].query("corpus == 'atlas' and method == 'flexlib'")
    differences = []
    for row in published.itertuples():
        protein = corpus.protein(row.id)
        if not 0 < protein.length - len(protein.chain) <= 30:
            continue
        structure = gemmi.read_structure(str(corpus.structure(row.id)))
        structure.setup_entities()
        names = gemmi.expand_one_letter_sequence(protein.sequence, gemmi.ResidueKind.AA)
        structure.entities[0].full_sequence = names
        structure.write_pdb(str(tmp_path / "x.pdb"))
        table = flexlib.predict(tmp_path / "x.pdb", alone=True, missing=True, fit="all")
        assert len(table) == protein.length
        # Beside a break, a residue or two may align with the sequence in more than one way.
        if table.index[~table.context.str.contains("missing")].tolist() == protein.places.tolist():
            differences.append(score(protein.whole_rmsf, table.rmsf.to_numpy())["r"] - row.r)
    assert len(differences) > 20 and max(map(abs, differences)) < 0.001


def test_the_default_models_card_has_the_published_cross_validation():
    folds = results("crossval")["scores"].query("method == 'flexlib'")
    card = flexlib.load_model().card
    assert card["scores"]["r"] == pytest.approx(folds.r.mean(), abs=1e-4)
    assert card["scores"]["rms"] == pytest.approx(folds.rms.mean(), abs=1e-4)


def test_the_published_intervals_hold_nine_in_ten():
    rows = results("crossval")["calibration"].query("method == 'flexlib'").groupby("by").inside
    assert 0.88 <= rows.get_group("all").item() <= 0.92
    assert rows.get_group("size").between(0.85, 0.95).all()
    assert 0.8 <= rows.get_group("missing").item() <= 0.95  # they share the others' calibration


def test_the_readme_repeats_the_published_figures():
    whole, resolved = (
        COMPARISON[name].query("corpus == 'atlas'").groupby("method")[["r", "rms"]].mean()
        for name in ("whole", "scores")
    )
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    for method in "flexlib", "Flexpert-3D":
        figures = rf"{whole.r[method]:.3f} \| {whole.rms[method]:.2f}"
        assert re.search(rf"\| [^|]*{method}[^|]* \| {figures} \|", readme)
    assert f"r is {resolved.r['flexlib']:.3f}" in readme
    assert f"SVR {resolved.r['SVR']:.3f}" in readme
    peers = pd.read_csv(PUBLISHED / "speed/peers.tsv", sep="\t", dtype=str).iloc[1]
    assert f"{float(peers['flexlib (ms)']):.0f} ms" in readme
    assert f"{peers['Times faster']} times" in readme
