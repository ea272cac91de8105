"""The seventeen feature sets of the paper's Table 2, in its own notation."""

_TABLE_2 = """
C16 D2
C16 D2 B
C16 D2 B C18
C16 D2 B C18 Sec
C16 D2 B C18 Res-type
C16 D2 B C18 Sec C12
C16 D2 B C18 Sec C12 C8
C16 D2 C18 C12 C8 C6
C16 D2 B C18 C12 C8 C6
C16 D2 B C18 C12 C8 C6 Sec
C16 D2 B C18 C12 C8 C6 Acc
C16 D2 B C18 C12 C8 C6 C20
C16 D2 B C18 C12 C8 C6 C20 C22
C16 D2 B C18 C12 C8 C6 C15 C20 C22
C16 B C18 C12 C8 C6 C20 C22
C16 C18 C12 C8 C6 C15 C20 C22
C16 B C18 C12 C8 C6 C20 C22 HP
"""
_SYMBOLS = {
    "D2": ["distance_sq"],
    "B": ["bfactor"],
    "Sec": ["secondary"],
    "Res-type": ["residue_type"],
    "Acc": ["asa_norm"],
    "HP": ["hydrophobic", "hydrophilic"],
}


def _feature_names(notation: str) -> list[str]:
    """The registry's names for a row of the table. C16 is the contact number at 16 Å."""
    names = []
    for symbol in notation.split():
        names += _SYMBOLS.get(symbol, [f"contacts_{symbol.removeprefix('C')}"])
    return names


NOTATION = dict(enumerate(_TABLE_2.strip().splitlines(), 1))
SETS = {number: _feature_names(notation) for number, notation in NOTATION.items()}
