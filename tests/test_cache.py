import shutil
from dataclasses import dataclass, replace

import numpy as np
import pytest
from helpers import ROOT

from flexlib.io import cache
from flexlib.io.cache import cache_key, compute_unless_stored, file_stamp, load_arrays, save_arrays

SOURCES = {
    "__init__.py": "__version__ = '1'\nfrom flexlib.plots import draw\n",
    "fit.py": (
        '"""Fitting."""\nfrom flexlib import __version__\nfrom flexlib.model import forward\n'
        "def fit(x):\n    from flexlib.late import step\n    return f'{step(x):>{x}.2f} Å'\n"
    ),
    "late.py": "import flexlib.constants\ndef step(x):\n    return x * 2\n",
    "constants.py": "CUTOFF = 7.0\n",
    "model/__init__.py": "",
    "model/forward.py": "DEPTH = 3\n",
    "model/unused.py": "WIDTH = 4\n",
    "plots.py": "from flexlib.fit import fit\nCOLOUR = 'red'\n",
}


@dataclass(frozen=True)
class Recipe:
    epochs: int = 10
    rate: float = 0.1


@pytest.fixture
def key(tmp_path, monkeypatch):
    """The key of a small stand-in package, after a replacement in one of its files."""

    def make(file="fit.py", old="", new="", code="flexlib.fit", root="first"):
        assert old in SOURCES[file]
        for name, text in (SOURCES | {file: SOURCES[file].replace(old, new)}).items():
            path = tmp_path / root / "flexlib" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        monkeypatch.setattr(cache, "SOURCE_ROOT", tmp_path / root)
        cache._code_digest.cache_clear()
        return cache_key(Recipe(), np.array([1.5, np.nan]), {"id": np.array(["Å"])}, code=[code])

    yield make
    cache._code_digest.cache_clear()


@pytest.mark.parametrize(
    "edit",
    [
        ("fit.py", ".2f", ".3f"),
        ("model/forward.py", "3", "4"),
        ("late.py", "* 2", "+ 2"),
        ("constants.py", "7.0", "7"),
    ],
)
def test_an_edit_to_the_code_or_to_anything_it_imports_changes_the_key(key, edit):
    assert key(*edit) != key()


@pytest.mark.parametrize(
    "edit",
    [
        ("fit.py", "Fitting.", "Other words."),
        ("late.py", "    return x * 2", '    """Doubles."""\n\n    return (x*2)  # twice'),
        ("late.py", "\n", "\r\n"),
        ("plots.py", "red", "blue"),
        ("model/unused.py", "4", "5"),
        ("__init__.py", "'1'", "'2'"),
    ],
)
def test_other_edits_leave_the_key(key, edit):
    assert key(*edit) == key()


def test_a_package_stands_for_all_its_modules(key):
    assert key("model/unused.py", "4", "5", code="flexlib.model") != key(code="flexlib.model")
    with pytest.raises(ValueError, match="flexlib.typo is not a module"):
        key(code="flexlib.typo")


def test_the_key_is_the_same_in_any_folder_and_version_of_python(key):
    assert key() == key(root="second") == "9f58e54aef02f08444067672"


def test_training_does_not_depend_on_plots_or_commands():
    layers = {name.split(".")[1] for name in cache._syntax_trees(["flexlib.training"])}
    assert {"elastic", "models", "structures"} <= layers
    assert not layers & {"plotting", "reporting", "chapters", "cli"}


def test_different_inputs_have_different_keys():
    values = np.arange(6.0)
    inputs = [
        *(Recipe(), replace(Recipe(), epochs=11), replace(Recipe(), rate=0.2)),
        *(values, values + 1e-12, values.reshape(2, 3), values.astype(np.float32)),
        *(None, "None", 1, 1.0, True, "1", ["a", "b"], ["ab"], [["a"], "b"], [["a", "b"]]),
        *({"a": 1}, {"a": 2}, {"b": 1}, [("a", 1)], np.array(["a"]), np.array(["b"], object)),
    ]
    assert len({cache_key(value, code=[]) for value in inputs}) == len(inputs)


@pytest.mark.parametrize(
    "first, second",
    [
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        (np.eye(3)[:, :2], np.asfortranarray(np.eye(3)[:, :2])),
        (np.array([np.nan]), -np.array([np.nan])),
        (np.array(["A"], "U4"), np.array(["A"], object)),
        (np.float64(2), 2.0),
    ],
)
def test_equal_inputs_have_equal_keys(first, second):
    assert cache_key(first, code=[]) == cache_key(second, code=[])


def test_files_count_by_content_or_by_stamp(tmp_path):
    copy = tmp_path / "copy"
    assert file_stamp(copy) is None
    shutil.copy(ROOT / "LICENSE", copy)
    stamp = file_stamp(copy)
    assert cache_key(copy, code=[]) == cache_key(ROOT / "LICENSE", code=[])
    copy.write_bytes(b"other")
    assert cache_key(copy, code=[]) != cache_key(ROOT / "LICENSE", code=[])
    assert file_stamp(copy) != stamp


def test_an_object_with_no_stable_form_is_refused():
    with pytest.raises(TypeError, match="function cannot be part"):
        cache_key(lambda: 0, code=[])


def test_a_result_is_computed_once_and_again_only_if_damaged(tmp_path):
    path, calls = tmp_path / "new" / "result.npz", []

    def compute():
        calls.append(1)
        return {"rmsf": np.arange(3.0)}

    def recall():
        return compute_unless_stored(path, compute, save_arrays, load_arrays)["rmsf"].tolist()

    assert recall() == recall() == [0, 1, 2] and len(calls) == 1
    path.write_bytes(path.read_bytes()[:100])
    assert recall() == [0, 1, 2] and len(calls) == 2


def test_an_interrupted_write_stores_nothing(tmp_path):
    def save(result, path):
        path.write_bytes(b"half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compute_unless_stored(tmp_path / "result", dict, save, load_arrays)
    assert not list(tmp_path.iterdir())
