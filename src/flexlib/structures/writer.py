"""A structure with per-residue values in its B column, for PyMOL and ChimeraX."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

import gemmi
import numpy as np

from flexlib.io.errors import FlexlibError
from flexlib.io.files import PathLike, suffix, write_text
from flexlib.structures.atoms import Atoms, changes
from flexlib.structures.chain import Chain, Structure
from flexlib.structures.headers import add_unobserved, copy_records, remark_465, still_unobserved
from flexlib.structures.reading.bcolumn import LOW_PLDDT, UNSTATED, Legend
from flexlib.structures.residues import ATOM_NAMES

STRUCTURE_SUFFIXES = (".pdb", ".ent", ".cif", ".mmcif")

# What the fixed columns of the PDB format can hold.
_LOWEST_B, _HIGHEST_B, _B_DECIMALS = -99.99, 999.99, 2
_LOWEST_NUMBER, _HIGHEST_NUMBER = -999, 9999
_RESNAME_WIDTH, _SEGMENT_WIDTH = 3, 4

_NO_VALUE = -1.0


def is_structure(path: PathLike) -> bool:
    """Whether the name says PDB or mmCIF."""
    return suffix(path).rstrip("0123456789") in STRUCTURE_SUFFIXES


def fits_pdb(chain: Chain, id_width: int = 1) -> bool:
    """Whether the PDB format's fixed columns can hold these chain ids, numbers and coordinates."""
    return _fit(chain.label, id_width, chain.resnum, chain.atoms)


def _fit(labels: np.ndarray, id_width: int, *numbers: np.ndarray) -> bool:
    outside = any(((array < _LOWEST_NUMBER) | (array > _HIGHEST_NUMBER)).any() for array in numbers)
    return not outside and bool((np.strings.str_len(labels) <= id_width).all())


def write_models(
    models: Sequence[Chain],
    values: np.ndarray,
    path: PathLike,
    column: str = "rmsf",
    source: Structure | None = None,
) -> list[str]:
    """Write PDB or mmCIF, by suffix, as :func:`structure_text`. Returns notes for the user."""
    mmcif = "cif" in suffix(path)
    others = _partners(models, source)
    # Chains that were named by their segment ids are written so again.
    long_ids = {label for label in models[0].label.tolist() if len(label) > 1}
    as_segments = len(long_ids) > 1 and (source is None or source.block is None)
    fits = all(fits_pdb(model, _SEGMENT_WIDTH if as_segments else 1) for model in models)
    if not mmcif and not (fits and _fit(others.label, 1, others.xyz)):
        raise FlexlibError(f"{path}: these chain ids or numbers do not fit PDB format; write .cif")
    write_text(path, structure_text(models, values, mmcif, column, source))

    notes, legend = [], _legend(values, column, has_partners=bool(len(others)))
    placed = _placed(models[0])
    if legend.factor != 1:
        notes.append(f"the B column holds {column} times {legend.factor:g}, to fit its digits")
    if (empty := placed & ~np.isfinite(values)).any():
        notes.append(f"B is {legend.no_value:g} where {column} is empty: {models[0].spans(empty)}")
    if not placed.all():
        notes.append(f"not written, as they have no coordinates: {models[0].spans(~placed)}")
    return notes


def structure_text(
    models: Sequence[Chain],
    values: np.ndarray,
    mmcif: bool = False,
    column: str = UNSTATED,
    source: Structure | None = None,
) -> str:
    """The heavy atoms of each model, every one with its residue's value as its B.

    The title says that B is `column`, and how it is scaled. The ligands, nucleic acids and records
    of `source`, the structure that was read, are kept.
    """
    others = _partners(models, source)
    legend = _legend(values, column, has_partners=bool(len(others)))
    written = np.where(np.isfinite(values), values * legend.factor, legend.no_value or 0)
    structure = gemmi.Structure()
    structure.name = "flexlib"
    structure.info["_struct.title"] = str(legend)
    for number, chain in enumerate(models, 1):
        model = gemmi.Model(number)
        _add_protein(model, chain, written, mmcif)
        _add_others(model, others, legend.no_value or 0)
        structure.add_model(model)
    _add_entities(structure)
    if source:
        copy_records(source, structure)
    return _as_mmcif(structure, source) if mmcif else _as_pdb(structure, source)


def _legend(values: np.ndarray, column: str, has_partners: bool) -> Legend:
    """How to write values in six columns: a power of ten, and a stand-in for those not known."""
    known = values[np.isfinite(values)].astype(float)
    factor = 1.0
    if known.any():
        room = max(known.max() / _HIGHEST_B, known.min() / (_LOWEST_B + 1))
        exact = np.allclose(known, known.round(_B_DECIMALS), rtol=1e-9, atol=0)
        # Viewers colour RMSF on a range in Å, so that and B-factors are scaled only to fit.
        as_it_is = column.startswith("rmsf") or column in ("bfactor", UNSTATED)
        small = np.median(np.abs(known[known != 0])) < 1
        if room > 1 or (small and not exact and not as_it_is):
            factor = 10.0 ** math.floor(-math.log10(room))
    if len(known) == len(values) and not has_partners:
        return Legend(column, factor)
    return Legend(column, factor, _LOWEST_B if (known < 0).any() else _NO_VALUE)


def _placed(chain: Chain) -> np.ndarray:
    return np.isfinite(chain.ca).all(axis=1)


