"""The feature table of a structure file."""

from collections.abc import Iterable
from numbers import Real
from typing import TYPE_CHECKING

from flexlib.descriptors.registry import FEATURES, compute_features, missing_feature_notes
from flexlib.elastic.threads import threads_for
from flexlib.io.errors import FlexlibError
from flexlib.io.files import PathLike
from flexlib.io.tables import concat_tables, to_dataframe
from flexlib.structures.chain import Profile, Structure, join
from flexlib.structures.choosing import select_chains
from flexlib.structures.output import check_output_name, write_profile
from flexlib.structures.reader import Readable, read_structure

if TYPE_CHECKING:
    import pandas as pd


def _contact_names(cutoffs: Iterable[float]) -> list[str]:
    listed = isinstance(cutoffs, Iterable) and not isinstance(cutoffs, str | bytes)
    distances: list[object] = list(cutoffs) if listed else []
    if not listed or not all(isinstance(distance, Real) for distance in distances):
        raise FlexlibError("cutoffs must be a list of distances in Å, such as [10]")
    return [f"contacts_{distance:g}" for distance in distances]


def describe_structure(
    read: Structure, chain: str | None, cutoffs: Iterable[float], together: bool
) -> Profile:
    """:func:`features` for what has been read already, with neither pandas nor logging."""
    names = list(dict.fromkeys([*FEATURES, *_contact_names(cutoffs)]))
    chosen, notes = select_chains(read, chain, together)
    tables = []
    for body in chosen:
        with threads_for(len(body)):
            tables.append(body.keys(read.name) | compute_features(body, names))
        notes += missing_feature_notes(body, names)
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
