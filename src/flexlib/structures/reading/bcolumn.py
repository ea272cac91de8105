"""What a structure's B column holds: B-factors, pLDDT, or something else.

To take another score for pLDDT would turn a fold into disorder, so every doubt counts against it.
"""

import re
from dataclasses import dataclass, replace

import numpy as np

from flexlib.structures.atoms import Header
from flexlib.structures.chain import SHORTEST_STEP, Chain, Structure, join
from flexlib.structures.geometry import close_pairs, norm

_PREDICTORS = re.compile("ALPHAFOLD|ESMFOLD|COLABFOLD|OPENFOLD|PLDDT", re.IGNORECASE)
# These write a score of their own or an error in Å, and SWISS-MODEL files it under pLDDT.
_OTHER_SCORES = re.compile("SWISS-MODEL|PROMOD|QMEAN|MODELLER|ROBETTA|IGFOLD", re.IGNORECASE)

LOW_PLDDT = 70  # under this, a predictor is unsure

_FEWEST_VALUES = 5  # distinct ones; fewer make a mask
_FEWEST_RESIDUES = 20  # in fewer, any column may follow packing by chance
_LOWEST_MEDIAN = 20  # predictors give even a random coil more
_PACKING_CUTOFF = 12.0  # Å
# Pearson's r with the contact number. Predicted models pass the first, crystals not the second.
_RISES, _NEARLY_RISES = 0.15, 0.08

_OVERRULE = "pass --plddt if it is"


@dataclass(frozen=True)
class Legend:
    """The title by which a structure that flexlib writes says what its B column holds.

    A title, unlike a remark, survives conversion between the formats.

    >>> Legend.parse(str(Legend("gnm", factor=100, no_value=-1)))
    Legend(column='gnm', factor=100.0, no_value=-1.0)
    """

    column: str
    factor: float = 1
    no_value: float | None = None

    def __str__(self) -> str:
        scaled = f" x {self.factor:g}" if self.factor != 1 else ""
        empty = f", or {self.no_value:g} for no value" if self.no_value is not None else ""
        return f"flexlib: B is {self.column}{scaled}{empty}"

    @classmethod
    def parse(cls, title: str) -> "Legend | None":
        """The legend in a title, if it has one."""
        number = r"(-?[1-9][\d]*(?:\.\d+)?(?:e[-+]\d\d)?|0\.0*1)"
        pattern = rf"flexlib: B is ([^\s,]+)(?: x {number})?(?:, or {number} for no value)?"
        if not (found := re.search(pattern, title, re.IGNORECASE)):
            return None
        return cls(found[1].lower(), float(found[2] or 1), float(found[3]) if found[3] else None)

    def decode(self, written: np.ndarray) -> np.ndarray:
        """The values that a column stands for, with NaN for those that are empty."""
        return np.where(written == self.no_value, np.nan, written / self.factor)


# Columns that flexlib writes and that a user may vouch for as B-factors.
UNSTATED = "unstated"
_MAY_BE_BFACTORS = ("bfactor", UNSTATED)


def interpret(
    structure: Structure,
    header: Header,
    table: np.ndarray,
    bfactors: bool,
    plddt: bool | None,
) -> Structure:
    """Say what the B column holds, and put pLDDT on the scale from 0 to 100.

    `table` is ModelCIF's pLDDT for each residue, NaN where there is none. `bfactors` and `plddt`
    are the user's word, as for :func:`flexlib.read_structure`.
    """
    column = np.concatenate([chain.bcolumn for chain in structure.chains])
    legend = Legend.parse(header.title)
    if legend:
        column = legend.decode(column)
        others = legend.decode(structure.others.bcolumn)
        structure = _with_columns(structure, column, others)

    notes: list[str] = []
    tabulated = np.isfinite(table).mean() > 0.5 and not _OTHER_SCORES.search(header.software)
    if plddt is None and (legend or header.measured):
        plddt = False
    elif plddt is None and tabulated:
        plddt = _could_be_plddt(table[np.isfinite(table)])
    elif plddt is None:
        plddt, notes = _recognise_plddt(join(structure.chains), header)

    if plddt:
        others = _percent(structure.others.bcolumn, like=column)
        if tabulated:
            local = structure.others.local_plddt
            usable = np.isnan(local) & _could_be_plddt(column)
            structure = _with_columns(structure, table, np.where(usable, others, local))
        else:
            structure = _with_columns(structure, _percent(column, like=column), others)

    objection = _against_bfactors(header, legend, plddt)
    trusted = not objection and (bfactors or "X-RAY" in header.method)
    chains = tuple(
        replace(chain, crystallographic=trusted and _varies(chain.bcolumn))
        for chain in structure.chains
    )
    crystallographic = any(chain.crystallographic for chain in chains)
    if bfactors and not crystallographic:
        why = objection or "zero or constant"
        notes.append(f"the B column is {why}, so it is not used as B-factors")
    holds = "plddt" if plddt else "bfactor" if crystallographic else "unknown"
    return replace(structure, chains=chains, bcolumn=holds, notes=(*structure.notes, *notes))