def _partners(models: Sequence[Chain], source: Structure | None) -> Atoms:
    """The source's other atoms, but for those of chains not written and those of low pLDDT."""
    if source is None or len(models) > 1 or not len(source.others):
        return Atoms.none()
    others = source.others
    omitted = {str(chain.label[0]) for chain in source.chains} - set(models[0].label.tolist())
    keep = ~np.isin(others.label, list(omitted))
    if source.bcolumn == "plddt":
        residue = np.cumsum(others.residue_starts()) - 1
        mean = np.bincount(residue, others.bcolumn) / np.bincount(residue)
        keep &= ~(mean < LOW_PLDDT)[residue]
    return others[keep]


def _resname(name: str, letter: str) -> str:
    """The parent's name, since only its atoms are left; or the file's own, if none is known."""
    if letter == "X" and len(name) <= _RESNAME_WIDTH:
        return name
    return gemmi.expand_one_letter(letter, gemmi.ResidueKind.AA) or "UNK"


def _residue(
    name: str,
    resnum: int,
    icode: str,
    atoms: Iterable[tuple[str, str, list[float]]],
    value: float,
) -> gemmi.Residue:
    residue = gemmi.Residue()
    residue.name, residue.seqid = name, gemmi.SeqId(int(resnum), icode or " ")
    atom = gemmi.Atom()
    atom.occ, atom.b_iso = 1, value
    for atom_name, element, xyz in atoms:
        atom.name, atom.element, atom.pos = atom_name, gemmi.Element(element), gemmi.Position(*xyz)
        residue.add_atom(atom)
    return residue


def _add_chain(
    model: gemmi.Model, label: str, residues: Iterable[gemmi.Residue], polymer: bool
) -> None:
    """Add a chain that is a subchain and an entity of its own, whatever its id."""
    chain = gemmi.Chain(label)
    number = len(model) + 1
    for residue in residues:
        residue.subchain, residue.entity_id = f"S{number}", str(number)
        residue.entity_type = gemmi.EntityType.Polymer if polymer else gemmi.EntityType.NonPolymer
        residue.het_flag = "A" if polymer else "H"
        chain.add_residue(residue)
    if len(chain):
        model.add_chain(chain)


def _add_protein(model: gemmi.Model, protein: Chain, values: np.ndarray, mmcif: bool) -> None:
    placed = _placed(protein)
    for rows in protein.part_rows():
        label = str(protein.label[rows[0]])
        residues = [_amino_acid(protein, row, values[row]) for row in rows[placed[rows]]]
        if len(label) > 1 and not mmcif:
            for residue in residues:
                residue.segment = label
            label = ""
        _add_chain(model, label, residues, polymer=True)


def _amino_acid(protein: Chain, row: int, value: float) -> gemmi.Residue:
    letter = protein.sequence[row]
    resname = _resname(str(protein.resname[row]), letter)
    slots = zip(ATOM_NAMES[letter], protein.atoms[row].tolist(), strict=True)
    atoms = [(name, name[0], xyz) for name, xyz in slots if name and not math.isnan(xyz[0])]
    return _residue(resname, protein.resnum[row], protein.icode[row], atoms, value)


def _add_others(model: gemmi.Model, others: Atoms, value: float) -> None:
    starts = np.flatnonzero(changes(others.label, others.piece, others.hetero)).tolist()
    for start, stop in pairwise([*starts, len(others)]):
        group = others[start:stop]
        residues = []
        for rows in group.residues():
            columns = group.name, group.element, group.xyz
            atoms = zip(*(column[rows].tolist() for column in columns), strict=True)
            key = group.resname[rows[0]], group.resnum[rows[0]], group.icode[rows[0]]
            residues.append(_residue(*key, atoms, value))
        _add_chain(model, str(group.label[0]), residues, polymer=not group.hetero[0])


def _add_entities(structure: gemmi.Structure) -> None:
    for chain in structure[0]:
        entity = gemmi.Entity(chain[0].entity_id)
        entity.subchains, entity.entity_type = [chain[0].subchain], chain[0].entity_type
        if entity.entity_type == gemmi.EntityType.Polymer:
            entity.polymer_type = chain.whole().check_polymer_type()
        structure.entities.append(entity)


def _as_pdb(structure: gemmi.Structure, source: Structure | None) -> str:
    # gemmi words REMARK 350 itself only where it is given no remarks.
    headers = structure.make_pdb_headers().splitlines()
    assemblies = [line for line in headers if line.startswith("REMARK 350")]
    unobserved = still_unobserved(source, structure) if source else []
    structure.raw_remarks = assemblies + remark_465(unobserved)
    options = gemmi.PdbWriteOptions(cryst1_record=bool(structure.spacegroup_hm))
    return structure.make_pdb_string(options)


def _as_mmcif(structure: gemmi.Structure, source: Structure | None) -> str:
    structure.assign_label_seq_id(force=True)
    for assembly in structure.assemblies:
        for generator in assembly.generators:
            generator.chains = []  # mmCIF lists the subchains
    crystal = bool(structure.spacegroup_hm)
    groups = gemmi.MmcifOutputGroups(True, cell=crystal, symmetry=crystal, auth_all=True)
    document = structure.make_mmcif_document(groups)
    if source and (unobserved := still_unobserved(source, structure)):
        add_unobserved(document[0], unobserved)
    return document.as_string() + "#\n"  # the closing line shows that the file is whole
