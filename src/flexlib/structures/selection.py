"""Selections such as ``A:10-200,B``, in the author's numbering."""

import re

import numpy as np

from flexlib.io.errors import FlexlibError
from flexlib.structures.chain import Chain, short_list

_EXAMPLE = "write it like A:10-200,B"
_DASHES = re.compile("[\u2010-\u2015\u2212]")  # as word processors write them
_RANGE = re.compile(
    r"""
    (?P<first>-?\d{1,9}) (?P<first_code>[a-z]?)
    (?: \s* (?P<dash>-|to|\.\.) \s*
        (?: (?:(?P<label>[^\s:]+):)? (?P<last>-?\d{1,9}) (?P<last_code>[a-z]?) )?
    )?
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


def selection_mask(chain: Chain, selection: str, source: object) -> np.ndarray:
    """Which residues of `chain`, which may be several joined, a selection names.

    A selection is a list with commas between its items:

    ==================  ============================================================
    ``B``               a whole chain; ``:`` is the chain whose id is blank
    ``A:52B``           one residue
    ``A:10-200``        a range with both its ends; also ``A:-5--1``, ``A:10 to A:200``
    ``A:10-``           from a residue on
    ``10-200``          a range of the chain named last, or else of every chain
    ==================  ============================================================

    Letter case matters only where it tells two chains apart. An item that names no residue is an
    error, which starts with `source`.

    Examples
    --------
    >>> import flexlib
    >>> chain = flexlib.read_structure(flexlib.example()).chains[0]
    >>> chain.spans(selection_mask(chain, "a:1-10, 70-", "1ubi"))
    'A:1 to A:10, A:70 to A:76'
    """
    if not isinstance(selection, str):
        raise TypeError(f"a selection is text, not {type(selection).__name__}; {_EXAMPLE}")
    items = [item.strip() for item in _DASHES.sub("-", selection).split(",") if item.strip()]
    if not items:
        raise FlexlibError(f"{source}: the selection is empty; {_EXAMPLE}")

    labels = list(dict.fromkeys(chain.label.tolist()))
    chosen = np.zeros(len(chain), bool)
    in_chain = np.ones(len(chain), bool)
    for item in items:
        typed, residues = _split_item(item, labels)
        if typed is not None:
            in_chain = chain.label == _chain_id(typed, labels, source)
        found = in_chain & _in_range(chain, residues, typed, source) if residues else in_chain
        if not found.any():
            have = chain.spans(in_chain)
            raise FlexlibError(f"{source}: no residue in {item!r}; the file has {have}")
        chosen |= found
    return chosen


def _split_item(item: str, labels: list[str]) -> tuple[str | None, str]:
    """An item's chain id, or None if it has none, and its residues, or "" for all."""
    if item in labels:  # ids may look like numbers or ranges
        return item, ""
    if _RANGE.fullmatch(item):
        return None, item
    typed, _, residues = item.partition(":")
    return typed.strip(), residues.strip()


def _chain_id(typed: str, labels: list[str], source: object) -> str:
    """The file's spelling of a chain id."""
    if typed in labels:
        return typed
    alike = [label for label in labels if label.lower() == typed.lower()]
    if len(alike) == 1:
        return alike[0]
    have = short_list([label or "(blank)" for label in labels], 30)
    hint = "" if typed.isalpha() else f". For residues, {_EXAMPLE}"
    raise FlexlibError(f"{source}: no protein chain {typed[:40]!r}; it has {have}{hint}")


def _in_range(chain: Chain, text: str, label: str | None, source: object) -> np.ndarray:
    """The residues of any chain that lie in a range. Its ends need not have coordinates."""
    found = _RANGE.fullmatch(text)
    if not found:
        raise FlexlibError(f"{source}: cannot read {text[:40]!r} as residues; {_EXAMPLE}")
    if found["label"] and found["label"].lower() != (label or "").lower():
        raise FlexlibError(f"{source}: a range must stay within one chain; {_EXAMPLE}")

    number, code = chain.resnum, np.char.upper(chain.icode)
    first, first_code = int(found["first"]), found["first_code"].upper()
    if not found["dash"]:
        return (number == first) & (code == first_code)
    from_first = (number > first) | ((number == first) & (code >= first_code))
    if not found["last"]:
        return from_first

    last, last_code = int(found["last"]), found["last_code"].upper()
    if last < first:
        raise FlexlibError(f"{source}: the range {text!r} runs backwards")
    # With no insertion code at its end, a range takes all that share the last number.
    at_last = (number == last) & (code <= last_code) if last_code else number == last
    return from_first & ((number < last) | at_last)
