"""Residues that a file's sequence record has, and its atoms lack."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import count, pairwise
from string import ascii_uppercase

import numpy as np

from flexlib.structures.chain import Chain, Structure, short_list
from flexlib.structures.context.full_chain import Stretch
from flexlib.structures.geometry import norm
from flexlib.structures.records import Residue, read_sequences, read_unobserved
from flexlib.structures.residues import parent
from flexlib.structures.sequences import align

MOST_BUILT = 30  # residues from each resolved end; beyond them may lie a folded tag or domain

_LEAST_IDENTITY = 0.6  # of the aligned residues, or the record is another protein's
_SLIP = 5  # identical residues that an alignment may gain by chance, by slipping at an end
_LARGEST_ALIGNMENT = 10**8  # cells
_LONGEST_BOND = 4.2  # Å between C-alpha atoms
_WORD = 8  # residues that identify a sequence

_IGNORED = "the sequence record does not match the atoms of chain {}, and was not used"
_MUTATED = "some residues of chain {} differ from the sequence record; the atoms were believed"
_CUT = "residues of chain {} that are absent but not listed as unobserved were taken to be cut out"


class SequenceRecords:
    """Finds the missing residues of a file's chains."""

    def __init__(self, structure: Structure) -> None:
        ligand_names = set(structure.others.resname.tolist())
        self.structure = structure
        self.disagreements: dict[str, list[str]] = defaultdict(list)
        self.names = {
            label: _amino_acids(names, ligand_names)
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
        found = []
        for row, start, stop in _holes(chain, positions, len(record)):
            names = self.names[label][start:stop]
            if self.unobserved:
                residues = _in_experiment(chain, row, names, self.unobserved.get(label, []))
            else:
                residues = _numbered(chain, row, names)
            if len(residues) < len(names):
                self.disagreements[_CUT].append(name)
            if residues:
                built = _near_resolved(chain, row, len(residues))
                found.append(Stretch(row, _distinct(residues, chain, row, used), built))
        return found

    def notes(self) -> list[str]:
        """Where the records and the atoms have disagreed so far."""
        found = self.disagreements.items()
        return [text.format(short_list(list(dict.fromkeys(names)))) for text, names in found]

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


def _amino_acids(names: list[str], ligand_names: set[str]) -> list[str]:
    """A record without its caps and chromophores, whose atoms are there but are no amino acid's."""
    caps = {name for name in set(names) if parent(name) == ""}
    others = caps | {name for name in ligand_names if parent(name) in (None, "X")}
    return [name for name in names if name not in others]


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
    if _is_within(numbered, record) and (theirs[numbered] == ours).all():
        return numbered

    if len(chain) * len(record) > _LARGEST_ALIGNMENT:
        return None
    places, rows = align(record, chain.sequence, breaks.tolist())
    same = (theirs[places] == ours[rows]) | (theirs[places] == "X") | (ours[rows] == "X")
    if same.sum() < _LEAST_IDENTITY * min(len(chain), len(record)):
        return None
    positions = np.full(len(chain), -1)
    positions[rows] = places
    if len(rows) == len(chain) and same.all():
        return positions

    # Mutations near an end can make the alignment slip, so numbers that fit about as well win.
    by_number = chain.resnum + int(np.median(places - chain.resnum[rows]))
    if _is_within(by_number, record) and (theirs[by_number] == ours).sum() >= same.sum() - _SLIP:
        return by_number
    return positions


def _is_within(positions: np.ndarray, record: str) -> bool:
    """Whether these places run forwards, and all lie in the record."""
    return bool(
        positions[0] >= 0 and positions[-1] < len(record) and (np.diff(positions) > 0).all()
    )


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


def _in_experiment(
    chain: Chain, row: int, names: list[str], listed: list[Residue]
) -> list[Residue]:
    """The residues of a hole that the file lists as unobserved; the user cut out the others."""
    residues = _numbered(chain, row, names)
    as_listed = _find_listed(chain, row, names, listed)
    if as_listed is not None:
        return as_listed or residues

    # At a cut end, a run of the list may still adjoin the atoms.
    breaks = [i + 1 for i, (a, b) in enumerate(pairwise(listed)) if b.resnum - a.resnum > 1]
    letters = _letters([residue.resname for residue in listed])
    runs = [letters[start:stop] for start, stop in pairwise([0, *breaks, len(listed)])]
    hole = _letters(names)
    if row == 0:
        length = max((len(run) for run in runs if hole.endswith(run)), default=0)
        return residues[len(residues) - length :]
    if row == len(chain):
        return residues[: max((len(run) for run in runs if hole.startswith(run)), default=0)]
    return []


def _near_resolved(chain: Chain, row: int, length: int) -> np.ndarray:
    """Which residues of a hole are close enough to a resolved one to be built."""
    is_near = np.arange(length) < MOST_BUILT
    return (is_near & (row > 0)) | (is_near[::-1] & (row < len(chain)))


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
