"""What a study can draw on, found from one folder."""

import hashlib
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from flexlib.corpora.corpus import Corpus, open_corpus
from flexlib.corpora.curation import curate
from flexlib.corpora.protein import Protein
from flexlib.descriptors.registry import B_FACTORS, C_ALPHA, FEATURES, compute_features
from flexlib.elastic.threads import single_thread
from flexlib.io.errors import FlexlibError
from flexlib.io.files import PathLike, as_path, stem, suffix
from flexlib.io.tables import Columns
from flexlib.trajectories.runs import Run, open_run

Tables = dict[str, pd.DataFrame]

# The folders that are looked for, and what each holds.
_ROLES = {"atlas": "MD profiles", "mdcath": "mdCATH domains", "nmr": "NMR ensembles"}
_TOPOLOGY_SUFFIXES = (".gro", ".pdb")
_TRAJECTORY_SUFFIXES = (".xtc", ".dcd", ".trr", ".nc")
_LEAST_SHARE = 0.25  # of the clusters; a cohort is not narrowed to fewer


class MissingInputError(Exception):
    """The data lacks what a step needs. The message completes "The corpus has no ..."."""


@dataclass(frozen=True, eq=False)
class StudyData:
    """The corpora of a study, and the files beside them.

    Attributes
    ----------
    corpora
        By role: "atlas" is the MD corpus under study, whatever its folder is called.
    root
        The folder that holds them. Trajectories and structures are looked for beside it.
    jobs
        How many fits a step may run at once; -1 for one per core.
    fingerprints
        Of everything that a step has asked for so far, by name.
    """

    corpora: dict[str, Corpus]
    root: Path
    jobs: int = -1
    fingerprints: dict[str, str] = field(default_factory=dict)
    _features: dict[str, Columns] = field(default_factory=dict)

    def corpus(self, role: str) -> Corpus:
        """The corpus in a role."""
        if role not in self.corpora:
            raise MissingInputError(_ROLES.get(role, role))
        corpus = self.corpora[role]
        self.fingerprints[corpus.path.name] = corpus.fingerprint
        return corpus

    @property
    def md(self) -> Corpus:
        """The MD corpus under study."""
        return self.corpus("atlas")

    @property
    def curated(self) -> pd.DataFrame:
        """Its sound, non-redundant chains, as rows of `curate`."""
        table = curate(self.md).query("excluded == ''")
        if table.empty:
            raise MissingInputError("chain that passes curation")
        return table

    def md_rmsf(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        """The simulated RMSF of each chain in `table`."""
        return {name: self.md.protein(name).rmsf for name in table.index}

    def features(self, name: str) -> Columns:
        """All the features of one MD chain, computed once."""
        if name not in self._features:
            with single_thread():
                self._features[name] = compute_features(self.md.protein(name).chain)
        return self._features[name]

    def files(self, folder: str) -> list[Path]:
        """The files of a folder beside the corpora."""
        paths = sorted(path for path in (self.root.parent / folder).glob("[!.]*") if path.is_file())
        listing = repr([(path.name, path.stat().st_size) for path in paths])
        self.fingerprints[folder] = hashlib.sha256(listing.encode()).hexdigest()[:16]
        return paths

    def runs(self) -> dict[str, Run]:
        """Each PCZ file, and each trajectory with the topology whose name starts its own."""
        files = self.files("trajectories")
        topologies = [path for path in files if suffix(path) in _TOPOLOGY_SUFFIXES]
        runs = {}
        for path in files:
            candidates = [other for other in topologies if stem(path).startswith(stem(other))]
            if suffix(path) == ".pcz":
                runs[stem(path)] = open_run(path)
            elif suffix(path) in _TRAJECTORY_SUFFIXES and candidates:
                topology = max(candidates, key=lambda candidate: len(stem(candidate)))
                runs[stem(path)] = open_run(topology, [path])
        if not runs:
            raise MissingInputError("trajectories")
        return runs


def common_features(table: pd.DataFrame) -> list[str]:
    """The features that every chain in a curated table has."""
    all_heavy = (table["atoms"] == "heavy").all()
    met = {C_ALPHA: True, B_FACTORS: table["has_b"].all()}
    return [name for name, feature in FEATURES.items() if met.get(feature.needs, all_heavy)]


def most_complete_chains(table: pd.DataFrame) -> pd.DataFrame:
    """The chains with all heavy atoms and with B-factors, unless that leaves too few."""
    for condition in "atoms == 'heavy'", "has_b":
        narrower = table.query(condition)
        if narrower["cluster"].nunique() >= max(2, _LEAST_SHARE * table["cluster"].nunique()):
            table = narrower
    return table


def profile_table(protein: Protein, **values: np.ndarray) -> pd.DataFrame:
    """A chain's MD values beside others, for a figure. These are never published as numbers."""
    return pd.DataFrame(
        {"id": protein.id, "resnum": protein.chain.resnum, "MD": protein.rmsf} | values
    )


@lru_cache(maxsize=2)
def _open_study_data(path: Path, _last_modified: float) -> StudyData:
    is_corpus = (path / "proteins.tsv").exists()
    root = path.parent if is_corpus else path
    folders = sorted(table.parent for table in root.glob("*/proteins.tsv"))
    corpora = {folder.name: open_corpus(folder) for folder in folders if folder.name in _ROLES}
    # A corpus that is named, or is the only one, takes its role whatever it is called.
    if is_corpus or (len(folders) == 1 and not corpora):
        corpus = open_corpus(path if is_corpus else folders[0])
        corpora["nmr" if corpus.ensembles else "atlas"] = corpus
    if not corpora:
        raise FlexlibError(f"{path}: neither a corpus nor a folder with atlas/ or nmr/ in it")
    return StudyData(corpora, root)


def open_study_data(corpus: PathLike) -> StudyData:
    """Open one corpus, or a folder with ``atlas/``, ``nmr/`` and ``mdcath/`` in it.

    What has been read is kept for the next step, until one of the corpora's tables changes.
    """
    path = as_path(corpus).resolve()
    tables = [*path.glob("*.tsv*"), *path.glob("*/*.tsv*")]
    last_modified = max((table.stat().st_mtime for table in tables), default=0)
    return _open_study_data(path, last_modified)
