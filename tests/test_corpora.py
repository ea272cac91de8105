import shutil
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from helpers import toy_corpus
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import flexlib
from flexlib import FlexlibError, open_corpus
from flexlib.corpora.curation import CULLED, UNREADABLE, UNRESOLVED, curate, usable
from flexlib.evaluation.metrics import interval, paired, pooled_r, score, score_each
from flexlib.io.files import read_text, write_text
from flexlib.structures.sequences import sequence_identities
from flexlib.structures.writer import structure_text


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return toy_corpus(tmp_path_factory.mktemp("toy") / "corpus")


def test_values_join_on_position_and_each_exclusion_has_its_reason(toy, tmp_path):
    folder = shutil.copytree(toy, tmp_path / "corpus")
    whole = open_corpus(toy).protein("1e10")
    for name, chain in ("1e10", whole.chain[5:]), ("p1", whole.chain[20:]), ("p2", whole.chain[6:]):
        write_text(folder / f"structures/{name}.pdb.gz", structure_text([chain], chain.bcolumn))
    (folder / "structures/p3.pdb.gz").unlink()
    corpus = open_corpus(folder)
    np.testing.assert_array_equal(corpus.protein("1e10").rmsf, whole.rmsf[5:])
    assert whole.rmsf.argmax() >= 73
    cut = corpus.protein("1e10")
    assert cut.sequence == whole.chain.sequence and cut.places.tolist() == list(range(5, 76))
    np.testing.assert_array_equal(cut.whole_rmsf, whole.rmsf)
    table = curate(corpus)
    assert table.excluded.tolist() == ["", UNRESOLVED, CULLED, UNREADABLE, "", ""]
    assert table.cluster["1e10"] == table.cluster["p2"] != table.cluster["p4"]


@given(st.integers(0, 999))
def test_scores_equal_scipy(seed):
    rng = np.random.default_rng(seed)
    truth = {str(i): rng.lognormal(i / 3, 1, 10 + 5 * i) for i in range(4)}
    guess = {name: values + rng.normal(size=len(values)) for name, values in truth.items()}
    ours, theirs = score(truth["0"], guess["0"]), stats.pearsonr(truth["0"], guess["0"])
    assert (ours["r"], ours["p"]) == pytest.approx(tuple(theirs))
    assert ours["spearman"] == pytest.approx(stats.spearmanr(truth["0"], guess["0"])[0])
    pooled = stats.pearsonr(np.concatenate([*truth.values()]), np.concatenate([*guess.values()]))[0]
    assert pooled_r(score_each(truth, guess)) == pytest.approx(pooled)


def test_intervals_over_proteins():
    values = np.random.default_rng(0).normal(size=400)
    _, low, high = interval(values)
    assert high - low == pytest.approx(2 * 1.96 * stats.sem(values), rel=0.1)
    scores = pd.DataFrame(
        {"id": [*range(400)] * 2, "m": ["a"] * 400 + ["b"] * 400, "r": [*values + 0.1, *values]}
    )
    assert paired(scores, "m", "a", "b") == pytest.approx((0.1, 0.1, 0.1))


def test_a_damaged_corpus_is_refused_or_keeps_its_other_proteins(toy, tmp_path):
    folder = shutil.copytree(toy, tmp_path / "corpus")
    (folder / "corpus.json").write_text('{"format": 1, "source": "table"}')
    expected, rng, opened = open_corpus(toy).protein("p5").rmsf, np.random.default_rng(0), []
    for file in ["proteins.tsv", "residues.tsv.gz", "corpus.json"] * 30:
        text = read_text(folder / file)
        at = rng.integers(min(60, text.find("p4") % len(text)))
        junk = "".join(rng.choice(list('\t\n"-.,e9x/\0'), rng.integers(5)))
        write_text(folder / file, text[:at] + junk + text[at + 2 :])
        with suppress(FlexlibError):
            np.testing.assert_array_equal(open_corpus(folder).protein("p5").rmsf, expected)
            opened.append(file)
        write_text(folder / file, text)
    assert len(set(opened)) == 3 and 10 < len(opened) < 80


def test_ids_that_look_like_missing_values_and_decimal_commas(toy, tmp_path):
    folder = shutil.copytree(toy, tmp_path / "corpus")
    (folder / "proteins.tsv").write_text("id\tresolution\nNA\t1,8\np2\tNMR\n")
    (folder / "structures/p1.pdb.gz").rename(folder / "structures/NA.pdb.gz")
    write_text(folder / "residues.tsv.gz", read_text(toy / "residues.tsv.gz").replace("p1", "NA"))
    corpus = open_corpus(folder)
    np.testing.assert_array_equal(corpus.protein("NA").rmsf, open_corpus(toy).protein("p1").rmsf)
    np.testing.assert_array_equal(corpus.proteins.resolution, [1.8, np.nan])


def test_atlas_curation(data):
    corpus = open_corpus(data / "corpora/atlas")
    table, listed = curate(corpus), corpus.proteins
    assert (table.excluded == "").sum() > 600
    assert table.resolved.tolist() == listed.resolved.astype(int).tolist()
    assert usable(table).index.tolist() == flexlib.load_model().card["ids"]
    assert (table.groupby("own_cluster").size() > 0).sum() == pytest.approx(
        listed.cluster.nunique(), abs=8
    )
    assert (listed.cluster.groupby(table.own_cluster).nunique() > 1).sum() <= 1
    kept = table.query("excluded == ''").sequence.tolist()
    assert sequence_identities(kept).max() <= 0.35
