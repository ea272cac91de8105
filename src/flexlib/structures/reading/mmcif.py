"""mmCIF files and gemmi's structures, as tables of atoms."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import gemmi
import numpy as np

from flexlib.io.errors import FlexlibError, wrap_errors
from flexlib.structures.atoms import (
    Atoms,
    Contents,
    Header,
    Model,
    as_text,
    changes,
    simulation_box,
)
from flexlib.structures.reading.amino_acids import stops_inside_residue

_START = re.compile(r"(?:\s|#.*)*+data_", re.IGNORECASE)
_GEMMI_ERRORS = RuntimeError, ValueError, IndexError

# Columns that gemmi insists on and that programs leave out, with what stands in for each.
_OPTIONAL = {"id": "0", "type_symbol": "X", "label_alt_id": ".", "label_asym_id": "."}
_SOFTWARE = "_software.name", "_ma_qa_metric.name", "_ma_protocol_step.details"

_ResidueScores = dict[tuple[str, int | None], float]  # by label_asym_id and label_seq_id


def is_mmcif(text: str) -> bool:
    """Whether a file that starts so is mmCIF."""
    return bool(_START.match(text))


def read_mmcif(text: str, source: str) -> Contents:
    """The header and the models of a file."""
    with wrap_errors(source, "truncated or not a valid mmCIF file", *_GEMMI_ERRORS):
        document = gemmi.cif.read_string(text.encode("ascii", "replace"))
        block = next((b for b in document if b.find_values("_atom_site.Cartn_x")), document[0])
        _add_optional_columns(block)
        parsed = gemmi.make_structure_from_block(block)
    models = _read_models(parsed, _local_plddt(block), source)
    first = next(models)
    if len(parsed) == 1:
        _check_ending(text, parsed, first.atoms, source)
    software = " ".join(value for tag in _SOFTWARE for value in block.find_values(tag))
    header = Header.of(parsed, software, block)
    return Contents(header, chain([first], models), len(parsed))


def read_gemmi(structure: gemmi.Structure, source: str) -> Contents:
    """The header and the models of a structure in memory."""
    parsed = structure.clone()
    software = " ".join([*parsed.raw_remarks, *(program.name for program in parsed.meta.software)])
    # Unless it has REMARK lines, its assemblies are looked up in the tables that a file would have.
    block = None if parsed.input_format == gemmi.CoorFormat.Pdb else parsed.make_mmcif_headers()
    header = Header.of(parsed, software, block)
    return Contents(header, _read_models(parsed, {}, source), len(parsed))


def _add_optional_columns(block: gemmi.cif.Block) -> None:
    loop = block.find_values("_atom_site.Cartn_x").get_loop()
    for name, value in _OPTIONAL.items():
        if loop and not block.find_values(f"_atom_site.{name}"):
            loop.add_columns([f"_atom_site.{name}"], value)


def _local_plddt(block: gemmi.cif.Block) -> _ResidueScores:
    """ModelCIF's table of pLDDT for the first model, from 0 to 100."""
    wanted = {
        metric
        for column in ("name", "type")
        for metric, kind in block.find("_ma_qa_metric.", ["id", column])
        if "plddt" in kind.lower()
    }
    columns = ["metric_id", "label_asym_id", "label_seq_id", "metric_value"]
    scores: _ResidueScores = {}
    for metric, subchain, position, value in block.find("_ma_qa_metric_local.", columns):
        if metric in wanted:
            score, subchain = gemmi.cif.as_number(value), gemmi.cif.as_string(subchain)
            scores.setdefault((subchain, None), score)  # a ligand's atoms state no position
            if position.isdecimal():
                scores.setdefault((subchain, int(position)), score)
    scale = 100 if not any(score > 1 for score in scores.values()) else 1
    return {residue: score * scale for residue, score in scores.items()}


def _read_models(parsed: gemmi.Structure, plddt: _ResidueScores, source: str) -> Iterator[Model]:
    if not len(parsed) or not parsed[0].count_atom_sites():
        raise FlexlibError(f"{source}: no atoms found; not a PDB or mmCIF structure")
    box = simulation_box(parsed)
    for model in parsed:
        with wrap_errors(source, "has unreadable atom records", *_GEMMI_ERRORS):
            atoms = _read_atoms(model, plddt, parsed.input_format == gemmi.CoorFormat.Pdb)
        yield Model(atoms, box)


