"""Model files: NumPy's npz of plain arrays, with a JSON card. Nothing is ever unpickled."""

import json
import zipfile
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from flexlib.io.errors import FlexlibError, wrap_errors
from flexlib.io.files import PathLike, atomic_write, example
from flexlib.models.intervals import interval_bounds
from flexlib.models.model import DEFAULT, KINDS, Model
from flexlib.structures.reader import read_structure

MODEL_FORMAT = 1
SHIPPED = Path(__file__).parent / "weights"
_DAMAGED = "not a flexlib model, or damaged"
_MAX_BYTES = 200_000_000


def save_model(model: Model, path: PathLike) -> None:
    """Write a model file."""
    card = json.dumps({"format": MODEL_FORMAT, "kind": model.kind, **model.card})
    flat = {f"{g}/{name}": a for g, group in model.arrays.items() for name, a in group.items()}
    with atomic_write(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, card=np.array(card.encode()), **flat)


def load_model(model: PathLike | Model = DEFAULT) -> Model:
    """Open a shipped model by name ("springs", "flexpred") or a file from ``flexlib train``.

    >>> load_model("flexpred").card["settings"]["c"]
    64.0
    """
    if isinstance(model, Model):
        return model
    name = {"default": DEFAULT}.get(str(model).lower(), str(model).lower())
    path = SHIPPED / f"{name}.npz" if name in KINDS else Path(model)
    if not path.is_file():
        raise FlexlibError(f"{model}: no such model file; the shipped ones are {', '.join(KINDS)}")
    return _load(path.absolute(), path.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _load(path: Path, _modified: int) -> Model:
    model = read_model(path)
    if path.parent != SHIPPED:
        with wrap_errors(path, _DAMAGED, Exception):
            _try_out(model)
    return model


def read_model(path: Path) -> Model:
    """Read a model file as it is, calibrated or not."""
    # A damaged archive can fail in zipfile, in zlib or in NumPy's header parser.
    with wrap_errors(path, _DAMAGED, Exception):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_BYTES:
                raise FlexlibError(
                    f"{path}: past the limit of {_MAX_BYTES // 10**6} MB for a model"
                )
        with np.load(path, allow_pickle=False) as file:
            card = json.loads(file["card"].item())
            if (version := card.pop("format")) != MODEL_FORMAT:
                raise FlexlibError(f"{path}: model format {version} needs a newer flexlib")
            arrays: dict[str, dict[str, np.ndarray]] = {}
            for key in file.files:
                if "/" in key:
                    group, name = key.split("/")
                    arrays.setdefault(group, {})[name] = file[key]
        return Model(card.pop("kind"), arrays, card)


def _try_out(model: Model) -> None:
    """Predicting ubiquitin checks every array's shape and values at once."""
    body, (_shortest, _longest) = (
        read_structure(example()).chains[0],
        map(int, model.card["lengths"]),
    )
    with np.errstate(all="ignore"):
        for chain in body, replace(body, crystallographic=False):
            rmsf, doubt, part, _ = model.estimate(chain)
            if not np.isfinite(
                interval_bounds(model.arrays["calibration"][part], rmsf, doubt)
            ).all():
                raise ValueError("it predicts NaN")
