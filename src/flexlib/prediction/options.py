"""What a user may ask of a prediction, checked once for every command that predicts."""

import os
import reprlib
from dataclasses import dataclass

import numpy as np

from flexlib.io.errors import FlexlibError
from flexlib.io.files import PathLike
from flexlib.models.model import Model
from flexlib.models.store import load_model
from flexlib.structures.chain import Structure
from flexlib.structures.reader import Readable, read_structure

NAMED_FITS = ("all", "chain", "domain")
_SWITCHES = ("together", "alone", "missing", "bfactors")
_WORDS = ("chain", "assembly", "select", "fit")


@dataclass(frozen=True)
class Options:
    """Which molecule of a file to predict, and how to superpose it.

    :func:`flexlib.predict` explains each field. Options that are of the wrong type or that
    contradict each other raise a `FlexlibError` here, before any file is read.
    """

    chain: str | None = None
    together: bool = False
    alone: bool = False
    assembly: str | None = None
    select: str | None = None
    fit: str | None = None
    missing: bool = False
    plddt: bool | None = None
    bfactors: bool = False

    def __post_init__(self) -> None:
        for name in _WORDS:
            object.__setattr__(self, name, _as_text(name, getattr(self, name)))
        for name in _SWITCHES:
            object.__setattr__(self, name, _as_switch(name, getattr(self, name)))
        if self.plddt is not None:
            object.__setattr__(self, "plddt", _as_switch("plddt", self.plddt))
        if self.fit and self.fit.lower() in NAMED_FITS:
            object.__setattr__(self, "fit", self.fit.lower())
        self._refuse_contradictions()

    def read(self, structure: Readable) -> Structure:
        """Read a structure, with its B column taken as these options say."""
        return read_structure(structure, self.bfactors, self.plddt)

    def load(self, model: PathLike | Model) -> Model:
        """Open a model, and refuse it if it cannot honour these options."""
        if not isinstance(model, str | os.PathLike | Model):
            raise FlexlibError(
                f"model must be a name, a file or a Model, not {reprlib.repr(model)}"
            )
        loaded = load_model(model)
        if not loaded.context and (option := self._option_needing_context()):
            name = f"this {loaded.kind} model" if isinstance(model, Model) else model
            raise FlexlibError(
                f"{name}: knows only complete chains fitted whole, so {option} needs the "
                "default model"
            )
        return loaded

    def _option_needing_context(self) -> str | None:
        if self.assembly:
            return "--assembly"
        if self.missing:
            return "--missing"
        whole_fits = (None, "all") if self.together else (None, "all", "chain")
        return None if self.fit in whole_fits else f"--fit {self.fit}"

    def _refuse_contradictions(self) -> None:
        if self.alone and self.together:
            raise FlexlibError("--alone and --together contradict each other; choose one")
        for name in ("alone", "together", "select"):
            if self.assembly and getattr(self, name):
                raise FlexlibError(f"--{name} builds no assembly, so it cannot go with --assembly")
        if self.plddt and self.bfactors:
            raise FlexlibError("--plddt and --bfactors disagree on what the B column holds")


def _as_text(name: str, value: object) -> str | None:
    """Ids such as assembly 1 arrive as numbers from Python and papermill. Blank text is unset."""
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, str | int | np.integer):
        raise FlexlibError(f"{name} must be text, not {reprlib.repr(value)}")
    return str(value).strip() or None


def _as_switch(name: str, value: object) -> bool:
    """The text "False" would count as true, so only truth values, 0 and 1 are taken."""
    if not isinstance(value, int | np.bool_ | np.integer) or value not in (0, 1):
        raise FlexlibError(f"{name} must be True or False, not {reprlib.repr(value)}")
    return bool(value)
