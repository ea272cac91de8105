"""The clean chain type that everything downstream works on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import NamedTuple

import gemmi
import numpy as np

from flexlib.io.errors import FlexlibError
from flexlib.structures.atoms import Atoms
from flexlib.structures.residues import ATOM_NAMES, CA, CB, LETTERS, OXT

# Bonded C-alpha atoms are 3.8 Å apart (2.9 Å if cis); across one missing residue, over 5 Å.
LONGEST_STEP = 5.0
LONGEST_BOND = 4.3  # Å; the stricter test, for where the file says that a chain ends
SHORTEST_STEP = 2.6  # Å; no two C-alpha atoms come closer
MIN_RESIDUES = 10
MAX_RESIDUES = 30_000
KEYS = ["structure", "chain", "resnum", "icode", "resname"]

_ELEMENTS = np.array([[name[:1] for name in ATOM_NAMES[letter]] for letter in LETTERS])


@dataclass(frozen=True, eq=False)
class Chain:
    """A protein chain, or several joined into one body. Every array has a row per residue.

    Attributes
    ----------
    label, resnum, icode, resname
        The file's chain id, residue number, insertion code and residue name.
    kind
        Index of the parent amino acid in ``LETTERS``.
    part
        Tells apart the chains of a joined body, even when their ids are blank.
    atoms
        Heavy-atom coordinates in Å, shape (n, 15, 3), NaN where an atom is absent.
        The slots are N, CA, C, O, the side chain, and OXT last.
    bcolumn
        The C-alpha atom's B column, whatever it holds. pLDDT always runs from 0 to 100 here.
    crystallographic
        Whether `bcolumn` holds crystallographic B-factors.
    """

    label: np.ndarray
    resnum: np.ndarray
    icode: np.ndarray
    resname: np.ndarray
    kind: np.ndarray
    part: np.ndarray
    atoms: np.ndarray
    bcolumn: np.ndarray
    crystallographic: bool = False

    def __len__(self) -> int:
        return len(self.resnum)

    def __getitem__(self, rows: np.ndarray | slice) -> "Chain":
        return replace(self, **{name: getattr(self, name)[rows] for name in _PER_RESIDUE})

    def __repr__(self) -> str:
        return f"<Chain {self.name(0)} to {self.name(-1)}, {len(self)} residues>"

    @cached_property
    def ca(self) -> np.ndarray:
        """C-alpha coordinates in Å, shape (n, 3)."""
        return np.ascontiguousarray(self.atoms[:, CA])

    @cached_property
    def sequence(self) -> str:
        """One letter per residue; modified residues take their parent's."""
        return "".join(LETTERS[kind] for kind in self.kind)

    @cached_property
    def present(self) -> np.ndarray:
        """Which atom slots hold coordinates, shape (n, 15)."""
        return ~np.isnan(self.atoms[..., 0])

    @property
    def elements(self) -> np.ndarray:
        """The element that belongs in each slot, "" for unused slots, shape (n, 15)."""
        return _ELEMENTS[self.kind]

    @property
    def complete(self) -> np.ndarray:
        """Whether each residue has all its heavy atoms."""
        return (self.present | (self.elements == ""))[:, :OXT].all(axis=1)

    @property
    def backbone(self) -> np.ndarray:
        """Whether each residue has its N, CA, C and O."""
        return self.present[:, :CB].sum(axis=1) == CB

    @cached_property
    def linked(self) -> np.ndarray:
        """Whether each residue is bonded to the next, by geometry alone, shape (n - 1,)."""
        steps = np.linalg.norm(np.diff(self.ca, axis=0), axis=1)
        return (steps < LONGEST_STEP) & (np.diff(self.part) == 0)

    @property
    def gaps(self) -> np.ndarray:
        """Rows after which residues are missing within a chain."""
        return np.flatnonzero(~self.linked & (np.diff(self.part) == 0))

    def parts(self) -> list[np.ndarray]:
        """A mask for each chain of a joined body, in order."""
        return [self.part == part for part in dict.fromkeys(self.part.tolist())]

    def part_rows(self) -> list[np.ndarray]:
        """The rows of each chain of a joined body, in order."""
        by_part = np.argsort(self.part, kind="stable")
        groups = np.split(by_part, np.flatnonzero(np.diff(self.part[by_part])) + 1)
        return sorted(groups, key=lambda rows: rows[0])

    def trace(self) -> "Chain":
        """A copy with only the C-alpha atoms."""
        atoms = np.full_like(self.atoms, np.nan)
        atoms[:, CA] = self.ca
        return replace(self, atoms=atoms)

    def at(self, ca: np.ndarray) -> "Chain":
        """A copy with each residue shifted so that its C-alpha lies at `ca`."""
        atoms = self.atoms + (ca - self.ca)[:, None]
        atoms[:, CA] = ca
        return replace(self, atoms=atoms)

    def name(self, row: int) -> str:
        """A residue as its author would write it, such as ``A:52B``."""
        prefix = f"{self.label[row]}:" if self.label[row] else ""
        return f"{prefix}{self.resnum[row]}{self.icode[row]}"

    def spans(self, chosen: np.ndarray, most: int = 8) -> str:
        """Name the runs of a boolean mask, such as ``A:1 to A:7, A:52``."""
        rows = np.flatnonzero(chosen)
        apart = (np.diff(rows) > 1) | (np.diff(self.part[rows]) != 0)
        runs = np.split(rows, np.flatnonzero(apart) + 1)
        ends = [(self.name(run[0]), self.name(run[-1])) for run in runs]
        return short_list([a if a == b else f"{a} to {b}" for a, b in ends], most)

    def keys(self, structure: str) -> dict[str, np.ndarray]:
        """The five key columns of every per-residue table."""
        columns = np.full(len(self), structure), self.label, self.resnum, self.icode, self.resname
        return dict(zip(KEYS, columns, strict=True))


