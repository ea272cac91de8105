"""The records that a written structure keeps, so that it stands for the same molecule.

They are the cell, the sequences, the residues not observed and the assemblies. The method and a
predictor's confidence are not kept, since they describe a B column that has been replaced.
"""

from collections import defaultdict
from collections.abc import Mapping

import gemmi
import numpy as np

from flexlib.structures.assembly_records import IDENTITY, Assembly, Generator, read_assemblies
from flexlib.structures.chain import Structure
from flexlib.structures.records import Residue, read_sequences, read_unobserved

Unobserved = list[tuple[str, Residue]]  # with its chain's id


def _file_labels(written: gemmi.Structure, source: Structure) -> dict[str, str]:
    """For each chain id that is written, the id that the source's records know it by."""
    ours = [str(chain.label[0]) for chain in source.chains]
    renamed = dict(zip(ours, source.file_labels or ours, strict=True))
    return {chain.name: renamed.get(chain.name, chain.name) for chain in written[0]}


def copy_records(source: Structure, written: gemmi.Structure) -> None:
    """Give `written` the source's cell, sequences and assemblies."""
    if source.parsed is None:
        return
    if source.parsed.spacegroup_hm not in ("", "P 1"):  # that would read back as a periodic box
        written.cell, written.spacegroup_hm = source.parsed.cell, source.parsed.spacegroup_hm

    labels, sequences = _file_labels(written, source), read_sequences(source)
    entities = {entity.subchains[0]: entity for entity in written.entities}
    described = set()
    for chain in written[0]:
        entity = entities[chain[0].subchain]
        if entity.entity_type == gemmi.EntityType.Polymer and chain.name not in described:
            entity.full_sequence = sequences.get(labels[chain.name], [])
            described.add(chain.name)

    assemblies = read_assemblies(source)
    if source.expanded:  # its copies are all written as chains
        assemblies = [Assembly("1", [Generator(None, IDENTITY[None])])]
    for assembly in assemblies:
        converted = _as_gemmi(assembly, written[0], labels)
        if converted.generators:
            written.assemblies.append(converted)


def _as_gemmi(assembly: Assembly, model: gemmi.Model, labels: Mapping[str, str]) -> gemmi.Assembly:
    subchains = defaultdict(list)
    for chain in model:
        subchains[chain.name].append(chain[0].subchain)
    converted = gemmi.Assembly(assembly.name)
    for generator in assembly.generators:
        wanted = set(labels.values() if generator.labels is None else generator.labels)
        recipe = gemmi.Assembly.Gen()
        names = [name for name in subchains if labels[name] in wanted]
        recipe.chains = [name or "NULL" for name in names]
        recipe.subchains = [subchain for name in names for subchain in subchains[name]]
        for matrix in generator.operators:
            recipe.operators.append(_operator(matrix))
        if names:
            converted.generators.append(recipe)
    return converted


def _operator(matrix: np.ndarray) -> gemmi.Assembly.Operator:
    operator = gemmi.Assembly.Operator()
    operator.transform.mat.fromlist(matrix[:3, :3].tolist())
    operator.transform.vec.fromlist(matrix[:3, 3].tolist())
    return operator


def still_unobserved(source: Structure, written: gemmi.Structure) -> Unobserved:
    """The source's unobserved residues, less those that have been built."""
    present = {
        (chain.name, residue.seqid.num, residue.seqid.icode.strip())
        for chain in written[0]
        for residue in chain
    }
    listed = read_unobserved(source)
    return [
        (label, residue)
        for label, file_label in _file_labels(written, source).items()
        for residue in listed.get(file_label, [])
        if (label, residue.resnum, residue.icode) not in present
    ]


def remark_465(unobserved: Unobserved) -> list[str]:
    """The PDB format's list of unobserved residues."""
    heading = ["REMARK 465 MISSING RESIDUES", "REMARK 465   M RES C SSSEQI"]
    rows = [
        f"REMARK 465     {residue.resname:>3.3} {label:1} {residue.resnum:5}{residue.icode:1}"
        for label, residue in unobserved
    ]
    return heading + rows if rows else []


def add_unobserved(block: gemmi.cif.Block, unobserved: Unobserved) -> None:
    """Add mmCIF's table of unobserved residues."""
    columns = ["id", "PDB_model_num", "polymer_flag", "occupancy_flag"]
    columns += ["auth_asym_id", "auth_comp_id", "auth_seq_id", "PDB_ins_code"]
    loop = block.init_mmcif_loop("_pdbx_unobs_or_zero_occ_residues.", columns)
    for number, (label, residue) in enumerate(unobserved, 1):
        row = [number, 1, "Y", 1, label, residue.resname, residue.resnum, residue.icode or None]
        loop.add_row(gemmi.cif.quote_list(row))
