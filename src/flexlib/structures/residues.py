"""Amino-acid names and atoms."""

from functools import cache

import gemmi

LETTERS = "ACDEFGHIKLMNPQRSTVWYX"

_SIDE_CHAINS = {
    "A": "CB",
    "C": "CB SG",
    "D": "CB CG OD1 OD2",
    "E": "CB CG CD OE1 OE2",
    "F": "CB CG CD1 CD2 CE1 CE2 CZ",
    "G": "",
    "H": "CB CG ND1 CD2 CE1 NE2",
    "I": "CB CG1 CG2 CD1",
    "K": "CB CG CD CE NZ",
    "L": "CB CG CD1 CD2",
    "M": "CB CG SD CE",
    "N": "CB CG OD1 ND2",
    "P": "CB CG CD",
    "Q": "CB CG CD OE1 NE2",
    "R": "CB CG CD NE CZ NH1 NH2",
    "S": "CB OG",
    "T": "CB OG1 CG2",
    "V": "CB CG1 CG2",
    "W": "CB CG CD1 CD2 NE1 CE2 CE3 CZ2 CZ3 CH2",
    "Y": "CB CG CD1 CD2 CE1 CE2 CZ OH",
    "X": "CB",
}

# Every residue has the same slots for its heavy atoms: backbone, side chain, terminal oxygen.
N, CA, C, OXYGEN, CB, OXT = 0, 1, 2, 3, 4, 14
SLOTS = OXT + 1


def _slot_names(side_chain: str) -> list[str]:
    names = ["N", "CA", "C", "O", *side_chain.split()]
    unused = [""] * (OXT - len(names))
    return [*names, *unused, "OXT"]


ATOM_NAMES = {letter: _slot_names(side_chain) for letter, side_chain in _SIDE_CHAINS.items()}

_ATOM_ALIASES = {"OT1": "O", "OC1": "O", "O1": "O", "OT2": "OXT", "OC2": "OXT", "O2": "OXT"}
# CHARMM's isoleucine, and the selenium of selenomethionine and selenocysteine.
_RESIDUE_ATOM_ALIASES = {("I", "CD"): "CD1", ("M", "SE"): "SD", ("C", "SE"): "SG"}

# Protonation and bonding states of Amber, CHARMM, GROMOS and OPLS, and the 21st and 22nd codes.
FORCE_FIELD_NAMES = {
    name: letter
    for letter, names in {
        "H": "HSD HSE HSP HID HIE HIP HISA HISB HISD HISE HISH HIS1",
        "C": "CYX CYM CYS2 CYSH SEC",
        "D": "ASH ASPH ASPP",
        "E": "GLH GLUH GLUP",
        "K": "LYN LSN LYSH LYSN PYL",
        "R": "ARN ARGN",
    }.items()
    for name in names.split()
}
CAPS = {"ACE", "NME", "NMA", "NH2"}
WATERS = ["HOH", "WAT", "SOL", "DOD", "H2O", "TIP", "TIP3", "TIP4", "TIP5", "SPC", "T3P", "T4P"]
CALCIUM = ["CA", "CAL", "CA2", "CA2+"]  # its atom is named as a C-alpha is


@cache
def parent(resname: str) -> str | None:
    """One-letter code of a residue's parent amino acid.

    Returns "" for what is known not to be an amino acid, and None for an unknown name.

    >>> [parent(name) for name in ("ALA", "MSE", "HSD", "NALA", "CA", "HOH")]
    ['A', 'M', 'H', 'A', '', '']
    """
    name = resname.upper()
    if name in FORCE_FIELD_NAMES:
        return FORCE_FIELD_NAMES[name]
    if len(name) == 4 and name[0] in "NC" and parent(name[1:]):  # Amber's termini
        return parent(name[1:])
    info = gemmi.find_tabulated_residue(name)
    if name in CAPS or (info.found() and not info.is_amino_acid()):
        return ""
    if not info.found():
        return None
    letter = info.one_letter_code.upper()
    return letter if letter in LETTERS else "X"


def slot(letter: str, atom: str) -> int:
    """Where an atom is kept in its residue; -1 for hydrogens and for a modification's atoms."""
    atom = atom.upper()
    name = _RESIDUE_ATOM_ALIASES.get((letter, atom)) or _ATOM_ALIASES.get(atom, atom)
    return ATOM_NAMES[letter].index(name) if name and name in ATOM_NAMES[letter] else -1