_PER_RESIDUE = [entry.name for entry in fields(Chain) if entry.name != "crystallographic"]


def short_list(items: Sequence[str], most: int = 8) -> str:
    """Join the first few items, and count the rest."""
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def tally(names: Sequence[str]) -> str:
    """Count each name.

    >>> tally(["SO4", "HEM", "SO4"])
    '2 SO4, 1 HEM'
    """
    return short_list([f"{count} {name}" for name, count in Counter(names).items()])


def join(chains: Sequence[Chain]) -> Chain:
    """Treat several chains as one body."""
    arrays = {name: np.concatenate([getattr(c, name) for c in chains]) for name in _PER_RESIDUE}
    return Chain(**arrays, crystallographic=all(c.crystallographic for c in chains))


class Profile(NamedTuple):
    """Residues, a table with a row for each, and notes for the user."""

    chain: Chain
    table: dict[str, np.ndarray]
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Structure:
    """The protein in one model of a file.

    Attributes
    ----------
    name
        The file's name without its suffixes, or the id it was fetched by.
    source
        What messages call the file.
    title, method
        As the file states them; may be empty.
    bcolumn
        What the B column holds: "bfactor", "plddt" or "unknown".
    models
        How many models the file has.
    notes
        What the reader left out or found odd.
    others
        The heavy atoms of everything that is not protein or water, in their first conformer.
    file_labels
        Each chain's id in the file and its records. A chain whose id is not unique gets another.
    expanded
        Whether the file gave an assembly's copies as models, which are all among `chains`.
    parsed
        The file's records as gemmi reads them, if it was PDB or mmCIF. It may hold no atoms.
    block
        An mmCIF file's tables, for the records that gemmi does not keep.
    """

    name: str
    source: str
    chains: tuple[Chain, ...]
    title: str = ""
    method: str = ""
    bcolumn: str = "unknown"
    models: int = 1
    notes: tuple[str, ...] = ()
    parsed: gemmi.Structure | None = field(default=None, repr=False)
    block: gemmi.cif.Block | None = field(default=None, repr=False)
    others: Atoms = field(default_factory=Atoms.none, repr=False)
    file_labels: tuple[str, ...] = field(default=(), repr=False)
    expanded: bool = field(default=False, repr=False)

    def select(self, chain: str | None) -> list[Chain]:
        """The chains named in a comma-separated list, in file order; all of them for None."""
        if chain is None or chain == "":
            return list(self.chains)
        labels = [str(c.label[0]) for c in self.chains]
        wanted = set()
        for word in str(chain).split(","):
            typed = word.strip()
            found = typed if typed in labels else typed.swapcase()
            if found not in labels:
                have = short_list([label or "(blank)" for label in labels], 30)
                raise FlexlibError(f"{self.source}: no protein chain {typed!r}; it has {have}")
            wanted.add(found)
        return [c for c, label in zip(self.chains, labels, strict=True) if label in wanted]
