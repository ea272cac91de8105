"""The first half of the reader's rules: which atoms make a residue, and which are amino acids."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from flexlib.structures.atoms import NO_BOX, Atoms, Header, among
from flexlib.structures.chain import LONGEST_BOND, SHORTEST_STEP, Chain
from flexlib.structures.geometry import norm
from flexlib.structures.periodic import is_periodic, lattice_shifts
from flexlib.structures.residues import (
    ATOM_NAMES,
    CA,
    CALCIUM,
    CAPS,
    LETTERS,
    SLOTS,
    C,
    N,
    parent,
    slot,
)

ABSENT = -1
_MOSTLY_COMPLETE = 0.9  # share of residues with all their atoms, in a file that omits none
_TWO_LETTER_ELEMENTS = ("CL", "BR", "FE", "ZN", "MG", "MN", "SE")


class AminoAcids(NamedTuple):
    """Amino acids, and where in the table of atoms they came from.

    `rows` has the row of the atom in each slot, or ``ABSENT``, shape (n, 15). `residue` has each
    amino acid's number in the count of :func:`group_residues`.
    """

    chain: Chain
    rows: np.ndarray
    residue: np.ndarray

    def take(self, chosen: np.ndarray) -> "AminoAcids":
        """Those chosen by a mask or by their places."""
        return AminoAcids(self.chain[chosen], self.rows[chosen], self.residue[chosen])


def group_residues(atoms: Atoms) -> np.ndarray:
    """The residue that each atom belongs to, counted from 0 in the order of their first atoms."""
    starts = atoms.residue_starts()
    ca = np.flatnonzero(atoms.name == "CA")
    _part_namesakes(atoms, ca, starts)
    run = np.cumsum(starts) - 1
    return _gather_strays(atoms, ca, run, np.flatnonzero(starts))[run]


def _part_namesakes(atoms: Atoms, ca: np.ndarray, starts: np.ndarray) -> None:
    """Mark a start between neighbours that share a name and a number, but not a C-alpha atom."""
    run = np.cumsum(starts) - 1
    before, after = ca[:-1], ca[1:]
    twice = (run[before] == run[after]) & (atoms.altloc[before] == atoms.altloc[after])
    if not twice.any():
        return
    same_place = norm(atoms.xyz[after] - atoms.xyz[before]) < SHORTEST_STEP
    first_name = atoms.name[starts]
    for one, other in zip(before[twice & ~same_place], after[twice & ~same_place], strict=True):
        opening = np.flatnonzero(atoms.name[one + 1 : other + 1] == first_name[run[one]])
        starts[one + 1 + opening[-1] if len(opening) else other] = True


def _gather_strays(atoms: Atoms, ca: np.ndarray, run: np.ndarray, first: np.ndarray) -> np.ndarray:
    """The residue of each run of atoms. Some programs list side chains or conformers later."""
    columns = atoms.label, atoms.segment, atoms.resnum, atoms.icode
    keys = list(zip(*(column[first].tolist() for column in columns), strict=True))
    home = np.arange(len(first))
    if len(set(keys)) == len(keys):
        return home

    own_ca = np.full(len(first), ABSENT)
    own_ca[run[ca[::-1]]] = ca[::-1]  # backwards, so that the first conformer's stays
    altloc = np.where(own_ca == ABSENT, "", atoms.altloc[own_ca]).tolist()
    resname, has_ca = atoms.resname[first].tolist(), (own_ca != ABSENT).tolist()
    latest: dict[tuple[object, ...], int] = {}
    for index, key in enumerate(keys):
        if (earlier := latest.get(key)) is not None:
            more_atoms = not has_ca[index] and resname[index] == resname[earlier]
            relettered = altloc[index] not in ("", altloc[earlier])
            near = norm(atoms.xyz[own_ca[index]] - atoms.xyz[own_ca[earlier]]) < SHORTEST_STEP
            if more_atoms or (relettered and (altloc[earlier] or near)):
                home[index] = earlier
                continue
        if has_ca[index]:
            latest[key] = index
    return np.unique(home, return_inverse=True)[1]


def find_amino_acids(
    atoms: Atoms, residue: np.ndarray, header: Header, box: np.ndarray
) -> AminoAcids:
    """The amino acids that have a C-alpha atom, each reduced to its parent's atoms."""
    parents = header.parents
    resname = atoms.resname[np.unique(residue, return_index=True)[1]]
    known = [parent(name) for name in resname.tolist()]
    letters = [
        letter if letter and letter != "X" else parent(parents.get(name, "UNK")) or "X"
        for name, letter in zip(resname.tolist(), known, strict=True)
    ]
    kind = np.array([LETTERS.index(letter) for letter in letters], int)
    rows = _fill_slots(atoms, residue, kind, resname)

    has = rows != ABSENT
    named = np.array([bool(letter) for letter in known], bool)
    unknown = np.array([letter is None for letter in known], bool)
    keep = has[:, CA] & (named | (unknown & has[:, N] & has[:, C]))
    doubtful = has[:, CA] & ~keep
    if doubtful.any():
        doubtful &= ~among(resname, [*CAPS, *CALCIUM])
        both = np.flatnonzero(keep | doubtful)
        only_ca = np.bincount(residue)[both] == 1
        keep[both] = _in_a_chain(atoms[rows[both, CA]], keep[both], only_ca, box)

    rows, ca = rows[keep], rows[keep, CA]
    chain = Chain(
        label=atoms.label[ca],
        resnum=atoms.resnum[ca],
        icode=atoms.icode[ca],
        resname=resname[keep],
        kind=kind[keep],
        part=np.zeros(len(ca), int),
        atoms=coordinates(atoms, rows),
        bcolumn=atoms.bcolumn[ca],
    )
    return AminoAcids(chain, rows, np.flatnonzero(keep))


