"""A second structure's prediction, in the rows of the first."""

from dataclasses import dataclass, replace

import numpy as np

from flexlib.io.files import PathLike
from flexlib.prediction.options import NAMED_FITS, Options
from flexlib.prediction.structure import predict_profile
from flexlib.reporting.data import ReportData
from flexlib.structures.chain import Chain, Profile, join
from flexlib.structures.reader import read_structure
from flexlib.structures.selection import selection_mask
from flexlib.structures.sequences import match_residues

_LEAST_IDENTITY = 0.2


@dataclass(frozen=True)
class Comparison:
    """The second structure's name and prediction, and two arrays in the rows of the first.

    Attributes
    ----------
    profile
        None if no residue matches.
    rmsf
        Its prediction; NaN where no residue matches.
    changed
        Where the matching residue is of another type.
    """

    name: str
    profile: Profile | None
    rmsf: np.ndarray
    changed: np.ndarray


def compare_with(data: ReportData, source: PathLike) -> Comparison:
    """Predict a second structure as the first was, and match the two by sequence."""
    read = read_structure(source, data.options.bfactors)
    ours, theirs = data.chain[data.resolved], join(read.chains)
    pairs = match_residues(ours, theirs, _LEAST_IDENTITY)
    rmsf, changed = np.full(len(data.chain), np.nan), np.zeros(len(data.chain), bool)
    if pairs.size == 0:
        return Comparison(read.name, None, rmsf, changed)

    profile = predict_profile(read, data.model, _translated(data, ours, theirs, pairs))
    predicted = dict(zip(_residue_keys(profile.chain), profile.table["rmsf"], strict=True))
    rows, matched = np.flatnonzero(data.resolved)[pairs[0]], theirs[pairs[1]]
    rmsf[rows] = [predicted.get(key, np.nan) for key in _residue_keys(matched)]
    changed[rows] = matched.kind != data.chain.kind[rows]
    return Comparison(read.name, profile, rmsf, changed)


def _residue_keys(chain: Chain) -> list[tuple[int, int, str]]:
    return list(zip(chain.part, chain.resnum, chain.icode, strict=True))


def _translated(data: ReportData, ours: Chain, theirs: Chain, pairs: np.ndarray) -> Options:
    """The first structure's options, with its chains and residues renamed to their matches.

    Its assembly's id and what its B column holds say nothing of another file.
    """
    options = replace(data.options, assembly=None, plddt=None, missing=False)
    if options.chain:
        options = replace(options, chain=",".join(dict.fromkeys(theirs.label[pairs[1]])))
    if options.select:
        options = replace(options, select=_selection(ours, theirs, pairs))
    if options.fit and options.fit not in NAMED_FITS:
        everything = join(data.protein.structure.chains)
        fitted = everything[selection_mask(everything, options.fit, data.protein.name)]
        fitted_pairs = match_residues(fitted, theirs, _LEAST_IDENTITY)
        options = replace(options, fit=_selection(fitted, theirs, fitted_pairs))
    return options


def _selection(ours: Chain, theirs: Chain, pairs: np.ndarray) -> str | None:
    """Name the matched residues of `theirs`, with any that it has inserted between them."""
    our_rows, their_rows = pairs
    chosen = np.isin(np.arange(len(theirs)), their_rows)
    stretch = np.cumsum(np.r_[0, ~ours.linked])[our_rows]
    for rows in np.split(their_rows, np.flatnonzero(np.diff(stretch)) + 1):
        if len(rows):
            chosen[rows[0] : rows[-1] + 1] = True
    return theirs.spans(chosen, most=len(theirs)) if chosen.any() else None
