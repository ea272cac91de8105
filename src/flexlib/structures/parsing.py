"""From a file's text to gemmi's structure, past the quirks of PDB files."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import gemmi

from flexlib.io.errors import FlexlibError, wrap_errors
from flexlib.io.files import PathLike, open_text
from flexlib.structures.residues import parent

# Patterns start at a newline, which the regex engine finds far faster than it tests "^".
_ATOM = ("ATOM", "HETATM")
_AT_ATOM = r"\n(?=ATOM|HETATM)"
_MODEL_BOUNDARY = re.compile(r"\n(?:ENDMDL|MODEL |END\b)")  # VMD parts frames with END
_BAD_COORDINATES = re.compile(_AT_ATOM + r"(?!.{30}[-+. \d]{24})(.*)")
_LONG_NAME = re.compile(f"({_AT_ATOM}" + r".{17})(\w{4})")
_CA_RESIDUE = re.compile(_AT_ATOM + r".{12}(?: CA |CA  ) .{4}(.{6})")
_PREDICTED = re.compile("ALPHAFOLD|ESMFOLD|PLDDT", re.IGNORECASE)


class Parsed(NamedTuple):
    """All the models of mmCIF or the first of PDB, and what the file says of itself."""

    structure: gemmi.Structure
    models: int
    title: str
    method: str
    plddt: bool


def parse(text: str, path: PathLike) -> Parsed:
    """Parse PDB or mmCIF, told apart by content."""
    text = text.encode("ascii", "replace").decode()  # keeps fixed columns in place
    if not text.strip():
        raise FlexlibError(f"{path}: the file is empty")
    problem = "truncated or not a valid PDB or mmCIF file"
    with wrap_errors(path, problem, RuntimeError, ValueError, IndexError):
        if mmcif := re.match(r"(\s*#.*\n)*\s*data_", text, re.IGNORECASE):
            structure = gemmi.make_structure_from_block(gemmi.cif.read_string(text)[0])
            models = len(structure)
        else:
            text, models = _first_model("\n" + text, path)
            # Past column 72 old files hold ids; elements follow from atom names anyway.
            structure = gemmi.read_pdb_string(text[1:], max_line_length=72, split_chain_on_ter=True)
    if not len(structure) or not structure[0].count_atom_sites():
        raise FlexlibError(f"{path}: no atoms found; not a PDB or mmCIF structure")
    info = dict(structure.info.items())
    title, method = (
        " ".join(info.get("_struct.title", "").split()),
        info.get("_exptl.method", "").upper().strip(),
    )
    predicted = _PREDICTED.search(text if mmcif and "_ma_qa_metric" in text else title)
    measured = method.startswith(("X-RAY", "SOL", "ELECTRON"))
    return Parsed(structure, models, title, method, bool(predicted) and not measured)


def model_texts(path: PathLike) -> Iterator[str]:
    """A PDB file a model at a time, so that it may be larger than memory; mmCIF comes whole."""
    lines: list[str] = []
    cell, has_atoms, mmcif, count = "", False, False, 0
    with open_text(path) as file:
        for line in file:
            if has_atoms and not mmcif and _MODEL_BOUNDARY.match("\n" + line):
                yield "".join([*lines, "END\n"])
                lines, has_atoms, count = [cell], False, count + 1
                continue
            cell = line if line.startswith("CRYST1") else cell
            mmcif = mmcif or line.startswith("_atom_site.")
            has_atoms = has_atoms or line.startswith(_ATOM)
            if mmcif or not line.startswith("END"):
                lines.append(line)
    if has_atoms or not count:
        yield "".join(lines)


def _first_model(text: str, path: PathLike) -> tuple[str, int]:
    """The first model of a PDB file, checked and tidied, and how many models there are."""
    if bad := _BAD_COORDINATES.search(text):  # gemmi would read these as zero
        number = text.count("\n", 0, bad.end())
        if len(bad[1]) < 54:
            raise FlexlibError(f"{path}: truncated or not a PDB file: line {number} is short")
        raise FlexlibError(f"{path}: line {number} has NaN or unreadable coordinates")
    _check_ending(text, path)
    start = re.search(_AT_ATOM, text)
    header, body = (text[: start.start()], text[start.start() :]) if start else (text, "")
    first, *rest = _MODEL_BOUNDARY.split(body)
    first = _LONG_NAME.sub(_three_letters, first)
    residues = _CA_RESIDUE.findall(first)
    if len(set(residues)) < len(residues):
        first = _end_chains(first)
    return f"{header}{first}\n", 1 + sum(bool(re.search(_AT_ATOM, block)) for block in rest)


def _three_letters(found: re.Match[str]) -> str:
    """gemmi would take the fourth letter of a force field's name for part of the chain id."""
    letter = parent(found[2])
    return (
        f"{found[1]}{gemmi.expand_one_letter(letter, gemmi.ResidueKind.AA)} "
        if letter
        else found[0]
    )


def _end_chains(text: str) -> str:
    """Put TER where a residue number comes again, or gemmi would merge the two residues."""
    kept, residue, seen = [], "", set[str]()
    for line in text.split("\n"):
        if line.startswith(_ATOM) and line[21:27] != residue:
            residue = line[21:27]
            if residue in seen and line[16] == " " and line[12:16].strip() in ("N", "CA"):
                kept.append("TER")
                seen.clear()
            seen.add(residue)
        kept.append(line)
    return "\n".join(kept)


def _check_ending(text: str, path: PathLike) -> None:
    """Refuse a file that stops among its atoms, where the file itself shows that more were due."""
    before, last = ["", "", *(line for line in text[-500:].split("\n") if line.strip())][-2:]
    if not last.startswith(("ATOM", "ANISOU")) and last not in ("A", "AT", "ATO"):
        return
    cut = text[-1] != "\n" and before.startswith("ATOM") and len(last) < len(before.rstrip())
    due = dict(re.findall(r"\nSEQRES.{5}(.)(.{5})", text)).get(last[21:22])
    if due and not cut:
        label = re.escape(last[21])
        found = set(re.findall(_AT_ATOM + rf".{{21}}{label}(.{{5}})", text))
        absent = re.findall(rf"\nREMARK 465 {{3,5}}\w+ {label} +-?\d", text)
        cut = len(found) + len(absent) < int(due)
    if cut:
        raise FlexlibError(f"{path}: truncated: the file stops in the middle of a chain")
