"""From a structure to fluctuations in Å, with intervals."""

from typing import TYPE_CHECKING

import numpy as np

from flexlib.elastic.threads import threads_for
from flexlib.io.files import PathLike
from flexlib.io.tables import concat_tables, to_dataframe
from flexlib.models.intervals import interval_bounds
from flexlib.models.model import DEFAULT, Model
from flexlib.models.store import load_model
from flexlib.prediction.options import Options
from flexlib.structures.bodies import connected_parts, select_chains
from flexlib.structures.chain import Chain, Profile, Structure, join, short_list
from flexlib.structures.geometry import close_pairs
from flexlib.structures.reader import read_structure

if TYPE_CHECKING:
    import pandas as pd

LOW_PLDDT = 70
_LOOSE_TAIL = 15  # residues
_SET_NOTES = {
    "set15": "flexpred used set 15: contact numbers and the crystallographic B-factors",
    "set16": "flexpred used set 16: contact numbers alone, without B-factors",
}


def predict_body(body: Chain, model: Model) -> tuple[np.ndarray, list[str]]:
    """Rows of rmsf, low and high, shape (3, n), and notes. Pieces that do not touch go apart."""
    values, notes, masks = np.empty((3, len(body))), [], connected_parts(body)
    if len(masks) > 1:
        named = short_list([f"({body.spans(mask, 2)})" for mask in masks])
        notes.append(f"pieces with no contact between them were predicted apart: {named}")
    for mask in masks:
        with threads_for(int(mask.sum())):
            rmsf, doubt, part, _ = model.estimate(body if mask.all() else body[mask])
        values[:, mask] = [rmsf, *interval_bounds(model.arrays["calibration"][part], rmsf, doubt)]
        notes += [_SET_NOTES[part]] if part in _SET_NOTES else []
    return values, notes


def applicability_notes(body: Chain, structure: Structure, model: Model) -> list[str]:
    """Where a body is unlike what the model was trained on."""
    notes, (shortest, longest) = [], model.card["lengths"]
    if not shortest / 1.2 <= len(body) <= longest * 1.2:
        notes.append(
            f"{body.spans(np.ones(len(body), bool), 3)}: {len(body):,} residues is outside "
            f"the {shortest} to {longest:,} seen in training"
        )
    if structure.bcolumn == "plddt" and (unsure := plddt(body) < LOW_PLDDT).any():
        notes.append(f"pLDDT is under {LOW_PLDDT}, so the fold is unsure, at {body.spans(unsure)}")
    if (loose := _loose_tails(body)).any():
        notes.append(
            f"long loose tails, whose size of motion is a rough guess: {body.spans(loose)}"
        )
    return notes


def plddt(chain: Chain) -> np.ndarray:
    """The B column of a predicted structure from 0 to 100; some programs write 0 to 1."""
    return chain.bcolumn * (100 if chain.bcolumn.max() <= 1 else 1)


def _loose_tails(body: Chain) -> np.ndarray:
    """Long ends that touch nothing but their own neighbours in sequence."""
    i, j, _ = close_pairs(body.ca, 8.0)
    tied = np.isin(np.arange(len(body)), np.array([i, j])[:, j - i > 6])
    loose = np.zeros(len(body), bool)
    for rows in np.split(np.arange(len(body)), np.flatnonzero(np.diff(body.part)) + 1):
        for inwards in rows, rows[::-1]:
            tail = inwards[np.cumsum(tied[inwards]) == 0]
            loose[tail] |= len(tail) >= _LOOSE_TAIL
    return loose


def predict_structure(
    structure: Structure, chain: str | None, model: Model, together: bool
) -> Profile:
    """:func:`predict` for what has been read already, with neither pandas nor logging."""
    chosen, notes = select_chains(structure, chain, together)
    tables = []
    for body in chosen:
        values, remarks = predict_body(body, model)
        columns = dict(zip(("rmsf", "low", "high"), values.round(3), strict=True))
        tables.append(body.keys(structure.name) | columns)
        notes += remarks + applicability_notes(body, structure, model)
    return Profile(join(chosen), concat_tables(tables), list(dict.fromkeys(notes)))


def predict_profile(structure: Structure, model: Model, options: Options) -> Profile:
    """:func:`predict` for what has been read already, with neither pandas nor logging."""
    return predict_structure(structure, options.chain, model, options.together)


def predict(
    structure: PathLike | Structure,
    chain: str | None = None,
    model: PathLike | Model = DEFAULT,
    *,
    together: bool = False,
    bfactors: bool = False,
) -> "pd.DataFrame":
    """Predict how far each residue's C-alpha atom moves, as an RMSF in Å.

    Parameters
    ----------
    structure
        A PDB or mmCIF file, a PDB id or a UniProt accession.
    chain
        A chain id, or several with commas between. By default, every protein chain.
    model
        "springs", "flexpred" (the paper's SVR), or a file from :func:`flexlib.train`.
    together
        Treat the chains as one body. By default each is predicted alone, as in training.
    bfactors
        Vouch that the B column is crystallographic, in a file that does not state its method.

    Returns
    -------
    pandas.DataFrame
        ``structure, chain, resnum, icode, resname, rmsf, low, high``, in the file's order.
        ``low`` and ``high`` bound a 90% interval. Notes are logged, and kept in ``attrs["notes"]``.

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
    loaded, read = load_model(model), read_structure(structure, bfactors)
    result = predict_structure(read, chain, loaded, together)
    return to_dataframe(result.table, read.source, result.notes)
