"""What a study can draw on, found from one folder."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from flexlib.corpora.corpus import Corpus, Protein, open_corpus
from flexlib.corpora.curation import curate
from flexlib.descriptors.registry import FEATURES, compute_features, feature
from flexlib.elastic.threads import single_thread
from flexlib.io.errors import FlexlibError
from flexlib.io.files import PathLike, stem, suffix
from flexlib.io.tables import Columns
from flexlib.structures.sequences import HOMOLOGOUS, sequence_identities
from flexlib.trajectories.runs import Run, open_run

Tables = dict[str, pd.DataFrame]


class LackingError(Exception):
    """An input that a step needs is not there; its published result stands."""


@dataclass(frozen=True, eq=False)
class Inputs:
    """Corpora by role ("atlas" is the MD corpus under study), and the folder that holds them.

    Trajectories and the paper's four structures are looked for beside that folder.
    """

    corpora: dict[str, Corpus]
    root: Path
    used: dict[str, str] = field(default_factory=dict)  # fingerprints of what a step has read

    def corpus(self, role: str) -> Corpus:
        """The corpus in a role."""
        if role not in self.corpora:
            raise LackingError({"atlas": "MD corpus", "nmr": "NMR corpus"}.get(role, role))
        self.used[self.corpora[role].path.name] = self.corpora[role].fingerprint
        return self.corpora[role]

    @property
    def md(self) -> Corpus:
        """The MD corpus under study."""
        return self.corpus("atlas")

    @property
    def kept(self) -> pd.DataFrame:
        """Its curated, non-redundant chains."""
        table = curate(self.md).query("excluded == ''")
        if table.empty:
            raise LackingError("chain that passes curation")
        return table

    def files(self, folder: str) -> list[Path]:
        """The files of a folder beside the corpora."""
        paths = sorted(p for p in (self.root.parent / folder).glob("[!.]*") if p.is_file())
        digest = hashlib.sha256(repr([(p.name, p.stat().st_size) for p in paths]).encode())
        self.used[folder] = digest.hexdigest()[:16]
        return paths

    def runs(self) -> dict[str, Run]:
        """Each PCZ file, and each trajectory with the topology whose name starts its own."""
        files, runs = self.files("trajectories"), {}
        topologies = [path for path in files if suffix(path) in (".gro", ".pdb")]
        for path in files:
            fitting = [top for top in topologies if stem(path).startswith(stem(top))]
            if suffix(path) == ".pcz":
                runs[stem(path)] = open_run(path)
            elif suffix(path) in (".xtc", ".dcd", ".trr", ".nc") and fitting:
                runs[stem(path)] = open_run(max(fitting, key=lambda top: len(stem(top))), [path])
        if not runs:
            raise LackingError("trajectories")
        return runs

    @cached_property
    def _described(self) -> dict[str, Columns]:
        return {}

    def features(self, name: str) -> Columns:
        """All the features of one MD chain, computed once."""
        if name not in self._described:
            with single_thread():
                self._described[name] = compute_features(self.md.protein(name).chain)
        return self._described[name]

    def truth(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        """MD RMSF of the chains in `table`."""
        return {name: self.md.protein(name).rmsf for name in table.index}

    def available(self, table: pd.DataFrame) -> list[str]:
        """The features that every chain in `table` has."""
        heavy = bool((table["atoms"] == "heavy").all())
        has = {"C-alpha atoms": True, "crystallographic B-factors": table["has_b"].all()}
        return [name for name in FEATURES if has.get(feature(name).needs, heavy)]


def best_equipped(table: pd.DataFrame) -> pd.DataFrame:
    """The chains with all heavy atoms and with B-factors, unless that leaves too few."""
    for wanted in table["atoms"] == "heavy", table["has_b"]:
        narrower = table[wanted[table.index]]
        if narrower["cluster"].nunique() >= max(2, table["cluster"].nunique() / 4):
            table = narrower
    return table


def homologues(sequences: list[str], table: pd.DataFrame) -> list[pd.Index]:
    """For each sequence, the chains of `table` in the same cluster as any relative of it."""
    related = (sequence_identities(sequences, table["sequence"].tolist()) >= HOMOLOGOUS).toarray()
    return [table.index[table["cluster"].isin(table["cluster"][row])] for row in related]


def profiles(protein: Protein, **values: np.ndarray) -> pd.DataFrame:
    """A chain's MD values beside others, for a figure. These are never published as numbers."""
    return pd.DataFrame(
        {"id": protein.id, "resnum": protein.chain.resnum, "MD": protein.rmsf} | values
    )


@lru_cache(maxsize=2)
def _find(path: Path, _modified: float) -> Inputs:
    named = open_corpus(path) if (path / "proteins.tsv").exists() else None
    root = path.parent if named else path
    folders = sorted(found.parent for found in root.glob("*/proteins.tsv"))
    corpora = {f.name: open_corpus(f) for f in folders if f.name in ("atlas", "mdcath", "nmr")}
    if not named and not corpora and len(folders) == 1:
        named = open_corpus(folders[0])
    if named:
        corpora["nmr" if named.ensembles else "atlas"] = named
    if not corpora:
        raise FlexlibError(f"{path}: neither a corpus nor a folder with atlas/ or nmr/ in it")
    return Inputs(corpora, root)


def find_inputs(corpus: PathLike) -> Inputs:
    """Inputs from one corpus, or from a folder with ``atlas/``, ``nmr/`` and ``mdcath/`` in it."""
    path = Path(corpus).expanduser().resolve()
    tables = [*path.glob("*.tsv*"), *path.glob("*/*.tsv*")]
    return _find(path, max((table.stat().st_mtime for table in tables), default=0))
