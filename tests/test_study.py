"""The study's steps on small corpora: what each may learn from, what it reports and stores."""

import gzip
import inspect
import json
import shutil
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import CHAIN, ROOT, cli
from scipy.spatial.distance import cdist
from small_corpora import LENGTH, mutated, random_sequence, toy_rmsf, write_corpus

import flexlib
from flexlib import FlexlibError
from flexlib.chapters import svr_feature_search, svr_validation
from flexlib.chapters.inputs import open_study_data
from flexlib.chapters.results import compute, read_results, results
from flexlib.chapters.steps import STEPS
from flexlib.chapters.study import study
from flexlib.chapters.verdicts import verdicts
from flexlib.cli.study import study as command
from flexlib.evaluation.folds import Folds

FORMAT_1 = ROOT / "tests/data/format1/results"
MD = {
    "1e10": {"cluster": "kin"},
    "its kin": {"cluster": "kin"},
    "b": {},
    "c": {"cluster": "listed"},
    "d": {"split": "validation"},
    "e": {},
    "test": {"split": "test"},
}
KIN = ["1e10", "its kin"]
HALF_KNOWN = np.where(np.arange(LENGTH) < LENGTH / 2, toy_rmsf(0), np.nan)
NMR = {
    "like b": {"models": 11, "sequence": mutated(random_sequence(2), 4), "md": "run"},
    "like c": {"models": 11, "sequence": random_sequence(50), "cluster": "listed", "md": "run"},
    "novel": {"models": 12, "sequence": random_sequence(51), "md": "other", "rmsf": HALF_KNOWN},
    "few": {"models": 3, "sequence": random_sequence(52), "md": "third"},
}


def write_corpora(folder, inverted=()):
    """MD and NMR corpora, with the MD profiles of the `inverted` chains turned upside down."""
    md = dict(MD)
    for seed, name in enumerate(MD):
        if name in inverted:
            md[name] = MD[name] | {"rmsf": 9 - toy_rmsf(seed)}
    write_corpus(folder / "corpora/atlas", md)
    write_corpus(folder / "corpora/nmr", NMR)
    return folder / "corpora"


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    return write_corpora(tmp_path_factory.mktemp("plain"))


@pytest.fixture(scope="module")
def kin_inverted(tmp_path_factory):
    return write_corpora(tmp_path_factory.mktemp("inverted"), KIN)


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(svr_feature_search, "MOST_FEATURES", 2)


@cache
def tables(step, corpora):
    return compute(step, corpora, jobs=1).tables


@pytest.mark.parametrize(
    ("step", "name", "column"),
    [
        ("sets", "scores", "r"),
        ("search", "scores", "r"),
        ("tuning", "settings", "r"),
        ("tuning", "curve", "r"),
        ("tuning", "leak", "r"),
        ("bfactors", "scores", "r_svr"),
    ],
)
def test_no_prediction_depends_on_its_own_clusters_md(step, name, column, corpora, kin_inverted):
    """Turn one cluster's MD upside down. If its predictions stay, its r just changes sign."""
    before, after = tables(step, corpora)[name], tables(step, kin_inverted)[name]
    kin = before.id.isin(KIN)
    honest = before.get("split", "by cluster") == "by cluster"
    unmoved = np.isclose(after[column], -before[column])
    assert kin.any() and (unmoved == honest)[kin].all()
    assert not np.isclose(after[column], before[column])[~kin].all()  # the others do learn from it


def test_the_search_picks_without_the_fold_that_scores_it(corpora, kin_inverted):
    before = tables("search", corpora)["steps"].groupby("fold").inner_r.first()
    after = tables("search", kin_inverted)["steps"].groupby("fold").inner_r.first()
    chains = svr_validation.development_chains(open_study_data(corpora))
    assert before.index[before == after].tolist() == [Folds.by_cluster(chains.cluster).fold["1e10"]]