def _read_atoms(model: gemmi.Model, plddt: _ResidueScores, from_pdb: bool) -> Atoms:
    if not model.count_atom_sites():
        return Atoms.none()
    pieces = np.repeat(np.arange(len(model)), [piece.count_atom_sites() for piece in model])
    flat, subchains = _flatten(model)
    segments, scores = np.full(len(pieces), ""), np.full(len(pieces), np.nan)
    if from_pdb:
        segments = _per_atom(model, lambda residue: residue.segment)
    if plddt:
        scores = _per_atom(model, lambda residue: _score(residue, plddt))
    ligand = flat.entity_type == gemmi.EntityType.NonPolymer.value
    atoms = Atoms(
        name=_text(flat.atom_names),
        element=_text(flat.element_names),
        altloc=_text(flat.altlocs),
        resname=_text(flat.residue_names),
        resnum=np.where(flat.resnums == np.iinfo(np.int32).min, 0, flat.resnums).astype(int),
        icode=_text(flat.icodes),
        label=np.array([piece.name.strip() for piece in model])[pieces],
        segment=segments,
        subchain=subchains,
        piece=np.cumsum(changes(pieces, subchains)),
        hetero=ligand | (flat.het_flags == ord("H")),
        xyz=np.array(flat.pos),
        bcolumn=flat.b_iso.astype(float).round(3),
        local_plddt=scores,
    )
    return _unmerged(atoms, flat.serials, pieces)


def _flatten(model: gemmi.Model) -> tuple[Any, np.ndarray]:
    """gemmi's own table of a model's atoms, and each atom's subchain."""
    alone = gemmi.Structure()
    alone.add_model(model)
    subchains = None
    try:
        flat: Any = gemmi.FlatStructure(alone)
    except RuntimeError:  # it has no room for ids of eight letters or more
        subchains = _per_atom(model, lambda residue: residue.subchain)
        for piece in alone[0]:
            piece.name = ""
            for residue in piece:
                residue.subchain = residue.entity_id = ""
        flat = gemmi.FlatStructure(alone)
    flat.strings_as_numbers = False
    return flat, _text(flat.subchains) if subchains is None else subchains


def _per_atom(model: gemmi.Model, value: Callable[[gemmi.Residue], object]) -> np.ndarray:
    residues = [residue for piece in model for residue in piece]
    return np.repeat(np.array(list(map(value, residues))), list(map(len, residues)))


def _score(residue: gemmi.Residue, plddt: _ResidueScores) -> float:
    if residue.label_seq is None and residue.het_flag != "H":
        return np.nan
    return plddt.get((residue.subchain, residue.label_seq), np.nan)


def _text(column: np.ndarray) -> np.ndarray:
    """A column of gemmi's C strings or single characters as text."""
    characters = np.ascontiguousarray(column).view(np.uint8).reshape(len(column), -1)
    width = np.strings.str_len(column).max() if column.dtype.kind == "S" else 1
    return as_text(characters[:, : max(width, 1)])


def _unmerged(atoms: Atoms, serials: np.ndarray, pieces: np.ndarray) -> Atoms:
    """Restore the file's order where gemmi has merged two chains that share an id and numbers."""
    ca = np.flatnonzero((atoms.name == "CA") & (atoms.altloc == ""))
    if changes(pieces[ca], atoms.resnum[ca], atoms.icode[ca]).all():
        return atoms
    if len(np.unique(serials)) < len(serials):  # then count how often a residue starts again
        starts = atoms.residue_starts()
        residue = np.cumsum(starts) - 1
        openings = np.cumsum((atoms.name == atoms.name[starts][residue]) & (atoms.altloc == ""))
        serials = openings - openings[starts][residue]
    order = np.lexsort((serials, pieces))
    return replace(atoms[order], piece=pieces[order])


def _check_ending(text: str, parsed: gemmi.Structure, atoms: Atoms, source: str) -> None:
    """Refuse a file that stops among its atoms, where the file itself shows that more were due."""
    last_line = text[-500:].rstrip().rpartition("\n")[2]
    if last_line.strip() == "#" or atoms.hetero[-1]:
        return
    if not text.startswith("\n_atom_site.", text.rfind("\n_")):  # another table follows the atoms
        return
    last_chain = parsed[0][-1]
    entity = parsed.get_entity_of(last_chain.get_subchain(last_chain[-1].subchain))
    unfinished = bool(entity) and (last_chain[-1].label_seq or np.inf) < len(entity.full_sequence)
    # The PDB closes every table with a line "#". Other programs close none, and may cut a chain.
    last_table = text.rfind("\nloop_")
    left_open = "\n#" in text[last_table - 5 : last_table]
    if (unfinished and left_open) or stops_inside_residue(atoms):
        raise FlexlibError(
            f"{source}: truncated: the file stops in the middle of a chain; "
            "if it is meant to, end it with a line #"
        )
