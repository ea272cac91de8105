import shutil
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from helpers import CHAIN, UBIQUITIN, cli, toy_corpus
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import flexlib
from flexlib import FlexlibError, example, open_corpus
from flexlib.corpora.curation import CULLED, UNREADABLE, UNRESOLVED, curate, folds, usable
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


def test_identity_equals_biopythons_local_alignment():
    from Bio.Align import PairwiseAligner, substitution_matrices

    nedd8 = "MLIKVKTLTGKEIEIDIEPTDKVERIKERVEEKEGIPPQQQRLIYSGKQMNDEKTAADYKILGGSVLHLVLALRGG"
    relative = nedd8[:30] + nedd8[33:]
    matrix = substitution_matrices.load("BLOSUM62")
    aligner = PairwiseAligner(
        mode="local", substitution_matrix=matrix, open_gap_score=-11, extend_gap_score=-1
    )
    best = aligner.align(CHAIN.sequence, relative)[0]
    found = sequence_identities([CHAIN.sequence], [relative, CHAIN.sequence[::-1]]).toarray()[0]
    assert found.tolist() == [pytest.approx(best.counts().identities / best.length), 0]


@given(st.lists(st.integers(0, 30), min_size=2).filter(lambda groups: len(set(groups)) > 1))
def test_folds_hold_whole_clusters_and_are_balanced(groups):
    cluster = pd.Series(groups)
    fold = folds(cluster)
    assert fold.groupby(cluster).nunique().max() == 1
    assert np.ptp(fold.value_counts().to_numpy()) <= cluster.value_counts().max()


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


@given(
    st.sampled_from(["proteins.tsv", "residues.tsv.gz", "corpus.json"]),
    st.integers(0, 60),
    st.text('\t\n"-.e9x/', max_size=5),
)
def test_a_damaged_corpus_gives_a_result_or_a_clear_error(toy, tmp_path_factory, file, at, junk):
    folder = shutil.copytree(toy, tmp_path_factory.mktemp("fuzz") / "corpus")
    (folder / "corpus.json").write_text('{"format": 1}')
    text = read_text(folder / file)
    write_text(folder / file, text[:at] + junk + text[at + 2 :])
    with suppress(FlexlibError):
        assert curate(open_corpus(folder)).index.is_unique


def test_a_corpus_from_a_table_resumes_and_lists_failures(tmp_path, save, monkeypatch):
    run = f"{example('md.pdb')};{example('md.xtc')}"
    rows = [
        "My runs",
        "ID;Topology;Trajectory;Structure",
        f"1e10;{run};{UBIQUITIN}",
        f"1e10;{run};{UBIQUITIN}",
        f"lost;{example('md.pdb')};no.xtc;",
    ]
    table, folder = save(rows, "runs.csv"), tmp_path / "corpus"
    done = cli("corpus", table, "-o", folder, "--definition", 2)
    assert done.returncode == 1 and "no.xtc: no such file" in (folder / "failed.tsv").read_text()
    protein = open_corpus(folder).protein("1e10")
    expected = flexlib.rmsf(example("md.pdb"), example("md.xtc"), UBIQUITIN).rmsf_ref
    np.testing.assert_allclose(protein.rmsf, expected, atol=0.001)
    assert protein.chain.crystallographic

    monkeypatch.setattr("flexlib.corpora.sources.run_rmsf", None)
    assert flexlib.corpus(table, folder, definition=2).proteins.index.tolist() == ["1e10"]
    for cause, target in ("another source or definition", folder), ("not empty", tmp_path):
        with pytest.raises(FlexlibError, match=cause):
            flexlib.corpus(table, target)
    with pytest.raises(FlexlibError, match="no plain name"):
        flexlib.corpus(save(["id,trajectory", "../up,x.pcz"], "bad.csv"), tmp_path / "other")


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
