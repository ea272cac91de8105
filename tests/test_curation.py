"""Which chains are kept, which may train, and that no scored protein has a relative in training."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from small_corpora import LENGTH, mutated, random_sequence, toy_rmsf, write_corpus

import flexlib
from flexlib.corpora import curation
from flexlib.corpora.curation import curate, homologues, scored_proteins, usable

FAMILY = random_sequence(100)
PROTEINS = {
    "plain": {},
    "validation": {"split": "validation"},
    "test": {"split": "test"},
    "blurred": {"sequence": FAMILY, "resolution": 2.5},
    "sharp": {"sequence": mutated(FAMILY, 4), "resolution": 1.2},
    "91": {"resolved": 69},  # named after the percentage that is resolved
    "89": {"resolved": 68},
    "71": {"resolved": 54},
    "69": {"resolved": 53},
    "test 89": {"resolved": 68, "split": "test"},
    "flat": {"rmsf": np.ones(LENGTH)},
    "few values": {"rmsf": np.where(np.arange(LENGTH) < 5, toy_rmsf(0), np.nan)},
    "listed a": {"cluster": "x"},
    "listed b": {"cluster": "x"},
    "broken": {},
}
SOUND = {"plain", "validation", "blurred", "sharp", "91", "listed a", "listed b"}
LISTS = {
    name: pd.read_csv(ROOT / f"data/lists/{name}.tsv", sep="\t", dtype=str).set_index("id")
    for name in ("atlas", "nmr")
}
KINDS = ["springs", "flexpred"]


def curated(folder, proteins):
    return curate(flexlib.open_corpus(write_corpus(folder, proteins)))


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = write_corpus(tmp_path_factory.mktemp("corpus"), PROTEINS)
    (folder / "structures/broken.pdb.gz").write_bytes(b"not gzip")
    return curate(flexlib.open_corpus(folder))


def test_each_chain_is_excluded_for_its_own_reason(table):
    assert table.excluded[table.excluded != ""].to_dict() == {
        "blurred": curation.CULLED,
        **dict.fromkeys(["89", "71", "69", "test 89"], curation.UNRESOLVED),
        **dict.fromkeys(["flat", "few values"], curation.SHORT),
        "broken": curation.UNREADABLE,
    }
    assert table.detail["blurred"] == "sharp"
    assert table.loc["71", ["resolved", "length", "atoms"]].tolist() == [54, 76, "backbone"]


def test_clusters_join_relatives_and_what_the_corpus_lists(table):
    groups = [set(group.index) for _, group in table.groupby("cluster") if len(group) > 1]
    assert groups == [{"blurred", "sharp"}, {"listed a", "listed b"}]
    assert table.own_cluster["listed a"] != table.own_cluster["listed b"]
    assert table.nearest[table.nearest > 0].to_dict() == pytest.approx(
        {"blurred": 0.75, "sharp": 0.75}, abs=0.01
    )


def test_only_sound_chains_outside_the_test_split_train(table):
    assert set(usable(table).index) == SOUND
    assert set(usable(table, resolved=0.7).index) == SOUND | {"89", "71"}
    assert set(usable(table, resolved=0).index) == SOUND | {"89", "71", "69"}


def test_a_chain_is_culled_only_for_one_that_is_kept(tmp_path):
    proteins = {
        "unresolved": {"sequence": FAMILY, "resolution": 1.0, "resolved": 60},
        "second": {"sequence": FAMILY, "resolution": 2.0, "resolved": 72},
        "first": {"sequence": FAMILY, "resolution": 2.0},
        "no resolution": {"sequence": FAMILY},
    }
    detail = curated(tmp_path, proteins).query("excluded == @curation.CULLED").detail
    assert detail.to_dict() == {"second": "first", "no resolution": "first"}


def test_relatives_share_a_cluster_from_30_percent_and_are_culled_over_35(tmp_path):
    # Each change is to a like residue, so that even the last pair aligns end to end.
    original = "WIYE" * 19

    def relative(identical):
        places = np.linspace(0, LENGTH - 1, identical).round()
        alike = dict(zip("WIYE", "YVFD", strict=True))
        return "".join(a if at in places else alike[a] for at, a in enumerate(original))

    found = {}
    for identical in 22, 24, 26, 28:
        pair = {"a": {"sequence": original}, "b": {"sequence": relative(identical)}}
        table = curated(tmp_path / str(identical), pair)
        assert table.nearest["a"] == pytest.approx(identical / LENGTH)
        found[identical] = table.cluster.nunique(), (table.excluded == "").sum()
    assert found == {22: (2, 2), 24: (1, 2), 26: (1, 2), 28: (1, 1)}


def test_an_ensemble_needs_over_ten_models(tmp_path):
    table = curated(tmp_path, {"ten": {"models": 10}, "eleven": {"models": 11}})
    assert table.excluded.to_dict() == {"ten": curation.FEW_MODELS, "eleven": ""}


def test_homologues_are_whole_clusters(table):
    of_listed = mutated(table.sequence["listed a"], 3)
    assert homologues(table, [of_listed]).tolist() == ["listed a", "listed b"]
    assert homologues(table, [FAMILY, random_sequence(200)]).tolist() == ["blurred", "sharp"]
    assert homologues(table, [random_sequence(200)], ["x", ""]).tolist() == ["listed a", "listed b"]
    assert homologues(table, [random_sequence(200)]).empty


def test_atlas_relatives_of_scored_proteins_never_train(tmp_path):
    cluster = LISTS["atlas"].cluster["3bn0_A"]  # that of the scored ensemble 1emw
    proteins = {"3bn0_A": {"cluster": cluster}, "own numbering": {"cluster": cluster}}
    assert usable(curated(tmp_path, proteins)).index.tolist() == ["own numbering"]


def test_the_scored_list_agrees_with_the_other_lists():
    scored = scored_proteins()
    assert scored.corpus.value_counts().to_dict() == {"nmr": 138, "atlas": 60, "mdcath": 51}
    for corpus, listed in LISTS.items():
        rows = scored[scored.corpus == corpus]
        assert rows.cluster.tolist() == listed.cluster[rows.id].tolist()
    assert set(LISTS["atlas"].split[scored.id[scored.corpus == "atlas"]]) == {"test"}


@pytest.mark.parametrize("kind", KINDS)
def test_no_scored_protein_shares_a_cluster_with_a_training_chain(kind):
    trained_on = LISTS["atlas"].loc[flexlib.load_model(kind).card["ids"]]
    assert set(trained_on.split) == {"train", "validation"}
    assert set(trained_on.cluster).isdisjoint(scored_proteins().cluster)


@pytest.mark.xdist_group("corpus")
def test_no_scored_protein_aligns_with_a_training_chain(data):
    atlas = curate(flexlib.open_corpus(data / "corpora/atlas"))
    trained_on = {name for kind in KINDS for name in flexlib.load_model(kind).card["ids"]}
    assert trained_on <= set(usable(atlas, resolved=0).index)
    for corpus, rows in scored_proteins().groupby("corpus"):
        listed = flexlib.open_corpus(data / "corpora" / corpus).proteins.loc[rows.id]
        assert listed.cluster.tolist() == rows.cluster.tolist()
        assert homologues(usable(atlas, resolved=0), listed.sequence, listed.cluster).empty
