import json
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict, replace

import numpy as np
import pytest
from helpers import ATOMS, CHAIN, UBIQUITIN, name, number, put, toy_corpus
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVR

import flexlib
from flexlib import FlexlibError, load_model, predict
from flexlib.models.intervals import calibrate, interval_bounds
from flexlib.models.store import SHIPPED, save_model
from flexlib.models.svr import apply_svr, fit_svr
from flexlib.training.settings import Recipe, SvrRecipe

MODEL = load_model()
EXPECTED = MODEL.estimate(CHAIN).rmsf
WEIGHTS = (SHIPPED / "springs.npz").read_bytes()


@given(st.integers(0, 9999), st.floats(-900, 900))
def test_rotation_and_translation_change_nothing(seed, shift):
    atoms = CHAIN.atoms @ Rotation.random(rng=seed).as_matrix() + shift
    np.testing.assert_allclose(
        MODEL.estimate(replace(CHAIN, atoms=atoms)).rmsf, EXPECTED, rtol=2e-4
    )
    rounded = replace(CHAIN, atoms=atoms.round(3))
    np.testing.assert_allclose(MODEL.estimate(rounded).rmsf, EXPECTED, rtol=3e-3)


def test_the_default_model_reads_no_b_factor():
    np.testing.assert_array_equal(
        MODEL.estimate(replace(CHAIN, bcolumn=CHAIN.bcolumn[::-1])).rmsf, EXPECTED
    )


def test_c_alpha_atoms_are_enough(save):
    assert (
        np.corrcoef(predict(save([x for x in ATOMS if name(x) == "CA"])).rmsf, EXPECTED)[0, 1]
        > 0.98
    )


def test_two_halves_hold_each_other_together(save):
    path = save([put(line, 21, "B") if number(line) > 35 else line for line in ATOMS])
    alone, together = predict(path).rmsf, predict(path, together=True).rmsf
    assert together.median() < 0.7 * alone.median()
    assert together.median() == pytest.approx(np.median(EXPECTED), rel=0.3)


def test_motions():
    motions = flexlib.motions(UBIQUITIN, most=40)
    assert motions.rows.tolist() == list(range(0, 76, 2))
    assert np.linalg.eigvalsh(motions.correlation).min() > -1e-4
    assert np.linalg.norm(motions.mode, axis=1).argmax() == 75
    np.testing.assert_allclose(motions.mode.sum(axis=0), 0, atol=1e-3)
    with pytest.raises(FlexlibError, match="no covariance"):
        flexlib.motions(UBIQUITIN, model="flexpred")


def test_prediction_loads_no_heavy_library():
    code = (
        "import sys; from flexlib.cli import app\n"
        f"app(['predict', {str(UBIQUITIN)!r}], standalone_mode=False)\n"
        "assert not {'jax', 'sklearn', 'pandas', 'MDAnalysis', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_plain_arrays_equal_scikit_learn():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 50, (300, 3))
    y, scaled = 2 + np.sin(x[:, 0] / 8) + x[:, 1] / 20, MinMaxScaler().fit_transform(x)
    expected = SVR(C=64, gamma=1, epsilon=0.5).fit(scaled, y).predict(scaled)
    np.testing.assert_allclose(apply_svr(fit_svr(x, y, 300), x), expected, atol=0.01)


def test_intervals_cover_nine_in_ten_at_every_size():
    rng = np.random.default_rng(0)
    rmsf, doubt = rng.lognormal(0, 0.6, (2, 40_000))
    truth = rmsf * np.exp(rng.normal(size=40_000) * doubt * 0.1 * np.sqrt(rmsf))
    low, high = interval_bounds(
        calibrate(truth[::2], rmsf[::2], doubt[::2]), rmsf[1::2], doubt[1::2]
    )
    inside = ((low <= truth[1::2]) & (truth[1::2] <= high))[np.argsort(rmsf[1::2])]
    np.testing.assert_allclose(
        [third.mean() for third in np.array_split(inside, 3)], 0.9, atol=0.02
    )


@pytest.mark.parametrize(("kind", "recipe"), [("springs", Recipe), ("flexpred", SvrRecipe)])
def test_shipped_models_come_from_todays_recipe_and_no_test_chain(kind, recipe):
    from flexlib.corpora.building import LISTS
    from flexlib.io.tables import read_sheet

    card, listed = load_model(kind).card, read_sheet(LISTS / "atlas.tsv", ["id"])
    assert card["settings"] == asdict(recipe())
    assert set(card["ids"]) <= set(listed.query("split != 'test'").id)
    assert "CC BY-NC" in card["licence"]
    assert (SHIPPED / f"{kind}.npz").stat().st_size < 5e6


@pytest.mark.parametrize(
    ("kind", "settings"), [("flexpred", {}), ("springs", {"epochs": 15, "members": 1})]
)
def test_training_learns_and_repeats_from_its_seed(kind, settings, tmp_path, monkeypatch):
    corpus, digests = toy_corpus(tmp_path / "corpus", 3), []
    for attempt in "ab":
        monkeypatch.setenv("FLEXLIB_CACHE", str(tmp_path / attempt))
        flexlib.train(corpus, tmp_path / f"{attempt}.npz", kind, jobs=1, **settings)
        digests.append(load_model(tmp_path / f"{attempt}.npz").digest)
    assert digests[0] == digests[1]
    assert load_model(tmp_path / "a.npz").card["scores"]["r"] > 0.7
    assert predict(UBIQUITIN, model=tmp_path / "a.npz").rmsf.idxmax() >= 74

    monkeypatch.setattr("flexlib.training.train._fit", None)  # a second run must fit nothing
    assert flexlib.train(corpus, None, kind, jobs=1, **settings).digest == digests[0]


def test_bad_model_files(tmp_path, save):
    np.savez(tmp_path / "newer.npz", card=json.dumps({"format": 99}))
    np.savez(tmp_path / "pickled.npz", card=np.array([{}], object))
    save_model(replace(MODEL, arrays={"member0": MODEL.members[0]}), tmp_path / "partial.npz")
    save(WEIGHTS[:9999], "cut.npz")
    causes = {
        "newer": "newer flexlib",
        "pickled": "damaged",
        "partial": "damaged",
        "cut": "damaged",
        "no": "no such",
    }
    for file, cause in causes.items():
        with pytest.raises(FlexlibError, match=f"{file}.npz.*{cause}"):
            load_model(tmp_path / f"{file}.npz")


@given(st.integers(-3000, 3000), st.binary(min_size=1, max_size=4))
def test_a_damaged_model_is_refused_or_unharmed(tmp_path_factory, at, junk):
    path, at = tmp_path_factory.mktemp("fuzz") / "x.npz", at % len(WEIGHTS)
    path.write_bytes(WEIGHTS[:at] + junk + WEIGHTS[at + len(junk) :])
    with suppress(FlexlibError):
        np.testing.assert_array_equal(load_model(path).estimate(CHAIN).rmsf, EXPECTED)
