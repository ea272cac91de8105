"""From a structure to fluctuations in Å, with intervals."""

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from flexlib.elastic.superposition import Fit
from flexlib.io.files import PathLike
from flexlib.io.tables import check_suffix, concat_tables, log_notes, to_dataframe, write_tables
from flexlib.models.model import DEFAULT, Model
from flexlib.prediction.notes import (
    applicability_notes,
    fit_notes,
    piece_notes,
    size_notes,
    variant_notes,
)
from flexlib.prediction.options import Options
from flexlib.prediction.solved import (
    SolvedMolecule,
    Task,
    bare_tasks,
    main_task,
    plan_tasks,
    solve,
    split_task,
)
from flexlib.structures.chain import Chain, Profile, Structure, join
from flexlib.structures.output import check_output_name, write_profile
from flexlib.structures.reader import Readable

if TYPE_CHECKING:
    import pandas as pd

_VALUES = ("rmsf", "low", "high")
_DIGITS = 3


class Prediction(NamedTuple):
    """A structure's profile, and what a report needs beside it.

    Attributes
    ----------
    fit
        How the profile's rows are superposed.
    main
        The solved molecule that holds the largest chosen chain.
    """

    profile: Profile
    fit: Fit
    main: SolvedMolecule


def _predict_pieces(rows: Chain, pieces: list[tuple[np.ndarray, Task]], model: Model) -> Prediction:
    """Solve the pieces that share `rows`. The table has only `_VALUES`, unrounded."""
    masks = [mask for mask, _ in pieces]
    values, notes = np.empty((len(_VALUES), len(rows))), piece_notes(rows, masks)
    fit = Fit(np.zeros(len(rows), int), np.zeros(len(rows), bool))
    largest_mask = max(masks, key=np.sum)
    for number, (mask, piece) in enumerate(pieces):
        solved = solve(piece, model)
        values[:, mask] = [solved.at_rows(column) for column in solved.estimate()]
        index = piece.molecule.row_index
        fit.group[mask] = solved.fit.group[index] * len(pieces) + number
        fit.fitted[mask] = solved.fit.fitted[index] & (index >= 0)
        notes += variant_notes(solved) + fit_notes(solved)
        if mask is largest_mask:
            largest = solved
    return Prediction(Profile(rows, dict(zip(_VALUES, values, strict=True)), notes), fit, largest)


def predict_body(body: Chain, model: Model) -> tuple[np.ndarray, list[str]]:
    """Rows of rmsf, low and high, shape (3, n), and notes, for a body exactly as it stands.

    It has no partner, nothing is built, and all its residues are fitted.
    """
    profile = _predict_pieces(body, bare_tasks(body), model).profile
    return np.array(list(profile.table.values())), profile.notes


def predict_molecules(structure: Structure, model: Model, options: Options) -> Prediction:
    """Solve each molecule that the options ask for, and put their rows in the file's order."""
    tasks, notes = plan_tasks(structure, model, options)
    notes += size_notes(tasks, model)
    wanted, tables, groups, fitted = main_task(tasks), [], [], []
    for number, task in enumerate(tasks):
        profile, fit, solved = _predict_pieces(task.molecule.rows, split_task(task, model), model)
        values = {name: column.round(_DIGITS) for name, column in profile.table.items()}
        context = {"context": task.molecule.context}
        tables.append(profile.chain.keys(structure.name) | values | context)
        notes += profile.notes + applicability_notes(task, structure, model)
        groups.append(fit.group * len(tasks) + number)  # no two molecules share a group
        fitted.append(fit.fitted)
        if task is wanted:
            main = solved

    chain = join([task.molecule.rows for task in tasks])
    order = np.argsort(chain.part, kind="stable")
    table = {name: column[order] for name, column in concat_tables(tables).items()}
    fit = Fit(np.concatenate(groups)[order], np.concatenate(fitted)[order])
    return Prediction(Profile(chain[order], table, list(dict.fromkeys(notes))), fit, main)


def predict_profile(structure: Structure, model: Model, options: Options) -> Profile:
    """:func:`predict` for what has been read already, with neither pandas nor logging."""
    return predict_molecules(structure, model, options).profile


def predict_one(
    structure: Readable, model: PathLike | Model, options: Options, output: PathLike | None
) -> tuple[Structure, Profile]:
    """Read one structure, predict it, and write `output` if there is one."""
    check_output_name(output, [structure, model])
    loaded, read = options.load(model), options.read(structure)
    profile = predict_profile(read, loaded, options)
    if output is not None:
        profile.notes.extend(write_profile(profile, output, "rmsf", read))
    return read, profile


