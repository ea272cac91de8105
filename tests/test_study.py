"""The published results and weights are what today's code makes of the real corpus."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, cli, toy_corpus

import flexlib
from flexlib.chapters.inputs import open_study_data
from flexlib.chapters.results import PUBLISHED, results
from flexlib.chapters.steps import STEPS
from flexlib.chapters.svr_validation import SvrCrossValidation, development_chains
from flexlib.descriptors.sets import SETS
from flexlib.evaluation.metrics import score
from flexlib.io.files import read_text
from flexlib.reporting.report import execute

together = pytest.mark.xdist_group("corpus")


@together
def test_fingerprints_match(data):
    today = {
        name: corpus.fingerprint
        for name, corpus in open_study_data(data / "corpora").corpora.items()
    }
    today |= {kind: flexlib.load_model(kind).digest for kind in ("springs", "flexpred")}
    for step in STEPS:
        recorded = results(step).about["inputs"]
        assert recorded and recorded == {
            name: today.get(name, mark) for name, mark in recorded.items()
        }
    for kind in "springs", "flexpred":
        assert flexlib.load_model(kind).card["corpus"]["fingerprint"] == today["atlas"]


@together
@pytest.mark.parametrize(
    ("step", "name"), [("curation", "proteins"), ("definitions", "runs"), ("examples", "peaks")]
)
def test_quick_steps_recompute(step, name, data):
    fresh, published = results(step, data / "corpora"), results(step)
    assert fresh.folder is None
    pd.testing.assert_frame_equal(fresh[name], published[name], check_dtype=False, rtol=1e-3)


@together
def test_a_slice_of_tables_1_and_2_recomputes(data):
    inputs = open_study_data(data / "corpora")
    for row in (
        results("correlations")["scores"]
        .query("cohort == 'complete'")
        .sample(40, random_state=0)
        .itertuples()
    ):
        assert score(inputs.md.protein(row.id).rmsf, inputs.features(row.id)[row.feature])[
            "r"
        ] == pytest.approx(row.r, abs=2e-3)
    bench = SvrCrossValidation.on(inputs, development_chains(inputs))
    fresh, published = (
        bench.score(bench.predict(SETS[1])),
        results("sets")["scores"].query("set == 1 and not gnm"),
    )
    np.testing.assert_allclose(fresh[["r", "rms"]], published[["r", "rms"]], atol=5e-3)


def test_no_per_residue_values_are_published():
    for path in PUBLISHED.glob("*/*.tsv.gz"):
        assert not {"resnum", "position", "sequence"} & set(
            read_text(path).partition("\n")[0].split("\t")
        )


def test_the_study_runs_on_a_bare_corpus_and_repeats(tmp_path):
    corpus, written = toy_corpus(tmp_path / "toy"), []
    for attempt in "ab":
        done = cli("study", corpus, "-o", tmp_path / attempt)
        assert done.returncode == 0 and "nmr (chapter 7): not recomputed" in done.stderr
        written.append(
            {
                p.relative_to(tmp_path / attempt): p.read_bytes()
                for p in (tmp_path / attempt).glob("*/*")
            }
        )
    assert len(written[0]) > 15 and written[0] == written[1]


def test_real_trajectories_go_through_corpus_training_and_a_chapter(data, tmp_path, save):
    runs = [
        "bpti.gro,bpti.xtc",
        "barstar.gro,barstar.xtc",
        "psi_domain.gro,psi_domain.xtc",
        "lysozyme.pdb,lysozyme.xtc",
        ",1a32_model.pcz",
    ]
    runs += [f"cyclophilin.pdb,cyclophilin_{field}.xtc" for field in ("amber99sb", "charmm22star")]
    for path in (data / "trajectories").iterdir():
        (tmp_path / path.name).symlink_to(path)
    corpus = flexlib.corpus(
        save(["topology,trajectory", *runs], "runs.csv"), tmp_path / "built/mine"
    )
    assert len(corpus.proteins) == 6
    assert flexlib.train(corpus, model="flexpred", jobs=1).card["scores"]["r"] > 0.3
    chapter = execute(
        ROOT / "notebooks/03_feature_correlations.ipynb", {"corpus": str(corpus.path)}
    )
    assert "Recomputed just now from: mine" in str(chapter.cells)
