"""Which proteins of a corpus to use, why not the others, and which are related."""

import re
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy import sparse

from flexlib.corpora.corpus import Corpus
from flexlib.io.errors import FlexlibError, one_line
from flexlib.io.files import BUNDLE
from flexlib.io.tables import read_sheet
from flexlib.structures.chain import MIN_RESIDUES, Chain
from flexlib.structures.residues import OXYGEN
from flexlib.structures.sequences import HOMOLOGOUS, homology_clusters, sequence_identities

RESOLVED = 0.90  # the share of a chain's residues that must have coordinates, for it to be scored
REDUNDANT = 0.35  # the sequence identity above which the paper keeps only one of two chains
FEWEST_MODELS = 11  # in an NMR ensemble, as in the paper
_MOST_RESIDUES = 0.7  # the share that decides whether a chain "has" its backbone or side chains

UNREADABLE = "unreadable or impossible"
SHORT = f"under {MIN_RESIDUES} residues with a value"
UNRESOLVED = "too many residues unresolved"
FEW_MODELS = "ten models or fewer"
CULLED = f"over {REDUNDANT:.0%} identical to a kept chain"
REASONS = (UNREADABLE, SHORT, UNRESOLVED, FEW_MODELS, CULLED)


def _atoms(chain: Chain) -> str:
    """Which atoms most residues have: "heavy", "backbone" or "ca"."""
    if chain.complete.mean() >= _MOST_RESIDUES:
        return "heavy"
    return "backbone" if chain.present[:, :OXYGEN].mean() > _MOST_RESIDUES else "ca"


def _inspect(corpus: Corpus, name: str, resolved: float) -> dict[str, object]:
    """What can be said of one protein without looking at the others."""
    try:
        protein = corpus.protein(name)
    except FlexlibError as error:
        return {
            "excluded": UNREADABLE,
            "detail": one_line(error).replace(str(corpus.path), corpus.path.name),
            "length": 0,
            "resolved": 0,
            "atoms": None,
            "has_b": False,
            "sequence": "X",
        }
    known = int(np.isfinite(protein.rmsf).sum())
    if known < MIN_RESIDUES or np.nanstd(protein.rmsf) == 0:
        excluded = SHORT
    elif corpus.proteins["models"][name] < FEWEST_MODELS:
        excluded = FEW_MODELS
    elif known < resolved * protein.length:  # tested last, since `usable` may waive it
        excluded = UNRESOLVED
    else:
        excluded = ""
    listed_sequence = str(corpus.proteins.loc[name].get("sequence", "")).upper()
    sequence = listed_sequence or protein.chain.sequence
    return {
        "excluded": excluded,
        "detail": "",
        "length": protein.length,
        "resolved": known,
        "atoms": _atoms(protein.chain),
        "has_b": protein.chain.crystallographic,
        "sequence": re.sub("[^ACDEFGHIKLMNPQRSTVWY]", "X", sequence),
    }


def _same_label(labels: pd.Series) -> sparse.csr_array:
    """1 for each pair of rows that share a label, shape (rows, rows). A blank is no label."""
    codes, names = pd.factorize(labels.replace("", None))
    membership = sparse.csr_array(codes[:, None] == np.arange(len(names)), dtype=float)
    return membership @ membership.T


def _cull(table: pd.DataFrame, identity: sparse.csr_array) -> pd.Series:
    """For each redundant chain, the id of the kept chain that it is too like."""
    too_alike = (identity > REDUNDANT).tolil().rows
    # The best resolution first, and among equals the most residues resolved.
    best_first = np.lexsort((-table["resolved"], table["resolution"].fillna(np.inf)))
    kept, culled_for = set(), {}
    for row in best_first:
        if table["excluded"].iloc[row]:
            continue
        twins = [other for other in too_alike[row] if other in kept]
        if twins:
            culled_for[table.index[row]] = table.index[twins[0]]
        else:
            kept.add(row)
    return pd.Series(culled_for, dtype=str)


@lru_cache(maxsize=8)
def curate(corpus: Corpus, resolved: float = RESOLVED) -> pd.DataFrame:
    """A row per protein, with its homology `cluster` and the reason it is `excluded`, if any.

    Culling walks from the best resolution to the worst, and drops a chain that is over 35%
    identical to one already kept. `nearest` is a chain's identity to its closest relative.
    `cluster` joins the groups found by alignment (`own_cluster`) with those that the corpus
    lists (`listed_cluster`), which may know of links through proteins that it does not hold.
    """
    _ = corpus.residues  # a bad table is the corpus's fault, not each protein's
    listed = corpus.proteins
    table = pd.DataFrame([_inspect(corpus, name, resolved) for name in listed.index], listed.index)
    table = table.join(listed[["split", "origin", "cath_class", "name", "resolution", "models"]])

    upper_triangle = sequence_identities(table["sequence"].tolist())
    identity = upper_triangle + upper_triangle.T
    table["listed_cluster"] = listed["cluster"]
    table["own_cluster"] = homology_clusters(identity)
    table["cluster"] = homology_clusters(identity + _same_label(listed["cluster"]))
    table["nearest"] = identity.max(axis=1).toarray()

    culled_for = _cull(table, identity)
    table.loc[culled_for.index, "excluded"] = CULLED
    table.loc[culled_for.index, "detail"] = culled_for
    return table


def scored_proteins() -> pd.DataFrame:
    """The `corpus`, `id` and `cluster` of the proteins on which the shipped models are scored."""
    return read_sheet(BUNDLE / "data/lists/scored.tsv", ["corpus", "id", "cluster"])


def _related_to_scored(table: pd.DataFrame) -> pd.Series:
    """Which rows are ATLAS chains in the cluster of a scored protein.

    Both id and cluster must be ATLAS's, since another corpus numbers its clusters in its own way.
    """
    atlas = read_sheet(BUNDLE / "data/lists/atlas.tsv", ["id", "cluster"]).set_index("id")
    is_atlas = table["listed_cluster"] == atlas["cluster"].reindex(table.index)
    return is_atlas & table["listed_cluster"].isin(scored_proteins()["cluster"])


def usable(table: pd.DataFrame, resolved: float = RESOLVED) -> pd.DataFrame:
    """The rows of `curate` that models train on: sound, not held out, redundant or not.

    Held out are the test chains, and the relatives in ATLAS of the scored proteins. `resolved` is
    the share of its residues that a chain needs. The clusters do not depend on it.
    """
    sound = table["excluded"].isin(["", CULLED, UNRESOLVED])
    complete_enough = table["resolved"] >= resolved * table["length"]
    held_out = (table["split"] == "test") | _related_to_scored(table)
    return table[sound & complete_enough & ~held_out]


def homologues(
    table: pd.DataFrame, sequences: Iterable[str], listed_clusters: Iterable[str] = ()
) -> pd.Index:
    """The chains of a curated table that a model must not see, to be tested on `sequences`.

    These are the whole clusters of every chain that is homologous to one of the sequences, or
    that its corpus lists in one of `listed_clusters`.
    """
    identity = sequence_identities(list(sequences), table["sequence"].tolist())
    aligned = (identity >= HOMOLOGOUS).sum(axis=0) > 0
    listed = table["listed_cluster"].isin(set(listed_clusters) - {""})
    related_clusters = table["cluster"][aligned | listed]
    return table.index[table["cluster"].isin(related_clusters)]
