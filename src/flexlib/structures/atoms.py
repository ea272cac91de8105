"""The table of atoms that every file and object is first turned into."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any, NamedTuple

import gemmi
import numpy as np

NO_BOX = np.zeros((3, 3))
_EXPERIMENTS = "X-RAY", "DIFFRACTION", "NMR", "ELECTRON", "SCATTERING"


@dataclass(frozen=True, eq=False)
class Atoms:
    """Atoms as a file lists them. Every array has a row per atom.

    Attributes
    ----------
    name, element, altloc
        The atom's name, its element in upper case, and its alternate location.
    resname, resnum, icode
        Its residue's name, number and insertion code.
    label, segment, subchain
        The author's chain id, the segment id, and mmCIF's ``label_asym_id``.
    piece
        Goes up wherever the file says that a chain ends, as TER does.
    hetero
        Whether the file lists the atom as HETATM or as a non-polymer.
    xyz
        Coordinates in Å, shape (n, 3). All NaN for a topology that has none.
    bcolumn
        The B column, whatever it holds.
    local_plddt
        The residue's pLDDT from ModelCIF's own table, from 0 to 100; NaN where there is none.
    """

    name: np.ndarray
    element: np.ndarray
    altloc: np.ndarray
    resname: np.ndarray
    resnum: np.ndarray
    icode: np.ndarray
    label: np.ndarray
    segment: np.ndarray
    subchain: np.ndarray
    piece: np.ndarray
    hetero: np.ndarray
    xyz: np.ndarray
    bcolumn: np.ndarray
    local_plddt: np.ndarray

    @classmethod
    def of(cls, name: np.ndarray, **columns: np.ndarray) -> "Atoms":
        """A table of the columns that a source has, with the others blank."""
        blank: dict[str, Any] = dict.fromkeys(_COLUMNS, "")
        blank |= {"resnum": 0, "piece": 0, "hetero": False, "bcolumn": 0.0, "local_plddt": np.nan}
        columns["name"] = name
        if "xyz" not in columns:
            columns["xyz"] = np.full((len(name), 3), np.nan)
        absent = {key: np.full(len(name), blank[key]) for key in _COLUMNS if key not in columns}
        return cls(**columns, **absent)

    @classmethod
    @cache
    def none(cls) -> "Atoms":
        """A table with no rows."""
        return cls.of(np.array([], str))

    def __len__(self) -> int:
        return len(self.name)

    def __getitem__(self, rows: np.ndarray | slice) -> "Atoms":
        return Atoms(*(getattr(self, column)[rows] for column in _COLUMNS))

    def __repr__(self) -> str:
        return f"<Atoms, {len(self)} rows>"

    def residue_starts(self) -> np.ndarray:
        """Whether each atom is listed under another residue than the one before it."""
        # A second residue type at one position is an alternate conformer, not a residue.
        retyped = changes(self.resname) & (self.altloc == "")
        return retyped | changes(self.piece, self.label, self.segment, self.resnum, self.icode)

    def residues(self) -> list[np.ndarray]:
        """The rows of each residue, in order."""
        return np.split(np.arange(len(self)), np.flatnonzero(self.residue_starts()))[1:]


_COLUMNS = [column.name for column in fields(Atoms)]


def changes(*columns: np.ndarray) -> np.ndarray:
    """Whether each row differs from the one before it in any column. The first row does."""
    changed = np.zeros(len(columns[0]), bool)
    changed[:1] = True
    for column in columns:
        changed[1:] |= column[1:] != column[:-1]
    return changed


def among(column: np.ndarray, names: Collection[str]) -> np.ndarray:
    """As ``np.isin``, but faster for a column of text that changes only between residues."""
    starts = changes(column)
    found = np.array([name in names for name in column[starts].tolist()], bool)
    return found[np.cumsum(starts) - 1]


def as_text(characters: np.ndarray) -> np.ndarray:
    """Rows of bytes, shape (n, width), as strings without their padding."""
    # NumPy keeps a character in four bytes, so widening is all the decoding that is needed.
    wide = np.ascontiguousarray(characters, np.uint32)
    return np.strings.strip(wide.view(f"U{characters.shape[1]}")[:, 0])


def as_numbers(characters: np.ndarray) -> np.ndarray:
    """Rows of bytes as numbers; NaN for those that are none."""
    texts = np.ascontiguousarray(characters).view(f"S{characters.shape[1]}")[:, 0]
    try:
        return texts.astype(float)
    except ValueError:
        distinct, index = np.unique(texts, return_inverse=True)
        return np.array([_number(text) for text in distinct.tolist()])[index]


def _number(text: bytes) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def concatenate(tables: Sequence[Atoms]) -> Atoms:
    """One table below another, each starting a new piece."""
    joined = Atoms(*(np.concatenate([getattr(t, column) for t in tables]) for column in _COLUMNS))
    table = np.repeat(np.arange(len(tables)), [len(t) for t in tables])
    return replace(joined, piece=np.cumsum(changes(table, joined.piece)))


class Model(NamedTuple):
    """One set of coordinates: a MODEL, a frame, or the atoms up to an END.

    `box` has a simulation's box vectors as rows. `after_end` tells that END comes before it.
    """

    atoms: Atoms
    box: np.ndarray = NO_BOX
    after_end: bool = False


@dataclass(frozen=True)
class Header:
    """What a source says of itself. See :class:`Structure` for `parsed` and `block`.

    `software` is any text in which the program that made the file may be named.
    """

    title: str = ""
    method: str = ""
    software: str = ""
    parsed: gemmi.Structure | None = None
    block: gemmi.cif.Block | None = None

    @classmethod
    def of(
        cls, parsed: gemmi.Structure, software: str = "", block: gemmi.cif.Block | None = None
    ) -> "Header":
        """The header that gemmi has read."""
        info = dict(parsed.info.items())
        title = " ".join(info.get("_struct.title", "").split())
        method = info.get("_exptl.method", "").upper().strip()
        return cls(title, method, software, parsed, block)

    @property
    def measured(self) -> bool:
        """Whether the structure comes from an experiment."""
        return any(word in self.method for word in _EXPERIMENTS)

    @property
    def parents(self) -> dict[str, str]:
        """The standard residue that each modified one is said to come from."""
        modified = self.parsed.mod_residues if self.parsed else []
        return {residue.res_id.name: residue.parent_comp_id for residue in modified}


class Contents(NamedTuple):
    """A source's header, its models one at a time, their number, notes, and a name for tables."""

    header: Header
    models: Iterator[Model]
    n_models: int = 1
    notes: tuple[str, ...] = ()
    name: str = ""


def simulation_box(parsed: gemmi.Structure) -> np.ndarray:
    """The cell's vectors as rows, unless it is a crystal's, whose molecules are whole already."""
    vectors = np.array(parsed.cell.orth.mat.tolist()).T
    crystal = parsed.spacegroup_hm not in ("", "P 1", "P1") or Header.of(parsed).measured
    return NO_BOX if crystal or not np.isfinite(vectors).all() else vectors
