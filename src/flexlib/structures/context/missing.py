"""Residues that a file's sequence record has, and its atoms lack."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import count, pairwise
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np

from flexlib.structures.chain import Chain, Structure, short_list
from flexlib.structures.coils import build_missing
from flexlib.structures.geometry import norm
from flexlib.structures.records import Residue, read_sequences, read_unobserved
from flexlib.structures.residues import LETTERS, parent
from flexlib.structures.sequences import align

MOST_BUILT = 30  # residues from each resolved end; beyond them may lie a folded tag or domain

_LEAST_IDENTITY = 0.6  # of the aligned residues, or the record is another protein's
_LARGEST_ALIGNMENT = 10**8  # cells
_LONGEST_BOND = 4.2  # Å between C-alpha atoms
_WORD = 8  # residues that identify a sequence

_IGNORED = "the sequence record does not match the atoms of chain {}, and was not used"
_MUTATED = "some residues of chain {} differ from the sequence record; the atoms were believed"
_CUT = "residues of chain {} that are absent but not listed as unobserved were taken to be cut out"


class Stretch(NamedTuple):
    """Missing residues that belong before one row of a chain, and which of them to build."""

    row: int
    residues: list[Residue]
    built: np.ndarray


class FullChain(NamedTuple):
    """A chain with its missing residues, and masks of those that are missing and not built."""

    chain: Chain
    missing: np.ndarray
    unbuilt: np.ndarray


class SequenceRecords:
    """Finds the missing residues of a file's chains."""

    def __init__(self, structure: Structure) -> None:
        ligand_names = set(structure.others.resname.tolist())
        self.structure = structure
        self.disagreements: dict[str, list[str]] = defaultdict(list)
        self.names = {
            label: [name for name in names if _is_amino_acid(name, ligand_names)]
            for label, names in read_sequences(structure).items()
        }
        self.letters = {label: _letters(names) for label, names in self.names.items()}

    @cached_property
    def unobserved(self) -> dict[str, list[Residue]]:
        """The file's own list of unobserved residues."""
        return read_unobserved(self.structure)

    @cached_property
    def _owners(self) -> dict[str, str]:
        """A chain id for each short word of the records."""
        distinct = {letters: label for label, letters in reversed(self.letters.items())}
        return {word: label for letters, label in distinct.items() for word in words(letters)}

    def stretches(self, chain: Chain, label: str) -> list[Stretch]:
        """What is missing from a chain whose id in the file is `label`."""
        if not self.letters.get(label):
            label = self._same_protein(chain, label)
        record = self.letters.get(label)
        if not record or record == chain.sequence:
            return []
        positions, name = _positions(chain, record), str(chain.label[0]) or "(blank)"
        if positions is None:
            self.disagreements[_IGNORED].append(name)
            return []

        theirs = np.array(list(record + "-"))[positions]
        ours = np.array(list(chain.sequence))
        if ((theirs != ours) & (theirs != "X") & (ours != "X")).any():
            self.disagreements[_MUTATED].append(name)

        used = set(zip(chain.resnum.tolist(), chain.icode.tolist(), strict=True))
        listed = self.unobserved.get(label, []) if self.unobserved else None
        found, absent = [], 0
        for row, start, stop in _holes(chain, positions, len(record)):
            absent += stop - start
            for piece in _stretches(chain, row, self.names[label][start:stop], listed):
                found.append(piece._replace(residues=_distinct(piece.residues, chain, row, used)))
        if sum(len(stretch.residues) for stretch in found) < absent:
            self.disagreements[_CUT].append(name)
        return found

    def notes(self) -> list[str]:
        """Where the records and the atoms have disagreed so far."""
        return [text.format(short_list(names)) for text, names in self.disagreements.items()]

    def _same_protein(self, chain: Chain, label: str) -> str:
        """The id of a record that fits a chain that was renamed or copied after it was written."""
        if not self.letters:
            return label
        owners = (self._owners.get(word) for word in words(chain.sequence))
        owner = next((owner for owner in owners if owner is not None), None)
        if owner is None or 2 * len(chain) < len(self.letters[owner]):
            return label
        return owner


def words(sequence: str) -> list[str]:
    """Every run of letters that is long enough to identify a sequence."""
    return [sequence[at : at + _WORD] for at in range(len(sequence) - _WORD + 1)]


