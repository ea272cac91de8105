"""The one switch: a chapter's results are the published ones, or recomputed on a corpus."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from flexlib import __version__
from flexlib.io.errors import FlexlibError
from flexlib.io.files import BUNDLE, PathLike, read_text, stem, write_text

PUBLISHED = BUNDLE / "data" / "results"
RESULTS_FORMAT = 1

# Each step is a function from Inputs to tables, in the module named here. It loads only when it
# runs, which keeps the published book quick. Tables named _x hold per-residue MD values: they are
# drawn as figures and never written.
STEPS = {
    "curation": "structure",
    "definitions": "trajectory",
    "correlations": "structure",
    "sets": "svr",
    "search": "svr",
    "tuning": "svr",
    "networks": "structure",
    "bfactors": "bfactor",
    "examples": "bfactor",
    "nmr": "nmr",
    "nmr_md": "nmr",
    "comparison": "comparison",
}
SLOW_STEPS = {"crossval": "crossval", "motion": "motion", "ablation": "crossval"}


@dataclass(frozen=True)
class Results:
    """A step's tables, by name.

    Attributes
    ----------
    about
        Fingerprints of the inputs, and the settings.
    folder
        Where they are published; None if they were just computed.
    lacking
        What the corpus lacked, if that is why these are the published ones.
    """

    tables: dict[str, pd.DataFrame]
    about: dict[str, Any]
    folder: Path | None = None
    lacking: str = ""

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.tables[name]

    @property
    def origin(self) -> str:
        """A sentence that says where the numbers come from."""
        inputs = ", ".join(f"{name} {mark[:8]}" for name, mark in self.about["inputs"].items())
        if self.folder is None:
            return (
                f"*Recomputed just now from: {inputs}. The discussion is of the published results.*"
            )
        why = f"This corpus has no {self.lacking}, so these" if self.lacking else "These"
        return f"*{why} are the published results (data fingerprint: {inputs}).*"


def compute(step: str, corpus: PathLike) -> Results:
    """Run a step. Raises LackingError if the corpus does not have what it needs."""
    from dataclasses import asdict

    from flexlib.chapters.inputs import Inputs, Tables, find_inputs
    from flexlib.chapters.svr_validation import RESIDUES
    from flexlib.corpora import curation
    from flexlib.training.settings import Recipe

    module = import_module(f"flexlib.chapters.{(STEPS | SLOW_STEPS)[step]}_steps")
    function: Callable[[Inputs], Tables] = getattr(module, step)
    inputs = find_inputs(corpus)
    inputs.used.clear()
    tables = {name: table.reset_index(drop=True) for name, table in function(inputs).items()}
    settings = {"resolved": curation.RESOLVED, "identity": curation.REDUNDANT}
    extra = asdict(Recipe()) if step in SLOW_STEPS else {"residues_per_fit": RESIDUES}
    about = {"format": RESULTS_FORMAT, "flexlib": __version__, "settings": settings | extra}
    return Results(tables, about | {"inputs": dict(inputs.used)})


def publish(computed: Results, folder: Path) -> None:
    """Write a step's per-protein and summary tables."""
    for name, table in computed.tables.items():
        if not name.startswith("_"):
            text = table.to_csv(sep="\t", index=False, float_format="%.5g", lineterminator="\n")
            write_text(folder / f"{name}.tsv.gz", text)
    write_text(folder / "about.json", json.dumps(computed.about, indent=1) + "\n")


def _published(step: str, lacking: str = "") -> Results:
    folder = PUBLISHED / step
    if not (folder / "about.json").exists():
        raise FlexlibError(f"no published results for {step!r}; they come with a clone of flexlib")
    text = dict.fromkeys(["id", "excluded", "detail", "cath_class", "origin", "chain"], "")
    tables = {
        stem(path): pd.read_csv(path, sep="\t", dtype=dict.fromkeys(text, str)).fillna(text)
        for path in folder.glob("*.tsv.gz")
    }
    return Results(tables, json.loads(read_text(folder / "about.json")), folder, lacking)


def results(step: str, corpus: PathLike | None = None) -> Results:
    """The published results of a step or, given a corpus that has its inputs, fresh ones."""
    if not corpus:
        return _published(step)
    from flexlib.chapters.inputs import LackingError

    try:
        return compute(step, corpus)
    except LackingError as lack:
        return _published(step, str(lack))
