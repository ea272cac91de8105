"""Residue numbers past 9,999, which do not fit the four columns of the PDB format.

Programs write 10,000 as ``A000`` (hybrid-36, and OpenMM's hexadecimal), ``2710`` (VMD), ``0``
(GROMACS), ``****``, or in five columns that take the place of the chain id or insertion code.
Several are ambiguous by themselves, so a number is read as what follows the one before it.
"""

import re
from contextlib import suppress

import numpy as np

from flexlib.structures.atoms import changes

_OVERFLOW = 10_000
_LONGEST_JUMP = 200  # residues; a number further ahead than this does not continue a chain
_DECIMAL = re.compile(r"[-+]?\d+")
_HEXADECIMAL = re.compile(r"[0-9a-fA-F]{4}")
_HYBRID_36 = re.compile(r"[A-Z][0-9A-Z]{3}|[a-z][0-9a-z]{3}")


def read_numbers(written: np.ndarray, label: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each atom's residue number and chain id, from the text of those two fields.

    >>> read_numbers(np.array(["9999", "2710", "271a"]), np.full(3, "A"))[0].tolist()
    [9999, 10000, 10010]
    """
    starts = changes(written, label)
    residue = np.cumsum(starts) - 1
    with suppress(ValueError):  # the usual file needs none of the rest
        plain = np.array(list(map(int, written[starts].tolist())))
        if plain.max() <= _OVERFLOW - _LONGEST_JUMP:
            return plain[residue], label

    numbers: list[int] = []
    labels: list[str] = []
    number, chain, previous_field = 0, "", ""
    for text, field in zip(written[starts].tolist(), label[starts].tolist(), strict=True):
        readings = []
        if number > _OVERFLOW - _LONGEST_JUMP:
            if field == previous_field == chain:
                readings = _overflowed(text, number)
            elif (field + text).isdecimal() and len(text) == 4:  # spilled into the chain id
                readings = [int(field + text)]
        following = [value for value in readings if number <= value <= number + _LONGEST_JUMP]
        if following:
            number = min(following)
        else:
            number, chain = _by_itself(text, number), field
        previous_field = field
        numbers.append(number)
        labels.append(chain)
    return np.array(numbers)[residue], np.array(labels)[residue]


def _overflowed(text: str, previous: int) -> list[int]:
    """Every number that `text` may stand for, once the numbers have reached the limit."""
    readings = []
    if text.isdecimal():  # in five columns, or started again at 0
        readings.append(previous + (int(text) - previous) % _OVERFLOW)
    if _HYBRID_36.fullmatch(text):
        readings.append(_by_itself(text, previous))
    if _HEXADECIMAL.fullmatch(text):
        readings += [int(text, 16), int(text, 16) - 0xA000 + _OVERFLOW]
    return readings


def _by_itself(text: str, previous: int) -> int:
    """A decimal or hybrid-36 number. Where there is neither, the next in line."""
    if _DECIMAL.fullmatch(text):
        return int(text)
    if _HYBRID_36.fullmatch(text):
        upper_case_range = 26 * 36**3 if text[0].islower() else 0
        return _OVERFLOW + upper_case_range + int(text, 36) - int("A000", 36)
    return previous + 1
