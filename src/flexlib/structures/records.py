"""What a file's header says of its chains: their full sequences, and the residues not observed.

Everything here is keyed by the author's chain id. None of it has been checked against the atoms.
"""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

import gemmi

from flexlib.structures.chain import Structure

_NOT_POLYMERS = (gemmi.EntityType.NonPolymer, gemmi.EntityType.Branched, gemmi.EntityType.Water)
_UNOBSERVED = re.compile(r"^ {1,3}(?: 1| {2}) ?([ \w]{2}\w) (.) *(-?\d+)([A-Za-z]?)\s*$", re.M)


class Residue(NamedTuple):
    """A residue as its author names and numbers it."""

    resname: str
    resnum: int
    icode: str


def pdb_remark(structure: Structure, number: int) -> str:
    """The lines of one REMARK of a PDB file, each without its first ten columns."""
    if structure.parsed is None:
        return ""
    tag = f"REMARK {number:3}"
    return "\n".join(line[10:] for line in structure.parsed.raw_remarks if line.startswith(tag))


def cif_rows(structure: Structure, category: str) -> list[dict[str, str]]:
    """The rows of one mmCIF category, with "" for unknown values."""
    if structure.block is None:
        return []
    columns = structure.block.get_mmcif_category(f"_{category}.")
    rows = zip(*columns.values(), strict=True)
    return [{tag: value or "" for tag, value in zip(columns, row, strict=True)} for row in rows]


def polymer_ids(structure: Structure) -> dict[str, str]:
    """The author's chain id for each of mmCIF's own ids (``label_asym_id``) of a polymer."""
    if structure.parsed is None or not len(structure.parsed):
        return {}
    return {
        span.subchain_id(): chain.name.strip()
        for chain in structure.parsed[0]
        for span in chain.subchains()
        if span[0].entity_type not in _NOT_POLYMERS
    }


def read_sequences(structure: Structure) -> dict[str, list[str]]:
    """Each chain's residue names, from SEQRES or ``entity_poly_seq``."""
    if structure.parsed is None:
        return {}
    is_pdb = structure.parsed.input_format == gemmi.CoorFormat.Pdb
    author_ids = polymer_ids(structure)
    chains_by_label = Counter(structure.file_labels)
    sequences: dict[str, list[str]] = {}
    for entity in structure.parsed.entities:
        # A position with several residue types lists them all, with commas between.
        names = [name.partition(",")[0] for name in entity.full_sequence]
        labels = [author_ids[name] for name in entity.subchains if name in author_ids]
        if is_pdb and not labels:  # gemmi names each SEQRES after its chain
            labels = [entity.name.strip()]
        if is_pdb and (repeats := chains_by_label[entity.name.strip()]) > 1:
            once = names[: len(names) // repeats]  # chains that share an id each have a SEQRES
            names = once if once * repeats == names else names
        if names:
            sequences |= dict.fromkeys(labels, names)
    return sequences


def read_unobserved(structure: Structure) -> dict[str, list[Residue]]:
    """Each chain's residues in REMARK 465 or ``pdbx_unobs_or_zero_occ_residues``."""
    listed = defaultdict(list)
    for resname, label, resnum, icode in _UNOBSERVED.findall(pdb_remark(structure, 465)):
        listed[label.strip()].append(Residue(resname.strip(), int(resnum), icode))
    for row in cif_rows(structure, "pdbx_unobs_or_zero_occ_residues"):
        has_atoms = row.get("occupancy_flag") == "0"
        in_first_model = row.get("PDB_model_num", "") in ("", "1")
        resnum = row.get("auth_seq_id", "")
        if in_first_model and not has_atoms and re.fullmatch(r"-?\d{1,9}", resnum):
            residue = Residue(row.get("auth_comp_id", ""), int(resnum), row.get("PDB_ins_code", ""))
            listed[row.get("auth_asym_id", "")].append(residue)
    return dict(listed)