def is_batch(structure: object, scheduler: str | None) -> bool:
    """Whether these are several structures, a folder of them, or work for a cluster."""
    if isinstance(structure, str | os.PathLike):
        return bool(scheduler) or os.path.isdir(os.path.expanduser(structure))
    return isinstance(structure, list | tuple | set | Iterator)


def predict(
    structure: Readable | Sequence[PathLike],
    chain: str | None = None,
    model: PathLike | Model = DEFAULT,
    *,
    together: bool = False,
    alone: bool = False,
    assembly: str | None = None,
    select: str | None = None,
    fit: str | None = None,
    missing: bool = False,
    plddt: bool | None = None,
    bfactors: bool = False,
    output: PathLike | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
) -> "pd.DataFrame":
    """Predict how far each residue's C-alpha atom moves, as an RMSF in Å.

    By default the answer is for the molecule that the file describes: each chain in its assembly,
    held by its ligands and nucleic acids, and superposed on the ordered residues.

    Parameters
    ----------
    structure
        Whatever :func:`flexlib.read_structure` takes: a file, a PDB id, a UniProt accession or
        an object. Several files or a folder give one table, and a bad one is passed over.
    chain
        A chain id, or several with commas between. Only these get rows, and they are superposed on
        themselves; their partners still hold them. By default, every protein chain.
    model
        "springs", "flexpred" (the paper's SVR), or a file from :func:`flexlib.train`.
    together
        Take exactly the chosen chains as one body, with no copies and no ligands.
    alone
        Take each chain by itself, with no partner of any kind.
    assembly
        The id of the assembly to build. By default, the first that holds each chain.
    select
        Residues such as ``"A:345-612"``, predicted as though the file held nothing else.
    fit
        What to superpose on: "all" the residues, loose ones too; each "chain" or each rigid
        "domain" on itself; or a selection such as ``"A:1-100"``.
    missing
        Give rows to the residues that are in the sequence record but have no coordinates.
    plddt
        Whether the B column holds pLDDT. By default flexlib judges from the file.
    bfactors
        Vouch that the B column is crystallographic, in a file that does not state its method.
    output
        Also write the table to a .csv, .tsv, .json or .parquet file, or the structure, with the
        RMSF in its B column, to a .pdb or .cif file.
    jobs, scheduler
        For several structures, as for :func:`flexlib.predict_many`. That function suits a table
        too large for memory.

    Returns
    -------
    pandas.DataFrame
        ``structure, chain, resnum, icode, resname, rmsf, low, high, context``, in the file's
        order. ``low`` and ``high`` bound a 90% interval. Notes are logged, and kept in
        ``attrs["notes"]``. Of several structures, ``attrs["failed"]`` has each failure's reason.

    Raises
    ------
    FlexlibError
        For bad input, with one line that names the file and the cause.

    Examples
    --------
    >>> import flexlib
    >>> table = flexlib.predict(flexlib.example())
    >>> table.nlargest(1, "rmsf").resnum.item()
    76
    """
    options = Options(
        chain=chain,
        together=together,
        alone=alone,
        assembly=assembly,
        select=select,
        fit=fit,
        missing=missing,
        plddt=plddt,
        bfactors=bfactors,
    )
    if is_batch(structure, scheduler):
        return _predict_batch(structure, model, options, output, jobs, scheduler)
    read, profile = predict_one(cast("Readable", structure), model, options, output)
    return to_dataframe(profile.table, read.source, profile.notes)


def _predict_batch(
    structures: Any,
    model: PathLike | Model,
    options: Options,
    output: PathLike | None,
    jobs: int,
    scheduler: str | None,
) -> "pd.DataFrame":
    import pandas as pd

    from flexlib.prediction.batch import Job, Message, list_structures, stream

    items, messages = list_structures(structures), list[Message]()
    if output is not None:
        check_suffix(output)
        check_output_name(output, [model, *(item.source for item in items)])
    tables = list(stream(items, Job(model, options), messages, jobs, scheduler))
    if output is not None:
        write_tables(tables, output)

    table = pd.DataFrame(concat_tables(tables))
    notes = [row for row in messages if row.kind == "note"]
    for row in notes:
        log_notes(row.source, [row.message])
    table.attrs["notes"] = [f"{row.source}: {row.message}" for row in notes]
    table.attrs["failed"] = {row.source: row.message for row in messages if row.kind == "error"}
    return table