def _is_amino_acid(name: str, ligand_names: set[str]) -> bool:
    """Records also list caps and chromophores, whose atoms are there but form no amino acid."""
    letter = parent(name)
    return letter != "" and not (letter in (None, "X") and name in ligand_names)


def _letters(names: list[str]) -> str:
    return "".join([parent(name) or "X" for name in names])


def _breaks(chain: Chain) -> np.ndarray:
    """Rows after which residues may be missing.

    The two sides of a missing turn can be closer than ``chain.gaps`` allows for.
    """
    return np.flatnonzero(norm(np.diff(chain.ca, axis=0)) > _LONGEST_BOND)


def _positions(chain: Chain, record: str) -> np.ndarray | None:
    """Each residue's place in the record, -1 if it has none; None if the record fits badly."""
    breaks = _breaks(chain)
    ours, theirs = np.array(list(chain.sequence)), np.array(list(record))

    # Alignment cannot tell on which side of a gap a repeated letter belongs, but numbers can.
    first_piece = chain.sequence[: breaks[0] + 1] if len(breaks) else chain.sequence
    numbered = chain.resnum - chain.resnum[0] + record.find(first_piece)
    in_record = numbered[0] >= 0 and numbered[-1] < len(record) and (np.diff(numbered) > 0).all()
    if in_record and (theirs[numbered] == ours).all():
        return numbered

    if len(chain) * len(record) > _LARGEST_ALIGNMENT:
        return None
    places, rows = align(record, chain.sequence, breaks.tolist())
    same = (theirs[places] == ours[rows]) | (theirs[places] == "X") | (ours[rows] == "X")
    if same.sum() < _LEAST_IDENTITY * min(len(chain), len(record)):
        return None
    positions = np.full(len(chain), -1)
    positions[rows] = places
    return positions


def _holes(chain: Chain, positions: np.ndarray, length: int) -> Iterator[tuple[int, int, int]]:
    """Rows before which residues are missing, with their range in the record.

    Only ends and real breaks count: a loop that was shortened and closed lacks nothing.
    """
    if positions[0] > 0:
        yield 0, 0, positions[0]
    for row in _breaks(chain) + 1:
        if 0 <= positions[row - 1] < positions[row] - 1:
            yield row, positions[row - 1] + 1, positions[row]
    if 0 <= positions[-1] < length - 1:
        yield len(chain), positions[-1] + 1, length


def _stretches(
    chain: Chain, row: int, names: list[str], listed: list[Residue] | None
) -> list[Stretch]:
    """The residues of one hole that were in the experiment; the user cut out the others."""
    has_before, has_after = row > 0, row < len(chain)
    residues = _numbered(chain, row, names)
    if listed is not None:
        as_listed = _find_listed(chain, row, names, listed)
        if as_listed is None:
            head = _listed_run(names, listed) if has_before else 0
            tail = _listed_run(names[head:], listed, at_end=True) if has_after else 0
            pieces = residues[:head], residues[len(names) - tail :]
            near = np.arange(head) < MOST_BUILT, np.arange(tail)[::-1] < MOST_BUILT
            # What is left of a loop that was cut leads nowhere, and is not built.
            at_an_end = not (has_before and has_after)
            return [Stretch(row, p, n & at_an_end) for p, n in zip(pieces, near, strict=True) if p]
        residues = as_listed or residues

    steps = np.arange(len(names))
    built = (has_before & (steps < MOST_BUILT)) | (has_after & (steps[::-1] < MOST_BUILT))
    return [Stretch(row, residues, built)]


def _find_listed(
    chain: Chain, row: int, names: list[str], listed: list[Residue]
) -> list[Residue] | None:
    """The listed residues that fill a hole, or None if the list lacks some.

    They are found by name, since users renumber atoms and keep the header. The result is empty if
    the list's numbers do not suit the atoms'.
    """
    wanted, letters = _letters(names), _letters([residue.resname for residue in listed])
    lowest = chain.resnum[row - 1] if row > 0 else -np.inf
    highest = chain.resnum[row] if row < len(chain) else np.inf
    at = letters.find(wanted)
    if at < 0:
        # A residue at the edge may have had some atoms, but no C-alpha.
        inner = (wanted[1:], wanted[:-1], wanted[1:-1])
        return [] if any(len(part) > 1 and part in letters for part in inner) else None
    while at >= 0:
        residues = listed[at : at + len(names)]
        first, last = residues[0].resnum, residues[-1].resnum
        adjoins = first - lowest <= 2 or highest - last <= 2  # numbering may skip zero
        if lowest <= first and last <= highest and adjoins:
            return residues
        at = letters.find(wanted, at + 1)
    return []


