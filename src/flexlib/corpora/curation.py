"""Which proteins of a corpus to use, why not the others, and how to split them into folds."""

from functools import lru_cache

import numpy as np
import pandas as pd
from scipy import sparse

from flexlib.corpora.corpus import Corpus
from flexlib.io.errors import FlexlibError, one_line
from flexlib.structures.chain import MIN_RESIDUES
from flexlib.structures.residues import OXYGEN
from flexlib.structures.sequences import homology_clusters, sequence_identities

RESOLVED, REDUNDANT = 0.90, 0.35
UNREADABLE, SHORT, UNRESOLVED, FEW_MODELS, CULLED = REASONS = (
    "unreadable or impossible",
    f"under {MIN_RESIDUES} residues with a value",
    "too many residues unresolved",
    "ten models or fewer",
    f"over {REDUNDANT:.0%} identical to a kept chain",
)


def _inspect(corpus: Corpus, name: str, resolved: float) -> dict[str, object]:
    listed = str(corpus.proteins.get("sequence", {}).get(name, "")).upper()
    try:
        protein = corpus.protein(name)
    except FlexlibError as error:
        detail = one_line(error).replace(str(corpus.path), corpus.path.name)
        return {
            "excluded": UNREADABLE,
            "detail": detail,
            "sequence": "X",
            "length": 0,
            "resolved": 0,
        }
    chain, known = protein.chain, int(np.isfinite(protein.rmsf).sum())
    failed = {
        SHORT: known < MIN_RESIDUES or np.nanstd(protein.rmsf) == 0,
        UNRESOLVED: known < resolved * protein.length,
        FEW_MODELS: corpus.proteins["models"][name] <= 10,
    }
    heavy, backbone = chain.complete.mean() >= 0.7, chain.present[:, :OXYGEN].mean() > 0.7
    return {
        "excluded": next((reason for reason, applies in failed.items() if applies), ""),
        "length": protein.length,
        "resolved": known,
        "atoms": "heavy" if heavy else "backbone" if backbone else "ca",
        "has_b": chain.crystallographic,
        "sequence": "".join(
            c if c in "ACDEFGHIKLMNPQRSTVWY" else "X" for c in listed or chain.sequence
        ),
    }


@lru_cache(maxsize=8)
def curate(corpus: Corpus, resolved: float = RESOLVED) -> pd.DataFrame:
    """A row per protein, with its homology `cluster` and the reason it is `excluded`, if any.

    Culling walks from the best resolution to the worst, and drops a chain that is over 35%
    identical to one already kept.
    """
    _ = corpus.residues  # a bad table is the corpus's fault, not each protein's
    facts = [_inspect(corpus, name, resolved) for name in corpus.proteins.index]
    columns = ["excluded", "detail", "length", "resolved", "atoms", "has_b", "sequence"]
    defaults = {"has_b": False, "detail": ""}
    table = pd.DataFrame([defaults | row for row in facts], corpus.proteins.index, columns)
    given = corpus.proteins[["split", "origin", "cath_class", "name", "resolution", "models"]]
    table = table.join(given)

    identity = sequence_identities(table["sequence"].tolist())
    # The corpus's own groups may know of links through proteins that it does not hold.
    listed = pd.factorize(corpus.proteins["cluster"].replace("", None))[0]
    member = sparse.csr_array(listed[:, None] == np.arange(listed.max() + 1), dtype=float)
    table["own_cluster"] = homology_clusters(identity)
    table["cluster"] = homology_clusters(identity + member @ member.T)

    redundant = ((identity + identity.T) > REDUNDANT).tolil().rows
    kept = np.zeros(len(table), bool)
    for row in np.lexsort((-table["resolved"], table["resolution"].fillna(np.inf))):
        if not table["excluded"].iloc[row]:
            twin = next((other for other in redundant[row] if kept[other]), None)
            kept[row] = twin is None
            if twin is not None:
                table.loc[table.index[row], ["excluded", "detail"]] = [CULLED, table.index[twin]]
    return table


def usable(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of `curate` that models train on: sound, not held out, redundant or not."""
    return table[table["excluded"].isin(["", CULLED]) & (table["split"] != "test")]


def folds(cluster: pd.Series, count: int = 5) -> pd.Series:
    """Deal whole clusters to the smallest fold: the largest first, equals in a fixed shuffle."""
    sizes = cluster.value_counts().sort_index()
    if len(sizes) < 2:
        raise FlexlibError("cross-validation needs at least two unrelated proteins")
    order = np.random.default_rng(0).permutation(len(sizes))
    filled, fold_of = np.zeros(min(count, len(sizes)), int), {}
    for name, size in sizes.iloc[order].sort_values(ascending=False, kind="stable").items():
        fold_of[name] = fold = int(filled.argmin())
        filled[fold] += size
    return cluster.map(fold_of)
