"""The PDB format, as programs really write it. gemmi reads the header, and this the atoms.

gemmi's atom reader is made for the format as specified. It merges residues that share a chain id
and a number, which loses chains with no id and reorders atoms that a trajectory must match. It
takes the fourth letter of a force field's name for a chain id, misreads most spellings of numbers
past 9,999, and reads unreadable coordinates as zero. Mending the text for it takes more code than
slicing the fixed columns.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import gemmi
import numpy as np

from flexlib.io.errors import FlexlibError, wrap_errors
from flexlib.io.files import MAX_TEXT
from flexlib.structures.atoms import (
    NO_BOX,
    Atoms,
    Contents,
    Header,
    Model,
    as_numbers,
    as_text,
    simulation_box,
)
from flexlib.structures.reading.amino_acids import stops_inside_residue
from flexlib.structures.reading.numbering import read_numbers
from flexlib.structures.residues import FORCE_FIELD_NAMES, parent

# The columns of an atom record, counted from 0.
_WIDTH = 82
_NAME, _ALTLOC, _RESNAME, _LABEL = slice(12, 16), slice(16, 17), slice(17, 21), slice(21, 22)
_RESNUM, _ICODE, _XYZ, _B = slice(22, 26), slice(26, 27), slice(30, 54), slice(60, 66)
_SEGMENT, _ELEMENT = slice(72, 76), slice(76, 78)
_AFTER_SERIAL, _DECIMAL_POINT, _LAST_COLUMN = 11, 34, 79
_HEADER_WIDTH = 72  # past this, old files hold ids

# Patterns start at a newline, which the regex engine finds far faster than it tests "^".
_ATOM = re.compile(r"\n(?:ATOM|HETATM)")
_ATOM_OR_TER = re.compile(rb"\n((?:ATOM|HETATM|TER).*)")
_BOUNDARY = re.compile(r"\n(?:ENDMDL|MODEL\b|END\b)")
_END = re.compile(r"\nEND\b")
_CELL_OR_METHOD = re.compile(r"\n(CRYST1|EXPDTA)(.*)")
_LONGEST_LINE, _LONGEST_HEADER = 1_000_000, 30_000_000  # characters


class _ModelText(NamedTuple):
    """A model's records, with the others that lead up to them. Each part starts at a newline."""

    lead: str
    records: str
    first_line: int


def read_pdb(text: str, source: str) -> Contents:
    """The header and the models of a whole file."""
    texts = list(_split_models([text], source))
    parsed = _read_header(texts[0].lead, source)
    header = Header.of(parsed, software=texts[0].lead)
    return Contents(header, _read_models(texts, source), len(texts))


def stream_pdb(chunks: Iterable[str], source: str) -> Iterator[Model]:
    """The models of a file that comes in chunks of text, and may be larger than memory."""
    return _read_models(_split_models(chunks, source), source)


def _read_header(text: str, source: str) -> gemmi.Structure:
    with wrap_errors(source, "has an unreadable header", RuntimeError, ValueError, IndexError):
        return gemmi.read_pdb_string(text.encode("ascii", "replace") + b"\n", _HEADER_WIDTH)


def _read_models(texts: Iterable[_ModelText], source: str) -> Iterator[Model]:
    box = NO_BOX
    in_force: dict[str, str] = {}
    for text in texts:
        if stated := dict(_CELL_OR_METHOD.findall(text.lead)):
            in_force |= stated
            records = "\n".join(name + rest for name, rest in in_force.items())
            box = simulation_box(_read_header(records, source))
        yield Model(_read_atoms(text, source), box, after_end=bool(_END.search(text.lead)))


def _whole_lines(chunks: Iterable[str], source: str) -> Iterator[str]:
    """The same text, cut so that each chunk starts at a newline."""
    rest = "\n"
    for chunk in chunks:
        lines, newline, last = (rest + chunk).rpartition("\n")
        if len(last) > _LONGEST_LINE:
            raise FlexlibError(f"{source}: not a PDB or mmCIF file: it has an endless line")
        rest = newline + last
        yield lines
    yield rest


def _split_models(chunks: Iterable[str], source: str) -> Iterator[_ModelText]:
    """Cut a file wherever ENDMDL, MODEL or END follows atoms."""
    lead: list[str] = []
    records: list[str] = []
    header, line = None, 0
    for chunk in _whole_lines(chunks, source):
        at = 0
        while at < len(chunk):
            if not records:
                atom = _ATOM.search(chunk, at)
                lead.append(chunk[at : atom.start() if atom else None])
                if not atom:
                    break
                at = atom.start()
            boundary = _BOUNDARY.search(chunk, at)
            records.append(chunk[at : boundary.start() if boundary else None])
            if not boundary:
                break
            text = _joined(lead, records, line)
            yield text
            header = text.lead if header is None else header
            line = text.first_line + text.records.count("\n")
            lead, records, at = [], [], boundary.start()
        if sum(map(len, lead)) > _LONGEST_HEADER:
            raise FlexlibError(
                f"{source}: past the limit of {_LONGEST_HEADER // 10**6} MB with no atom"
            )
        if sum(map(len, records)) > MAX_TEXT:
            raise FlexlibError(f"{source}: a model is past the limit of {MAX_TEXT // 10**6} MB")
    if records:
        text = _joined(lead, records, line)
        _check_ending(header or text.lead, text, source)
        yield text
    elif header is None:
        blank = not any(map(str.strip, lead))
        cause = "the file is empty" if blank else "no atoms found; not a PDB or mmCIF structure"
        raise FlexlibError(f"{source}: {cause}")


def _joined(lead: list[str], records: list[str], lines_before: int) -> _ModelText:
    text = "".join(lead)
    return _ModelText(text, "".join(records), lines_before + text.count("\n"))