def _with_columns(structure: Structure, protein: np.ndarray, others: np.ndarray) -> Structure:
    ends = np.cumsum([len(chain) for chain in structure.chains])
    columns = zip(structure.chains, np.split(protein, ends[:-1]), strict=True)
    chains = tuple(replace(chain, bcolumn=column) for chain, column in columns)
    return replace(structure, chains=chains, others=replace(structure.others, bcolumn=others))


def _percent(values: np.ndarray, like: np.ndarray) -> np.ndarray:
    """From 0 to 100, if the protein's own column, `like`, runs from 0 to 1."""
    return values if (like > 1).any() else (values * 100).round(3)


def _against_bfactors(header: Header, legend: Legend | None, plddt: bool) -> str:
    """What the column is, if that rules out B-factors."""
    if plddt:
        return "pLDDT"
    if "NMR" in header.method and "X-RAY" not in header.method:
        return "from NMR"
    if legend:
        return "" if legend.column in _MAY_BE_BFACTORS else f"flexlib's {legend.column}"
    if not header.measured and _PREDICTORS.search(header.title):
        return "a predictor's"
    return ""


def _varies(column: np.ndarray) -> bool:
    return bool(np.isfinite(column).all() and np.ptp(column) > 0 and np.median(column) > 0)


def _could_be_plddt(column: np.ndarray) -> bool:
    in_range = ((column >= 0) & (column <= 100)).all()
    return bool(in_range and len(np.unique(column)) >= _FEWEST_VALUES)


def _recognise_plddt(protein: Chain, header: Header) -> tuple[bool, list[str]]:
    """Whether the column is pLDDT, by the header or else by its rise with packing; and notes."""
    column = protein.bcolumn
    if not _could_be_plddt(column):
        return False, []
    described = f"{header.title} {header.method} {header.software}"
    if _OTHER_SCORES.search(described):
        return False, []
    median = np.median(_percent(column, like=column))
    stated = _PREDICTORS.search(header.title) or "plddt" in header.software.lower()
    if stated and median >= LOW_PLDDT:
        return True, []
    if not stated and (median < _LOWEST_MEDIAN or len(column) < _FEWEST_RESIDUES):
        return False, []

    r = _correlation_with_packing(protein)
    if stated:
        # People overwrite the column, with errors or pseudo-B-factors, and keep the header.
        if r > -_RISES and median >= _LOWEST_MEDIAN:
            return True, []
        return False, [f"despite the header, the B column does not look like pLDDT; {_OVERRULE}"]
    counts = (column == column.round()).all()  # of neighbours, say, which follow packing too
    if r > _RISES and not counts:
        return True, ["took the B column for pLDDT, as it rises with packing; --no-plddt overrules"]
    if r > _NEARLY_RISES:
        return False, [f"the B column may be pLDDT, but is not taken for it; {_OVERRULE}"]
    return False, []


def _correlation_with_packing(protein: Chain) -> float:
    """Pearson's r of the B column with the contact number; 0 for coordinates of no protein."""
    if np.median(norm(np.diff(protein.ca, axis=0))) < SHORTEST_STEP:  # all pairs would touch
        return 0.0
    i, j, _ = close_pairs(protein.ca, _PACKING_CUTOFF)
    # A predictor may be sure of each fold and not of the interface, so that does not count.
    own = protein.part[i] == protein.part[j]
    contacts = np.bincount(np.r_[i[own], j[own]], minlength=len(protein))
    return float(np.corrcoef(protein.bcolumn, contacts)[0, 1]) if np.ptp(contacts) else 0.0
