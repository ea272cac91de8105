"""A chapter's results: the published ones, or those recomputed on a corpus."""

import io
import json
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from flexlib import __version__
from flexlib.chapters.steps import STEPS, Step
from flexlib.io.errors import FlexlibError, wrap_errors
from flexlib.io.files import BUNDLE, PathLike, as_path, read_text, stem, write_text

PUBLISHED = BUNDLE / "data" / "results"
RESULTS_FORMAT = 1
# These may look like numbers (1e10 is an id) or be blank.
_TEXT_COLUMNS = ("id", "excluded", "detail", "cath_class", "origin", "chain")


@dataclass(frozen=True)
class Results:
    """A step's tables, by name.

    Attributes
    ----------
    about
        Fingerprints of the inputs, and the settings.
    folder
        Where they were read from; None if they were just computed.
    missing
        What the corpus lacked, if that is why these are the published ones.
    """

    tables: dict[str, pd.DataFrame]
    about: dict[str, Any]
    folder: Path | None = None
    missing: str = ""

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.tables[name]

    @property
    def recomputed(self) -> bool:
        """Whether these were computed just now."""
        return self.folder is None

    @property
    def origin(self) -> str:
        """A sentence that says where the numbers come from."""
        if self.recomputed:
            inputs = ", ".join(self.about["inputs"])
            return (
                f"*Recomputed just now from: {inputs}. The discussion is of the published results.*"
            )
        opening = f"This corpus has no {self.missing}, so these" if self.missing else "These"
        return f"*{opening} are the published results.*"


def find_step(name: str) -> Step:
    """Look a step up in the table."""
    if name not in STEPS:
        raise FlexlibError(f"no step {name!r}; there are {', '.join(STEPS)}")
    return STEPS[name]


def compute(step: str, corpus: PathLike, jobs: int = -1) -> Results:
    """Run a step. Raises MissingInputError if the corpus does not have what it needs."""
    from flexlib.chapters.inputs import open_study_data
    from flexlib.corpora.curation import REDUNDANT, RESOLVED

    module = import_module(f"flexlib.chapters.{find_step(step).module}")
    data = replace(open_study_data(corpus), jobs=jobs, fingerprints={})
    tables = getattr(module, step)(data)
    about = {
        "format": RESULTS_FORMAT,
        "flexlib": __version__,
        "settings": {"resolved": RESOLVED, "identity": REDUNDANT} | getattr(module, "SETTINGS", {}),
        "inputs": data.fingerprints,
    }
    return Results({name: table.reset_index(drop=True) for name, table in tables.items()}, about)


def write_results(computed: Results, folder: Path) -> None:
    """Write a step's per-protein and summary tables, and what they were made from."""
    for name, table in computed.tables.items():
        if not name.startswith("_"):
            text = table.to_csv(sep="\t", index=False, float_format="%.5g", lineterminator="\n")
            write_text(folder / f"{name}.tsv.gz", text)
    write_text(folder / "about.json", json.dumps(computed.about, indent=1) + "\n")


def _read_table(path: Path) -> pd.DataFrame:
    text = io.StringIO(read_text(path))
    table = pd.read_csv(text, sep="\t", dtype=dict.fromkeys(_TEXT_COLUMNS, str))
    return table.fillna(dict.fromkeys(_TEXT_COLUMNS, ""))


def read_results(folder: PathLike) -> Results:
    """Read the folder that the study wrote for one step."""
    folder = as_path(folder)
    if not (folder / "about.json").exists():
        raise FlexlibError(f"{folder}: holds no results of a step: it has no about.json")
    with wrap_errors(folder, "holds damaged results", ValueError, TypeError, KeyError):
        about = json.loads(read_text(folder / "about.json"))
        if about["format"] != RESULTS_FORMAT:
            raise FlexlibError(f"{folder}: results format {about['format']} needs a newer flexlib")
        tables = {stem(path): _read_table(path) for path in sorted(folder.glob("*.tsv.gz"))}
    return Results(tables, about, folder)


def results(step: str, corpus: PathLike | None = None) -> Results:
    """The published results of a step or, given a corpus that has its inputs, fresh ones."""
    find_step(step)
    if not corpus:
        return read_results(PUBLISHED / step)
    from flexlib.chapters.inputs import MissingInputError

    try:
        return compute(step, corpus)
    except MissingInputError as missing:
        return replace(read_results(PUBLISHED / step), missing=str(missing))