@pytest.mark.parametrize("step", ["sets", "search", "tuning"])
def test_test_chains_have_no_say_in_what_is_chosen(step, corpora):
    for table in tables(step, corpora).values():
        assert "id" not in table or set(table.id) == MD.keys() - {"test"}


def test_the_nmr_model_sees_no_relative_and_no_test_chain(corpora, tmp_path):
    unseen = write_corpora(tmp_path / "unseen", ["b", "c", "test"])
    pd.testing.assert_frame_equal(tables("nmr", unseen)["scores"], tables("nmr", corpora)["scores"])
    seen = write_corpora(tmp_path / "seen", ["d"])
    assert not tables("nmr", seen)["scores"].equals(tables("nmr", corpora)["scores"])
    counts = tables("nmr", corpora)["counts"].iloc[0]
    assert counts.to_dict() == {"ensembles": 4, "kept": 3, "trained_on": 4}


def test_nmr_and_md_are_compared_once_a_run_and_on_the_same_residues(corpora, tmp_path):
    scores = tables("nmr_md", corpora)["scores"]
    assert scores.groupby("id").n.agg(list).to_dict() == {"like b": [76] * 3, "novel": [38] * 3}
    means = scores.query("id == 'novel'").set_index("pair")
    assert means.mean_true["MD vs. prediction"] == pytest.approx(np.nanmean(HALF_KNOWN))
    assert means.mean_predicted["NMR vs. MD"] == means.mean_true["MD vs. prediction"]
    assert means.mean_true["NMR vs. MD"] == means.mean_true["NMR vs. prediction"]
    pd.testing.assert_frame_equal(
        tables("nmr_md", write_corpora(tmp_path, ["b"]))["scores"], scores
    )


def test_the_svr_learns_and_its_sets_are_labelled_rightly(corpora):
    data = open_study_data(corpora)
    table = svr_validation.development_chains(data)
    validation = svr_validation.SvrCrossValidation.on(data, table)
    scores = tables("sets", corpora)["scores"].query("set == 1")
    for with_gnm, extra in (False, []), (True, ["gnm"]):
        expected = validation.score(validation.predict(["contacts_16", "distance_sq", *extra]))
        np.testing.assert_allclose(scores.rms[scores.gnm == with_gnm], expected.rms)
    assert scores.r.min() > 0.6 and scores.rms.max() < 0.6


def test_each_setting_tried_reaches_the_svr(corpora):
    settings = tables("tuning", corpora)["settings"]
    means = settings.groupby(["setting", "value"]).rms.mean()
    assert means["c", 64] == means["gamma", 1] == means["epsilon", 0.5]  # the paper's
    assert means.nunique() == len(means) - 2


def test_the_search_finds_the_feature_that_made_the_profiles(tmp_path):
    from_bfactors = {name: {"rmsf": CHAIN.bcolumn / 4} for name in "abc"}
    steps = tables("search", write_corpus(tmp_path / "b", from_bfactors))["steps"]
    assert steps.query("step == 1").feature.tolist() == ["bfactor"] * 3


def test_a_cached_fit_is_recalled_only_for_the_same_data_and_settings(monkeypatch):
    fits, fit_svr = [], svr_validation.fit_svr
    monkeypatch.setattr(
        svr_validation, "fit_svr", lambda *given, **more: fits.append(1) or fit_svr(*given, **more)
    )
    x, y = np.arange(20.0)[:, None], toy_rmsf(7)[:20]
    first = svr_validation.cached_svr(x, y, x)
    np.testing.assert_array_equal(svr_validation.cached_svr(x, y, x), first)
    assert len(fits) == 1
    for changed in {"x": x**2}, {"y": y + 1}, {"new": x + 1}, {"residues": 9}, {"gamma": 9.0}:
        svr_validation.cached_svr(**{"x": x, "y": y, "new": x} | changed)
    assert len(fits) == 6