def coordinates(atoms: Atoms, rows: np.ndarray) -> np.ndarray:
    """The coordinates in each slot, NaN where it is empty, shape (n, 15, 3)."""
    xyz = atoms.xyz.take(rows, axis=0)
    xyz[rows == ABSENT] = np.nan
    return xyz


def _fill_slots(
    atoms: Atoms, residue: np.ndarray, kind: np.ndarray, resname: np.ndarray
) -> np.ndarray:
    """The row of the first atom listed for each slot of each residue, shape (residues, 15)."""
    listed = atoms.name.tolist()
    names = {name: index for index, name in enumerate(set(listed))}
    slot_of = np.array([_slot_by_kind(name) for name in names])
    slots = slot_of[np.fromiter(map(names.get, listed), int, len(listed)), kind[residue]]
    usable = np.flatnonzero((slots >= 0) & (atoms.resname == resname[residue]))
    places, first = np.unique(residue[usable] * SLOTS + slots[usable], return_index=True)
    rows = np.full((len(kind), SLOTS), ABSENT)
    rows.flat[places] = usable[first]
    return rows


@lru_cache(maxsize=4096)
def _slot_by_kind(name: str) -> np.ndarray:
    return np.array([slot(letter, name) for letter in LETTERS])


def _in_a_chain(ca: Atoms, known: np.ndarray, only_ca: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Which residues are links of a protein chain, where neither name nor backbone tells."""
    steps = np.diff(ca.xyz, axis=0)
    if is_periodic(box):
        steps -= lattice_shifts(steps, box)
    length = norm(steps)
    same_chain = ca.label[1:] == ca.label[:-1]
    bonded = same_chain & ~(length < SHORTEST_STEP) & ~(length > LONGEST_BOND)  # NaN passes

    stretch = np.r_[0, np.cumsum(~bonded)]
    on_a_chain = np.isin(stretch, stretch[known])
    on_both_sides = np.r_[False, bonded] & np.r_[bonded, False]
    # One residue may stand for several, as a chromophore does, and then its steps are longer.
    in_line = same_chain & (np.diff(ca.resnum) > 0) & (length < 2 * LONGEST_BOND)
    between_known = np.r_[False, in_line & known[:-1]] & np.r_[in_line & known[1:], False]
    return known | (on_a_chain & (only_ca | on_both_sides)) | (only_ca & between_known)


def heavy_first_conformer(atoms: Atoms) -> Atoms:
    """Whole residues without their hydrogens and later conformers, and with every element named."""
    if not len(atoms):
        return atoms
    described = zip(
        atoms.element.tolist(), atoms.name.tolist(), atoms.resname.tolist(), strict=True
    )
    element = np.array([_element(*atom) for atom in described])
    residue = np.cumsum(atoms.residue_starts())
    conformers = np.flatnonzero(atoms.altloc != "")[::-1]
    first_altloc = np.full(residue[-1] + 1, "", atoms.altloc.dtype)
    first_altloc[residue[conformers]] = atoms.altloc[conformers]
    first = (atoms.altloc == "") | (atoms.altloc == first_altloc[residue])
    usable = first & ~np.isin(element, ["H", "D"]) & np.isfinite(atoms.xyz).all(axis=1)
    return replace(atoms, element=element)[usable]


@lru_cache(maxsize=4096)
def _element(stated: str, name: str, resname: str) -> str:
    """The element as stated, or else as the atom's name implies."""
    if stated.isalpha() and stated != "X":
        return stated.upper()
    letters = name.upper().strip("0123456789+-")
    is_ion = letters == resname.upper().strip("0123456789+-")
    return letters[:2] if is_ion or letters in _TWO_LETTER_ELEMENTS else letters[:1]


def stops_inside_residue(atoms: Atoms) -> bool:
    """Whether the last atoms are just the start of a residue, in a file of complete residues."""
    last = atoms[int(np.flatnonzero(atoms.residue_starts())[-1]) :]
    letter = parent(last.resname[0])
    if not letter or last.hetero[0]:
        return False
    # Atoms that are left out on purpose leave holes; a cut takes only those listed last.
    due = [name for name in ATOM_NAMES[letter] if name not in ("", "OXT")]
    listed = last.name.tolist()
    if len(listed) >= len(due) or listed != due[: len(listed)]:
        return False
    before = atoms[: len(atoms) - len(last)]
    if not len(before):
        return False
    complete = find_amino_acids(before, group_residues(before), Header(), NO_BOX).chain.complete
    # Crystallographers end a side chain that they cannot see at C-beta, so that takes more proof.
    needed = 1 if listed[-1] == "CB" else _MOSTLY_COMPLETE
    return bool(len(complete) and complete.mean() >= needed)