def _listed_run(names: list[str], listed: list[Residue], at_end: bool = False) -> int:
    """How many of `names`, at their start or end, are one whole run of the listed residues."""
    breaks = [i + 1 for i, (a, b) in enumerate(pairwise(listed)) if b.resnum - a.resnum > 1]
    edges = pairwise([0, *breaks, len(listed)])
    runs = [_letters([residue.resname for residue in listed[a:b]]) for a, b in edges]
    fits = _letters(names).endswith if at_end else _letters(names).startswith
    return max((len(run) for run in runs if fits(run)), default=0)


def _numbered(chain: Chain, row: int, names: list[str]) -> list[Residue]:
    """Number a hole's residues on from the residue before it, or back from the first."""
    start = chain.resnum[row - 1] + 1 if row else chain.resnum[0] - len(names)
    return [Residue(name, int(start) + step, "") for step, name in enumerate(names)]


def _distinct(
    residues: list[Residue], chain: Chain, row: int, used: set[tuple[int, str]]
) -> list[Residue]:
    """Give a hole's residues keys that nothing else in the chain has, and add them to `used`."""
    beside = max(row - 1, 0)
    number, code = int(chain.resnum[beside]), str(chain.icode[beside])
    free_codes = [letter for letter in ascii_uppercase if (number, letter) not in used]
    past_the_end = 1000 * (int(chain.resnum.max()) // 1000 + 2)
    free_numbers = (n for n in count(past_the_end) if (n, "") not in used)
    options = [
        [(residue.resnum, residue.icode) for residue in residues],
        [(residue.resnum, code) for residue in residues],  # a propeptide, numbered 1P, 2P and on
        [(number, letter) for letter in free_codes[: len(residues)]],
        [(next(free_numbers), "") for _ in residues],
    ]
    keys = next(keys for keys in options if len(set(keys) - used) == len(residues))
    used.update(keys)
    return [Residue(residue.resname, *key) for residue, key in zip(residues, keys, strict=True)]


def within_selection(stretches: list[Stretch], selected: np.ndarray) -> list[Stretch]:
    """The stretches that lie between two selected residues, with rows among the selected."""
    rows = np.cumsum(selected)
    inner = [stretch for stretch in stretches if 0 < stretch.row < len(selected)]
    kept = [stretch for stretch in inner if selected[stretch.row - 1] and selected[stretch.row]]
    return [stretch._replace(row=int(rows[stretch.row - 1])) for stretch in kept]


def insert_missing(chain: Chain, stretches: list[Stretch]) -> FullChain:
    """Add rows for missing residues, with a rough C-alpha position for those that are built."""
    if not stretches:
        nowhere = np.zeros(len(chain), bool)
        return FullChain(chain, nowhere, nowhere)
    before = np.concatenate([np.full(len(s.residues), s.row) for s in stretches])
    added = [residue for stretch in stretches for residue in stretch.residues]
    missing = np.insert(np.zeros(len(chain), bool), before, True)
    built = np.concatenate([stretch.built for stretch in stretches])
    unbuilt = np.insert(np.zeros(len(chain), bool), before, ~built)

    def merged(present: np.ndarray, new: object) -> np.ndarray:
        shape = len(missing), *present.shape[1:]
        values = np.empty(shape, np.result_type(present, np.array(new)))
        values[~missing], values[missing] = present, new
        return values

    names = [residue.resname for residue in added]
    full = replace(
        chain[np.insert(np.arange(len(chain)), before, 0)],
        resnum=merged(chain.resnum, [residue.resnum for residue in added]),
        icode=merged(chain.icode, [residue.icode for residue in added]),
        resname=merged(chain.resname, names),
        kind=merged(chain.kind, [LETTERS.index(letter) for letter in _letters(names)]),
        atoms=merged(chain.atoms, np.nan),
        bcolumn=merged(chain.bcolumn, np.nan),
    )
    atoms = full.atoms.copy()
    atoms[~unbuilt] = build_missing(full[~unbuilt]).atoms
    return FullChain(replace(full, atoms=atoms), missing, unbuilt)
