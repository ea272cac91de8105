"""The published results are what today's code makes of the real corpora."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT

import flexlib
from flexlib.chapters.inputs import open_study_data
from flexlib.chapters.results import PUBLISHED, results
from flexlib.chapters.steps import STEPS
from flexlib.chapters.svr_validation import SvrCrossValidation, development_chains
from flexlib.descriptors.sets import SETS
from flexlib.evaluation.metrics import score
from flexlib.reporting.report import execute

in_one_process = pytest.mark.xdist_group("corpus")


def test_every_step_is_published_with_no_per_residue_values():
    assert {path.parent.name for path in PUBLISHED.glob("*/about.json")} == set(STEPS)
    for step in STEPS:
        for table in results(step).tables.values():
            assert {"resnum", "position", "sequence"}.isdisjoint(table.columns), step


@in_one_process
def test_fingerprints_match(data):
    corpora = open_study_data(data / "corpora").corpora
    today = {name: corpus.fingerprint for name, corpus in corpora.items()}
    for kind in "springs", "flexpred":
        model = flexlib.load_model(kind)
        assert model.card["corpus"]["fingerprint"] == today["atlas"]
        today[kind] = model.digest
    for step in STEPS:
        recorded = results(step).about["inputs"]
        assert recorded, step
        for name in recorded.keys() & today.keys():
            assert recorded[name] == today[name], (step, name)


@in_one_process
@pytest.mark.parametrize(
    ("step", "name"), [("curation", "proteins"), ("definitions", "runs"), ("examples", "peaks")]
)
def test_quick_steps_recompute(step, name, data):
    fresh, published = results(step, data / "corpora"), results(step)
    assert fresh.recomputed
    pd.testing.assert_frame_equal(fresh[name], published[name], check_dtype=False, rtol=1e-3)


@in_one_process
def test_a_slice_of_tables_1_and_2_recomputes(data):
    study = open_study_data(data / "corpora")
    table_1 = results("correlations")["scores"].query("cohort == 'complete'")
    for row in table_1.sample(40, random_state=0).itertuples():
        fresh = score(study.md.protein(row.id).rmsf, study.features(row.id)[row.feature])
        assert fresh["r"] == pytest.approx(row.r, abs=2e-3)

    validation = SvrCrossValidation.on(study, development_chains(study))
    fresh = validation.score(validation.predict(SETS[1]))
    published = results("sets")["scores"].query("set == 1 and not gnm")
    np.testing.assert_allclose(fresh[["r", "rms"]], published[["r", "rms"]], atol=5e-3)


def test_real_trajectories_go_through_corpus_training_and_a_chapter(data, tmp_path, save, link):
    runs = [
        "bpti.gro,bpti.xtc",
        "barstar.gro,barstar.xtc",
        "psi_domain.gro,psi_domain.xtc",
        "lysozyme.pdb,lysozyme.xtc",
        ",1a32_model.pcz",
    ]
    runs += [f"cyclophilin.pdb,cyclophilin_{field}.xtc" for field in ("amber99sb", "charmm22star")]
    for path in (data / "trajectories").iterdir():
        link(tmp_path / path.name, path)
    corpus = flexlib.corpus(
        save(["topology,trajectory", *runs], "runs.csv"), tmp_path / "built/mine"
    )
    assert len(corpus.proteins) == 6
    assert flexlib.train(corpus, model="flexpred", jobs=1).card["scores"]["r"] > 0.3
    chapter = execute(
        ROOT / "notebooks/03_feature_correlations.ipynb", {"corpus": str(corpus.path)}
    )
    assert "Recomputed just now from: mine" in str(chapter.cells)
