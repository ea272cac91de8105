"""Model files: NumPy's npz of plain arrays, with a JSON card. Nothing is ever unpickled."""

import json
import zipfile
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from flexlib.io.errors import FlexlibError, wrap_errors
from flexlib.io.files import PathLike, atomic_write, example
from flexlib.models.migrations import MIGRATIONS, Card
from flexlib.models.model import DEFAULT, KINDS, Model
from flexlib.models.springs.inputs import EDGE_INPUTS, RESIDUE_INPUTS
from flexlib.structures.molecule import Molecule
from flexlib.structures.reader import read_structure

MODEL_FORMAT = 2
SHIPPED = Path(__file__).parent / "weights"
_DAMAGED = "not a flexlib model, or damaged"
_MAX_MEGABYTES = 200


def save_model(model: Model, path: PathLike) -> None:
    """Write a model file."""
    card = json.dumps({"format": MODEL_FORMAT, "kind": model.kind, **model.card})
    flat = {
        f"{group}/{name}": array
        for group, arrays in model.arrays.items()
        for name, array in arrays.items()
    }
    with atomic_write(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, card=np.array(card.encode()), **flat)


def load_model(model: PathLike | Model = DEFAULT) -> Model:
    """Open a shipped model by name ("springs", "flexpred") or a file from ``flexlib train``.

    >>> load_model("flexpred").card["settings"]["c"]
    64.0
    """
    if isinstance(model, Model):
        return model
    path = Path(model).expanduser()
    name = DEFAULT if str(model).lower() == "default" else str(model).lower()
    if name in KINDS:
        path = SHIPPED / f"{name}.npz"
    if not path.is_file():
        raise FlexlibError(f"{model}: no such model file; the shipped ones are {', '.join(KINDS)}")
    return _load(path.absolute(), path.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _load(path: Path, _modified: int) -> Model:
    model = read_model(path)
    if path.parent != SHIPPED:
        with wrap_errors(path, _DAMAGED, Exception):
            _check_inputs(model, path)
            _check_weights(model)
    return model


def read_model(path: Path) -> Model:
    """Read a model file of any released format, calibrated or not."""
    # A damaged archive can fail in zipfile, in zlib or in NumPy's header parser.
    with wrap_errors(path, _DAMAGED, Exception):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > _MAX_MEGABYTES * 10**6:
            raise FlexlibError(f"{path}: past the limit of {_MAX_MEGABYTES} MB for a model")
        with np.load(path, allow_pickle=False) as file:
            card = _migrate(json.loads(file["card"].item()), path)
            arrays: dict[str, dict[str, np.ndarray]] = {}
            for key in file.files:
                if key != "card":
                    group, name = key.split("/")
                    arrays.setdefault(group, {})[name] = file[key]
        return Model(card.pop("kind"), arrays, card)


def _migrate(card: Card, path: Path) -> Card:
    version = card.pop("format")
    if version > MODEL_FORMAT:
        raise FlexlibError(f"{path}: model format {version} needs a newer flexlib")
    for older in range(version, MODEL_FORMAT):
        card = MIGRATIONS[older](card)
    return card


def _check_inputs(model: Model, path: Path) -> None:
    from flexlib.descriptors.registry import FEATURES

    for group, names in model.card["inputs"].items():
        known = {"residues": RESIDUE_INPUTS, "edges": EDGE_INPUTS}.get(group, FEATURES)
        for name in names:
            if name not in known and not name.startswith("contacts_"):
                raise FlexlibError(f"{path}: its input {name!r} needs a newer flexlib")


def _check_weights(model: Model) -> None:
    """Predicting ubiquitin checks every array's shape and values at once."""
    shortest, longest = model.card["lengths"]
    if not 0 < shortest <= longest or model.kind not in KINDS or model.context not in (True, False):
        raise ValueError("its card is impossible")
    crystal = read_structure(example()).chains[0]
    with np.errstate(all="ignore"):
        for chain in crystal, replace(crystal, crystallographic=False):
            if not np.isfinite(model.solve(Molecule.bare(chain)).estimate()).all():
                raise ValueError("it predicts NaN")