def test_features_networks_and_b_factors_by_brute_force(corpora):
    protein = flexlib.open_corpus(corpora / "atlas").protein("b")
    truth, distance = protein.rmsf, cdist(protein.chain.ca, protein.chain.ca)

    def r(values):
        return pytest.approx(np.corrcoef(truth, values)[0, 1])

    def rms(values):
        return pytest.approx(np.sqrt(np.mean((values - truth) ** 2)))

    found = tables("correlations", corpora)
    own = found["scores"].query("id == 'b' and cohort == 'complete'").set_index("feature")
    assert own.r["contacts_8"] == r((distance < 8).sum(axis=1))
    assert found["scan"].query("id == 'b' and cutoff == 26").r.item() == r((distance < 26).sum(1))

    springs = distance < 10
    squares = np.linalg.pinv(np.diag(springs.sum(axis=1)) - springs, rtol=1e-9).diagonal()
    own = tables("networks", corpora)["scores"].query("id == 'b' and cutoff == '10 Å'")
    assert dict(zip(own.form, own.r, strict=True)) == {
        "squared": r(squares),
        "root": r(np.sqrt(squares)),
    }

    row = tables("bfactors", corpora)["scores"].set_index("id").loc["b"]
    implied = np.sqrt(3 * CHAIN.bcolumn / (8 * np.pi**2))
    stretched = np.ptp(truth) * (implied - implied.min()) / np.ptp(implied)
    assert (row.r_b, row.rms_b) == (r(implied), rms(implied))
    assert row.rms_one == rms(truth.min() + stretched)
    assert row.rms_best == rms(truth.min() + row.alpha * stretched) == row.filter(like="at_").min()


def test_the_chains_drawn_run_from_good_to_the_worst(corpora):
    found = tables("bfactors", corpora)
    ranked = found["scores"].sort_values("r_svr").id.tolist()
    assert found["chosen"].id.tolist() == [ranked[place] for place in (5, 3, 1, 0)]


def test_the_definitions_step_agrees_with_the_rmsf_command(tmp_path):
    write_corpus(tmp_path / "corpora/atlas", {"a": {}})
    (tmp_path / "trajectories").mkdir()
    for name, copy in ("md.pdb", "md.pdb"), ("md.xtc", "md_a.xtc"), ("md.xtc", "md_b.xtc"):
        shutil.copy(flexlib.example(name), tmp_path / "trajectories" / copy)
    found = tables("definitions", tmp_path / "corpora")
    expected = flexlib.rmsf(flexlib.example("md.pdb"), flexlib.example("md.xtc"))
    run = found["runs"].iloc[0]
    means = expected.rmsf_mean.mean(), expected.rmsf_ref.mean()
    assert (run.eq1, run.eq2) == pytest.approx(means, abs=1e-3)
    assert run.r == pytest.approx(expected.rmsf_mean.corr(expected.rmsf_ref), abs=1e-3)
    assert run.smaller > 0.9
    assert found["fields"][["first", "second", "rms"]].to_numpy().tolist() == [["md_a", "md_b", 0]]
    windows = found["lengths"].query("run == 'md_a'")
    assert windows.relative.is_monotonic_increasing and windows.relative.iloc[0] < 0.9
    assert windows.iloc[-1][["share", "relative", "r"]].tolist() == pytest.approx([1, 1, 1])


def test_the_command_and_the_function_write_the_same_and_name_what_they_could_not(
    corpora, tmp_path, caplog
):
    steps = ["curation", "bfactors", "definitions"]
    outcome = study(corpora, tmp_path / "function", step=steps, jobs=1)
    assert outcome.to_numpy().tolist() == [
        ["curation", 1, True, ""],
        ["bfactors", 6, True, ""],
        ["definitions", 2, False, "the corpus has no trajectories"],
    ]
    done = cli("study", corpora, "-o", tmp_path / "command", *(f"--step={step}" for step in steps))
    note = "definitions (chapter 2): not recomputed, since the corpus has no trajectories"
    assert done.returncode == 0 and note in done.stderr and note in caplog.text

    def files(folder):
        return {
            path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.glob("*/*")
        }

    assert files(tmp_path / "function") == files(tmp_path / "command")
    assert files(tmp_path / "function").keys() == {
        *("curation/about.json", "curation/proteins.tsv.gz", "bfactors/about.json"),
        *("bfactors/scores.tsv.gz", "bfactors/chosen.tsv.gz", "bfactors/profiles.png"),
    }
    assert list(inspect.signature(study).parameters) == list(inspect.signature(command).parameters)