def _check_ending(header: str, text: _ModelText, source: str) -> None:
    """Refuse a file that stops among its atoms, where the file itself shows that more were due."""
    before, last = ["", *text.records[-500:].rstrip().split("\n")][-2:]
    if not last.startswith(("ATOM", "ANISOU")) and not "ATOM".startswith(last):
        return
    atoms = _read_atoms(text, source)
    unfinished_line = not text.records.endswith(("\n", " ")) and len(last) < len(before.rstrip())
    cut = unfinished_line and before.startswith("ATOM")

    label = last[_LABEL]
    chain = atoms[atoms.label == label.strip()]
    sequence = re.search(rf"\nSEQRES.{{5}}{re.escape(label)} *(\d+) +(\w+)", header)
    if sequence and len(chain):
        unobserved = re.findall(rf"\nREMARK 465 {{3,5}}\w+ {re.escape(label)} +(-?\d+)", header)
        more_due = chain.residue_starts().sum() + len(unobserved) < int(sequence[1])
        # A chain that lacks its start as well has been cut out on purpose.
        has_start = chain.resname[0] == sequence[2] or str(chain.resnum[0] - 1) in unobserved
        cut |= more_due and (has_start or stops_inside_residue(atoms))
    elif atoms.name[-1] in ("N", "CA", "C"):
        # Bare ATOM lines have no END either, and real chains often end in part of a side chain.
        cut |= stops_inside_residue(atoms)
    if cut:
        raise FlexlibError(
            f"{source}: truncated: the file stops in the middle of a chain; "
            "if it is meant to, end it with a line END"
        )


def _read_atoms(text: _ModelText, source: str) -> Atoms:
    lines = _ATOM_OR_TER.findall(text.records.encode("ascii", "replace"))
    columns = np.array(lines, f"S{_WIDTH}").view(np.uint8).reshape(-1, _WIDTH)
    ter = columns[:, 0] == ord("T")
    columns = columns[~ter]
    _realign(columns)

    xyz = as_numbers(columns[:, _XYZ].reshape(-1, 8)).reshape(-1, 3)
    short = columns[:, _XYZ.stop - 1] == 0
    if short.any() or not np.isfinite(xyz).all():
        row = int(np.argmax(short | ~np.isfinite(xyz).all(axis=1)))
        at = [atom.end() for atom in _ATOM.finditer(text.records)][row]
        line = text.first_line + text.records.count("\n", 0, at)
        if short[row]:
            raise FlexlibError(f"{source}: truncated or not a PDB file: line {line} is short")
        raise FlexlibError(f"{source}: line {line} has NaN or unreadable coordinates")

    resname, label = _names_and_labels(columns)
    written, icode = as_text(columns[:, _RESNUM]), as_text(columns[:, _ICODE])
    if _is_digit(columns[:, _ICODE]).any():
        five_digits = _is_digit(columns[:, _RESNUM.start : _ICODE.stop]).all(axis=1)
        written = np.where(five_digits, written + icode, written)
        icode = np.where(five_digits, "", icode)
    resnum, label = read_numbers(written, label)

    # Old files number their lines in the last eight columns, and PDBQT has charges there.
    numbered = _is_digit(columns[:, _LAST_COLUMN]).mean() > 0.5
    if numbered or (columns[:, _SEGMENT] == ord(".")).any():
        columns[:, _SEGMENT.start :] = 0
    return Atoms.of(
        name=as_text(columns[:, _NAME]),
        element=as_text(columns[:, _ELEMENT]),
        altloc=as_text(columns[:, _ALTLOC]),
        resname=resname,
        resnum=resnum,
        icode=icode,
        label=label,
        segment=as_text(columns[:, _SEGMENT]),
        piece=np.cumsum(ter)[~ter],
        hetero=columns[:, 0] == ord("H"),
        xyz=xyz,
        bcolumn=np.nan_to_num(as_numbers(columns[:, _B])),
    )


def _is_digit(characters: np.ndarray) -> np.ndarray:
    return (characters >= ord("0")) & (characters <= ord("9"))


def _realign(columns: np.ndarray) -> None:
    """Pull back the lines that a six-digit serial or a five-digit residue number has pushed on."""
    if (columns[:, _DECIMAL_POINT] == ord(".")).all():
        return
    for spilled, gap in (_AFTER_SERIAL, _AFTER_SERIAL), (_ICODE.start, _ICODE.stop):
        pushed = (columns[:, _DECIMAL_POINT + 1 : _DECIMAL_POINT + 3] == ord(".")).any(axis=1)
        rows = np.flatnonzero(pushed & _is_digit(columns[:, spilled]))
        columns[rows, gap:-1] = columns[rows, gap + 1 :]


def _names_and_labels(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Residue names and chain ids. The column between them may belong to either."""
    between = _RESNAME.stop - 1
    resname, label = as_text(columns[:, _RESNAME]), as_text(columns[:, _LABEL])
    rows = np.flatnonzero((columns[:, between] > ord(" ")) & (label != ""))
    if not len(rows):
        return resname, label
    short_name = as_text(columns[rows, _RESNAME.start : between])
    long_label = as_text(columns[rows, between : _LABEL.stop])
    # A two-letter chain id goes with residues of many types; a four-letter name does not.
    types: dict[str, set[str]] = {}
    for name, chain in set(zip(short_name.tolist(), long_label.tolist(), strict=True)):
        if parent(name) is not None and name + chain[0] not in FORCE_FIELD_NAMES:
            types.setdefault(chain, set()).add(name)
    two_letters = np.isin(long_label, [chain for chain in types if len(types[chain]) >= 3])
    label = label.astype("U2")
    resname[rows[two_letters]] = short_name[two_letters]
    label[rows[two_letters]] = long_label[two_letters]
    return resname, label
