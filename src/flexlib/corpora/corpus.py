"""A corpus on disk: ``proteins.tsv``, ``structures/<id>.pdb.gz`` and ``residues.tsv.gz``."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from flexlib.corpora.protein import Protein
from flexlib.io.errors import FlexlibError, wrap_errors
from flexlib.io.files import MAX_TEXT, PathLike, as_path, read_text
from flexlib.io.tables import read_sheet
from flexlib.structures.chain import Chain, join
from flexlib.structures.checks import check_geometry
from flexlib.structures.reader import read_structure
from flexlib.structures.residues import LETTERS
from flexlib.trajectories.fluctuation import run_rmsf
from flexlib.trajectories.runs import open_run

CORPUS_FORMAT = 1
SPLITS = ("train", "validation", "test")
_DEFAULTS = {
    "split": "train",
    "bfactors": "none",
    "origin": "",
    "cath_class": "",
    "name": "",
    "cluster": "",
    "resolution": "",
    "models": "",
}
_PLAIN_NAME = re.compile(r"\w[\w .+()-]{0,99}")
_NO_VALUE = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "None", "NULL", "null"]
_LARGEST_RMSF = 1000  # Å


@dataclass(frozen=True, eq=False)
class Corpus:
    """Proteins with known fluctuations.

    Attributes
    ----------
    proteins
        ``proteins.tsv`` indexed by id, with the optional columns filled in.
    about
        ``corpus.json``, if there is one: the format's version, the definition and the source.
    """

    path: Path
    proteins: pd.DataFrame
    about: dict[str, Any]
    _read: dict[str, Protein] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Corpus {self.path.name}, {len(self.proteins)} proteins>"

    @property
    def ensembles(self) -> bool:
        """Whether fluctuations come from the models in each file, as for NMR."""
        return bool(self.proteins["models"].notna().any())

    def structure(self, protein: str) -> Path:
        """The file of a protein's structure."""
        return self.path / "structures" / f"{protein}.pdb.gz"

    @cached_property
    def residues(self) -> dict[str, pd.DataFrame]:
        """MD values by protein, each indexed by position."""
        path = self.path / "residues.tsv.gz"
        return {} if self.ensembles and not path.exists() else read_residues(path, ["rmsf"])

    def simulated(self, protein: str, chain: Chain) -> np.ndarray:
        """MD RMSF for the residues of `chain`, joined on their numbers and never on row order."""
        if protein not in self.residues:
            raise FlexlibError(f"{self.path}: residues.tsv.gz has no rows for {protein}")
        return self.residues[protein]["rmsf"].reindex(chain.resnum).to_numpy(float)

    def protein(self, protein: str) -> Protein:
        """Read one protein. An ensemble gives its first model, and its spread by Eq. 1."""
        if protein not in self.proteins.index:
            raise FlexlibError(f"{self.path}: no protein {protein!r} in this corpus")
        if protein not in self._read:
            self._read[protein] = self._read_protein(protein)
        return self._read[protein]

    def _read_protein(self, protein: str) -> Protein:
        path = self.structure(protein)
        has_bfactors = bool(self.proteins["bfactors"][protein] != "none")
        chain = join(read_structure(path, bfactors=has_bfactors).chains)
        check_geometry(chain, str(path))
        if self.ensembles:
            rmsf = run_rmsf(open_run(path))
            return Protein(protein, chain, rmsf, chain.sequence, rmsf, np.arange(len(chain)))
        rmsf = self.simulated(protein, chain)
        rows = self.residues[protein].sort_index()
        places = rows.index.get_indexer(chain.resnum)
        return Protein(protein, chain, rmsf, "".join(rows["aa"]), rows["rmsf"].to_numpy(), places)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of every file that a result could depend on."""
        digest = hashlib.sha256()
        files = [*self.path.glob("*.tsv*"), *self.path.glob("structures/*.pdb.gz")]
        for path in sorted(files, key=lambda file: file.parts):  # Windows would ignore case
            digest.update(path.name.encode() + path.read_bytes())
        return digest.hexdigest()[:16]


def read_residues(path: Path, values: list[str]) -> dict[str, pd.DataFrame]:
    """A per-residue table as one frame per protein, indexed by position, with `aa`."""
    cells = read_sheet(path, ["id", "position", *values], MAX_TEXT)
    table = cells[["id"]].copy()
    with wrap_errors(path, "a position is no whole number", ValueError, OverflowError):
        table["position"] = cells["position"].str.removesuffix(".0").astype(int)
    for column in values:
        text = cells[column].str.replace(",", ".")
        with wrap_errors(path, f"a value of {column} is no number", ValueError):
            table[column] = text.mask(text.isin(_NO_VALUE), "nan").astype(float)
    letters = cells["aa"].str.upper() if "aa" in cells else pd.Series("X", cells.index)
    table["aa"] = letters.where(letters.isin(list(LETTERS)), "X")

    bad = table.duplicated(["id", "position"])
    if "rmsf" in table:  # a peer's predictions may be negative, and are taken as they are
        bad |= (table["rmsf"] < 0) | (table["rmsf"] > _LARGEST_RMSF)
    if bad.any():
        row = table[bad].iloc[0]
        raise FlexlibError(f"{path}: {row['id']} {row['position']} is repeated, negative or absurd")
    return {str(name): rows for name, rows in table.set_index("position").groupby("id")}


def check_ids(ids: Sequence[str], source: object) -> None:
    """Ids become file names, so they must be plain, and distinct in any letter case."""
    if not ids:
        raise FlexlibError(f"{source}: lists no proteins")
    seen = set()
    for name in ids:
        if not _PLAIN_NAME.fullmatch(name) or name.lower() in seen:
            raise FlexlibError(f"{source}: the id {name!r:.120} is repeated or no plain name")
        seen.add(name.lower())


def parse_resolution(cell: str) -> float:
    """A resolution in Å, with a decimal point or comma; NaN for anything else.

    >>> parse_resolution("1,8"), parse_resolution("2.05 Å"), parse_resolution("NMR")
    (1.8, 2.05, nan)
    """
    number = cell.rstrip(" AÅ\N{ANGSTROM SIGN}\N{NO-BREAK SPACE}").replace(",", ".")
    try:
        return float(number)
    except ValueError:
        return np.nan


def _read_about(folder: Path) -> dict[str, Any]:
    about, path = {"format": CORPUS_FORMAT}, folder / "corpus.json"
    if path.exists():
        with wrap_errors(path, "is not a JSON object", ValueError, TypeError):
            about |= json.loads(read_text(path))
    if about["format"] != CORPUS_FORMAT:
        raise FlexlibError(f"{folder}: corpus format {about['format']} needs a newer flexlib")
    return about


def _read_proteins(path: Path) -> pd.DataFrame:
    table = read_sheet(path, ["id"])
    check_ids(table["id"].tolist(), path)
    for column, default in _DEFAULTS.items():
        table[column] = table[column].replace("", default) if column in table else default
    table["resolution"] = table["resolution"].map(parse_resolution).astype(float)
    table["models"] = pd.to_numeric(table["models"], errors="coerce")
    for column in "split", "bfactors":
        table[column] = table[column].str.lower()
    unknown = sorted(set(table["split"]) - set(SPLITS))
    if unknown:
        raise FlexlibError(f"{path}: split {unknown[0]!r} is not train, validation or test")
    return table.set_index("id")


def open_corpus(path: PathLike | Corpus) -> Corpus:
    """Open a corpus folder. Only the ``id`` column of ``proteins.tsv`` is required."""
    if isinstance(path, Corpus):
        return path
    folder = as_path(path)
    if not (folder / "proteins.tsv").is_file():
        raise FlexlibError(f"{folder}: not a corpus: it has no proteins.tsv")
    about = _read_about(folder)
    return Corpus(folder.resolve(), _read_proteins(folder / "proteins.tsv"), about)