def test_a_whole_study_accounts_for_every_step(tmp_path, caplog):
    caplog.set_level("INFO", "flexlib")
    outcome = study(write_corpus(tmp_path / "one", {"1e10": {}}), tmp_path / "out", jobs=1)
    assert outcome.step[outcome.recomputed].tolist() == ["curation", "correlations", "networks"]
    assert outcome.step.tolist() == [name for name, step in STEPS.items() if not step.slow]
    assert read_results(tmp_path / "out/curation")["proteins"].id.tolist() == ["1e10"]
    not_recomputed = " ".join(note for note in caplog.messages if "not recomputed" in note)
    for name in STEPS.keys() - set(outcome.step[outcome.recomputed]):
        assert name in not_recomputed


def test_mistakes_are_refused_before_any_step(corpora, tmp_path):
    with pytest.raises(FlexlibError, match="no step 'tunig'; there are curation"):
        study(corpora, tmp_path / "out", step=["curation", "tunig"])
    with pytest.raises(FlexlibError, match="neither a corpus nor"):
        study(tmp_path / "absent", tmp_path / "out")
    with pytest.raises(FlexlibError, match="is a file"):
        study(corpora, corpora / "atlas/proteins.tsv")
    assert not (tmp_path / "out").exists()


def test_verdicts_say_which_rest_on_the_readers_corpus(corpora):
    origin = verdicts(corpora).groupby("Chapter").Results.agg(set).to_dict()
    assert origin == {2: {"published"}} | dict.fromkeys(range(3, 8), {"recomputed"})
    assert "has no trajectories, so these are the pub" in results("definitions", corpora).origin


def test_written_results_read_back(corpora, tmp_path):
    study(corpora, tmp_path, step="curation")
    stored, fresh = read_results(tmp_path / "curation"), compute("curation", corpora)
    pd.testing.assert_frame_equal(
        stored["proteins"], fresh["proteins"], check_dtype=False, rtol=1e-4
    )
    fingerprint = flexlib.open_corpus(corpora / "atlas").fingerprint
    assert stored.about == fresh.about and stored.about["inputs"] == {"atlas": fingerprint}


@pytest.mark.parametrize(("step", "name"), [("curation", "proteins"), ("networks", "scores")])
def test_results_of_format_1_open_whole_with_the_same_numbers(step, name):
    stored = read_results(FORMAT_1 / step)
    assert stored.about == json.loads((FORMAT_1 / step / "about.json").read_bytes())
    assert list(stored.tables) == [name] and stored.about["inputs"]["toy"].startswith("ef691d3e")
    text = gzip.decompress((FORMAT_1 / step / f"{name}.tsv.gz").read_bytes()).decode()
    header, *rows = (line.split("\t") for line in text.splitlines())
    assert list(stored[name]) == header and stored[name].id[0] == "1e10"
    for found, written in zip(stored[name].itertuples(index=False), rows, strict=True):
        for value, cell in zip(found, written, strict=True):
            assert value == float(cell) if isinstance(value, float) else str(value) == cell


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("about.json", b'{"format": 2}', "format 2 needs a newer flexlib"),
        ("about.json", b"[", "damaged"),
        ("scores.tsv.gz", gzip.compress(b"id\tr\na\t1\n")[:-9], "truncated"),
    ],
    ids=["newer", "not JSON", "truncated"],
)
def test_results_that_cannot_be_read_say_why(file, content, message, tmp_path):
    folder = shutil.copytree(FORMAT_1 / "networks", tmp_path / "networks")
    (folder / file).write_bytes(content)
    with pytest.raises(FlexlibError, match=message):
        read_results(folder)
