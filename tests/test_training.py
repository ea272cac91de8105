"""Training learns, repeats, resumes, and never sees what it is scored on."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import CHAIN, UBIQUITIN, toy_corpus
from hypothesis import given
from hypothesis import strategies as st

import flexlib
from flexlib import FlexlibError, load_model
from flexlib.corpora.protein import Protein
from flexlib.corpora.simulated import as_simulated
from flexlib.training import fitting
from flexlib.training.augmentation import augment
from flexlib.training.crossval import (
    TrainingSet,
    cross_validate,
    predict_protein,
    score_proteins,
    with_intervals,
)
from flexlib.training.fitting import Task, fit_models
from flexlib.training.settings import Recipe, SvrRecipe

pytestmark = pytest.mark.xdist_group("training")  # so that JAX compiles once

TINY = Recipe(members=1, width=16, edge_width=8, layers_before=1, rate=0.02)
# No spring law gives this profile: its peak is in the middle of ubiquitin's helix.
PROFILE = 0.6 + 2 * np.exp(-(((np.arange(76) - 27) / 3) ** 2))
RESOLVED = np.r_[3:46, 49:72]
PROTEIN = Protein("x", CHAIN[RESOLVED], PROFILE[RESOLVED], CHAIN.sequence, PROFILE, RESOLVED)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FLEXLIB_CACHE", str(tmp_path / "cache"))


def test_the_simulated_molecule_has_every_residue_in_its_place():
    molecule, rmsf = as_simulated(PROTEIN)
    assert molecule.chain.sequence == CHAIN.sequence and molecule.chain.linked.all()
    assert molecule.chain.resnum.tolist() == CHAIN.resnum.tolist()
    assert np.flatnonzero(~molecule.missing).tolist() == RESOLVED.tolist()
    np.testing.assert_array_equal(molecule.chain.atoms[RESOLVED], CHAIN.atoms[RESOLVED])
    np.testing.assert_array_equal(rmsf, PROFILE)


@given(st.integers(0, 9999))
def test_augmentation_keeps_each_value_with_its_residue(seed):
    original = as_simulated(PROTEIN)
    before = original.molecule.chain.atoms.copy()
    molecule, rmsf = augment(original, Recipe(), np.random.default_rng(seed))
    rows = molecule.chain.resnum - 1
    np.testing.assert_array_equal(rmsf, PROFILE[rows])
    moved = np.linalg.norm(molecule.chain.ca - CHAIN.ca[rows], axis=1)[~molecule.missing]
    assert 0 < moved.max() < 3
    np.testing.assert_array_equal(original.molecule.chain.atoms, before)


def test_the_gradient_through_the_solver_matches_finite_differences():
    from flexlib.training.descent import initial_weights
    from flexlib.training.gradient import loss_and_gradient

    example, rng = as_simulated(PROTEIN), np.random.default_rng(0)
    recipe = replace(TINY, error_weight=0)  # that term holds the profile still, on purpose
    weights = initial_weights(example.molecule, recipe, rng)

    def evaluate(changes):
        return loss_and_gradient(weights | changes, example, recipe, np.random.default_rng(1))

    gradient = evaluate({})[1]
    # A weak slope needs a long step, to rise above single precision's noise.
    for name, length in ("springs", 0.01), ("before0.edge", 0.3), ("node", 0.1), ("out", 0.01):
        slope = np.asarray(gradient[name])
        step = length * slope / np.linalg.norm(slope)
        rise = evaluate({name: weights[name] + step})[0] - evaluate({name: weights[name] - step})[0]
        assert rise / (2 * length) == pytest.approx(np.linalg.norm(slope), rel=0.1)


def test_the_springs_and_the_last_layer_learn_what_no_untrained_network_gives():
    from flexlib.training.descent import initial_weights

    (trained,) = fit_models([Task([PROTEIN], replace(TINY, epochs=150))], jobs=1)
    weights = initial_weights(as_simulated(PROTEIN).molecule, TINY, np.random.default_rng(0))
    untrained = replace(trained, arrays={"member0": weights})
    for column in "rmsf", "springs":
        assert score_proteins(predict_protein(untrained, PROTEIN), column).r.item() < 0.1
        assert score_proteins(predict_protein(trained, PROTEIN), column).r.item() > 0.8


def test_each_protein_is_predicted_by_a_model_that_saw_no_relative(tmp_path):
    folder = toy_corpus(tmp_path / "toy")
    rows = [
        "id\tcluster\tsplit",
        "1e10\ta\t",
        "p1\ta\t",
        "p2\tb\t",
        "p3\tc\t",
        "p4\tc\t",
        "p5\td\ttest",
    ]
    (folder / "proteins.tsv").write_text("\n".join(rows))
    recipe = SvrRecipe(residues=50)
    training = TrainingSet.of(flexlib.open_corpus(folder), recipe)

    def seen(model, protein):
        return pd.DataFrame({"id": [protein.id], "seen": " ".join(model.card["ids"])})

    found = cross_validate(training, recipe, seen, jobs=1).set_index("id").seen.to_dict()
    assert found == {
        "1e10": "p2 p3 p4",
        "p1": "p2 p3 p4",
        "p2": "1e10 p1 p3 p4",
        "p3": "1e10 p1 p2",
        "p4": "1e10 p1 p2",
    }
    assert "p5" not in flexlib.train(folder, model="flexpred", jobs=1, residues=50).card["ids"]


def test_a_folds_intervals_come_from_the_other_folds_errors():
    errors = np.linspace(-1, 1, 101)
    rows = {"variant": "springs", "rmsf": 1.0, "log_error_scale": 1.0}
    folds = [pd.DataFrame(rows | {"fold": n, "truth": np.exp(errors / 10**n)}) for n in (0, 1)]
    ends = with_intervals(pd.concat(folds, ignore_index=True)).groupby("fold")[["low", "high"]]
    np.testing.assert_allclose(np.log(ends.mean()), [[-0.09, 0.09], [-0.9, 0.9]])


def test_a_cached_fit_serves_only_the_same_recipe_and_proteins(monkeypatch):
    fitted = []

    def count(proteins, recipe, member):
        fitted.append(member)
        return {"count": np.array(len(fitted))}

    monkeypatch.setattr(fitting, "_fit_member", count)
    other = replace(PROTEIN, whole_rmsf=2 * PROFILE)
    for proteins, recipe, total in [
        ([PROTEIN], TINY, 1),
        ([PROTEIN], TINY, 1),
        ([PROTEIN], replace(TINY, members=2), 2),
        ([PROTEIN], replace(TINY, rate=0.01), 3),
        ([PROTEIN], replace(TINY, residue_inputs=("termini",)), 4),
        ([other], TINY, 5),
    ]:
        fit_models([Task(proteins, recipe)], jobs=1)
        assert len(fitted) == total


def test_a_cached_fit_depends_on_all_the_code_that_makes_it():
    from flexlib.io.cache import _syntax_trees

    counted = {name.removeprefix("flexlib.") for name in _syntax_trees([fitting.MEMBER_CODE])}
    assert counted >= {
        "training.loss",
        "models.springs.inputs",
        "elastic.solver",
        "structures.coils",
    }
    assert not any(name.startswith(("plotting", "cli", "chapters")) for name in counted)


@pytest.mark.parametrize("kind", ["flexpred", "springs"])
def test_training_repeats_from_its_seed_and_resumes(kind, tmp_path, monkeypatch):
    corpus = toy_corpus(tmp_path / "corpus", 2)
    settings = vars(replace(TINY, epochs=10)) if kind == "springs" else {"seed": 0}
    digests = []
    for attempt in "ab":
        monkeypatch.setenv("FLEXLIB_CACHE", str(tmp_path / attempt))
        flexlib.train(corpus, tmp_path / f"{attempt}.npz", kind, jobs=1, **settings)
        digests.append(load_model(tmp_path / f"{attempt}.npz").digest)
    assert digests[0] == digests[1]
    model = load_model(tmp_path / "a.npz")
    assert model.card["scores"]["r"] > 0.7 and 0.7 < model.card["scores"]["coverage"] < 1
    assert model.context == (kind == "springs")
    assert flexlib.predict(UBIQUITIN, model=model).rmsf.idxmax() >= 74

    for fit in "_fit_member", "fit_machine":  # a second run must fit nothing
        monkeypatch.setattr(fitting, fit, pytest.fail)
    assert flexlib.train(corpus, None, kind, jobs=1, **settings).digest == digests[0]


def test_bad_settings_are_refused_at_once():
    with pytest.raises(FlexlibError, match="flexpred: has no such setting"):
        flexlib.train("nowhere", model="flexpred", epochs=3)
    with pytest.raises(FlexlibError, match="no input 'size'"):
        flexlib.train("nowhere", residue_inputs=["size"])
    with pytest.raises(FlexlibError, match="epochs must be 1 or more"):
        flexlib.train("nowhere", epochs=0)
