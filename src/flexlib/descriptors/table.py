"""The feature table of a structure file."""

from collections.abc import Iterable
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from flexlib.descriptors.registry import FEATURES, compute_features, missing_feature_notes
from flexlib.elastic.threads import threads_for
from flexlib.io.errors import FlexlibError
from flexlib.io.files import PathLike
from flexlib.io.tables import Columns, concat_tables, to_dataframe
from flexlib.structures.chain import Chain, Profile, Structure, join
from flexlib.structures.choosing import select_chains
from flexlib.structures.output import check_output_name, write_profile
from flexlib.structures.reader import Readable, read_structure

if TYPE_CHECKING:
    import pandas as pd

MAX_GNM_RESIDUES = 16_000  # their Kirchhoff matrix takes 2 GB
_GNM_FEATURES = ("gnm_16", "gnm")


def _contact_names(cutoffs: Iterable[float]) -> list[str]:
    listed = isinstance(cutoffs, Iterable) and not isinstance(cutoffs, str | bytes)
    distances = list(cutoffs) if listed else []
    if not listed or not all(map(_is_distance, distances)):
        raise FlexlibError("cutoffs must be a list of positive distances in Å, such as [10]")
    return [f"contacts_{distance:g}" for distance in distances]


def _is_distance(value: object) -> bool:
    return isinstance(value, Real) and 0 < float(value) < np.inf


def _describe_body(body: Chain, names: list[str]) -> tuple[Columns, list[str]]:
    too_large = _GNM_FEATURES if len(body) > MAX_GNM_RESIDUES else ()
    with threads_for(len(body)):
        computed = compute_features(body, [name for name in names if name not in too_large])
    notes = missing_feature_notes(body, names)
    if too_large:
        notes.append(
            f"{', '.join(too_large)}: empty, as {len(body):,} residues is past "
            f"the limit of {MAX_GNM_RESIDUES:,} for a dense network"
        )
    empty = np.full(len(body), np.nan)
    return {name: computed.get(name, empty) for name in names}, notes


def describe_structure(
    read: Structure, chain: str | None, cutoffs: Iterable[float], together: bool
) -> Profile:
    """:func:`features` for what has been read already, with neither pandas nor logging."""
    names = list(dict.fromkeys([*FEATURES, *_contact_names(cutoffs)]))
    chosen, notes = select_chains(read, chain, together)
    tables = []
    for body in chosen:
        columns, remarks = _describe_body(body, names)
        tables.append(body.keys(read.name) | columns)
        notes += remarks
    return Profile(join(chosen), concat_tables(tables), notes)


def features(
    structure: Readable,
    chain: str | None = None,
    *,
    cutoffs: Iterable[float] = (),
    together: bool = False,
    bfactors: bool = False,
    output: PathLike | None = None,
    column: str = "gnm",
) -> "pd.DataFrame":
    """The paper's structural features, a row per residue.

    Parameters
    ----------
    structure, chain, together, bfactors
        As for :func:`flexlib.predict`.
    cutoffs
        Contact-number cutoffs in Å, besides the paper's eight.
    output
        A file to write as well: a table (CSV, TSV, JSON, Parquet) or a structure (PDB, mmCIF).
    column
        The feature that goes into a structure's B column.

    Returns
    -------
    pandas.DataFrame
        The five key columns, then a column per feature. A feature is empty where the file lacks
        what it needs, and ``attrs["notes"]`` says why.

    Examples
    --------
    >>> import flexlib
    >>> table = flexlib.features(flexlib.example())
    >>> table.loc[22, ["resname", "secondary", "contacts_8"]].tolist()
    ['ILE', 'H', np.int64(13)]
    """
    check_output_name(output, [structure])
    read = read_structure(structure, bfactors)
    result = describe_structure(read, chain, cutoffs, together)
    written = [] if output is None else write_profile(result, output, column, read)
    return to_dataframe(result.table, read.source, result.notes + written)
