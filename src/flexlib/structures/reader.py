"""The one reader. Any file or object becomes a table of atoms, and that becomes clean chains.

The steps are in the folder ``reading``:

1. ``sources`` opens it, and ``pdb``, ``mmcif``, ``gro`` or ``topology`` lists its atoms.
2. ``ensembles`` joins the models that are parts of one structure.
3. ``protein`` finds the chains, by the rules of ``amino_acids``, ``linking`` and ``keys``.
4. ``bcolumn`` says what the B column holds.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np

from flexlib.io.errors import FlexlibError
from flexlib.structures.atoms import NO_BOX, Atoms, Header
from flexlib.structures.chain import Chain, Structure, join
from flexlib.structures.reading.amino_acids import coordinates
from flexlib.structures.reading.bcolumn import Legend, interpret
from flexlib.structures.reading.ensembles import join_parts
from flexlib.structures.reading.protein import check_coordinates, find_others, find_protein
from flexlib.structures.reading.sources import (
    Readable,
    load,
    object_kind,
    source_name,
    stream_models,
    structure_name,
)
from flexlib.structures.residues import CA

__all__ = [
    "Readable",
    "Topology",
    "object_kind",
    "read_models",
    "read_structure",
    "read_topology",
    "source_name",
    "structure_name",
]


def read_structure(
    source: Readable, bfactors: bool = False, plddt: bool | None = None
) -> Structure:
    """Read the protein chains of a file's first model, or of a structure in memory.

    The first conformer listed is kept, and modified residues are reduced to their parent's atoms.
    Hydrogens and water are dropped. Ligands and nucleic acids are kept apart from the chains.

    Parameters
    ----------
    source
        A PDB or mmCIF file or a simulation's topology, gzipped or not; a PDB id or UniProt
        accession to download; or an MDAnalysis Universe or AtomGroup, a gemmi Structure or an
        MDTraj Trajectory, which is left as it is.
    bfactors
        Vouch that the B column is crystallographic, in a file that does not state its method.
    plddt
        Whether the B column holds pLDDT. By default, flexlib tells from the file.

    Examples
    --------
    >>> import flexlib
    >>> read_structure(flexlib.example()).chains
    (<Chain A:1 to A:76, 76 residues>,)
    """
    if isinstance(source, Structure):
        return _reinterpret(source, bfactors, plddt)
    header, models, n_models, notes, name = load(source)
    where = source_name(source)
    frames, parts = join_parts(models, where)
    model = next(frames)
    protein = find_protein(model, header, where)
    if np.isnan(protein.chains[0].ca).any():
        raise FlexlibError(f"{where}: has no coordinates; give a structure, or a frame of the run")
    expanded = parts > 1 and not model.after_end
    if expanded:
        notes += (f"took the {parts} models for the copies of one assembly",)

    structure = Structure(
        name=name,
        source=where,
        chains=tuple(protein.chains),
        title=header.title,
        method=header.method,
        models=ceil(n_models / parts),
        notes=(*notes, *protein.notes),
        parsed=header.parsed,
        block=header.block,
        others=find_others(model, protein),
        file_labels=tuple(protein.file_labels),
        expanded=expanded,
    )
    table = model.atoms.local_plddt[protein.rows[:, CA]]
    return interpret(structure, header, table, bfactors, plddt)


def _reinterpret(structure: Structure, bfactors: bool, plddt: bool | None) -> Structure:
    """A structure that has been read already, with the user's word on its B column."""
    is_plddt = structure.bcolumn == "plddt"
    wanted = is_plddt if plddt is None else plddt
    if wanted == is_plddt and (not bfactors or structure.bcolumn != "unknown"):
        return structure
    # The values have been decoded once, so only the name of flexlib's own column is passed on.
    legend = Legend.parse(structure.title)
    header = Header(title=str(Legend(legend.column)) if legend else "", method=structure.method)
    no_table = np.full(sum(map(len, structure.chains)), np.nan)
    return interpret(structure, header, no_table, bfactors, wanted)


@dataclass(frozen=True)
class Topology:
    """The protein of a simulated system, as one body.

    Attributes
    ----------
    chain
        Made whole across its own box. Its coordinates are NaN if the topology has none.
    indices, size
        Where its C-alpha atoms are among all the atoms of the system, and how many those are.
    box
        The box vectors as rows; zeros for no box, and for a crystal's cell.
    """

    chain: Chain
    indices: np.ndarray
    size: int
    box: np.ndarray
    notes: tuple[str, ...] = ()


def read_topology(source: Readable) -> Topology:
    """Find the protein among the atoms of any source. An AtomGroup's are those of its universe."""
    if isinstance(source, Structure):
        chain = join(source.chains)
        return Topology(chain, np.arange(len(chain)), len(chain), NO_BOX)
    model = next(join_parts(stream_models(source), source_name(source)).frames)
    protein = find_protein(model, Header(), source_name(source))
    indices, size = protein.rows[:, CA], len(model.atoms)
    if object_kind(source) == "MDAnalysis":
        group: Any = source
        indices, size = group.atoms.indices[indices], len(group.universe.atoms)
    return Topology(join(protein.chains), indices, size, model.box, tuple(protein.notes))


def read_models(source: Readable) -> Iterator[tuple[Chain, np.ndarray]]:
    """Each model of an ensemble as one body, as the file places it, and its box vectors."""
    if isinstance(source, Structure):
        yield join(source.chains), NO_BOX
        return
    where, known = source_name(source), Atoms.none()
    for model in join_parts(stream_models(source), where).frames:
        atoms = model.atoms
        # The rules run again only if the atoms change, so that all frames get the same chains.
        if not len(known) or not _same_atoms(atoms, known):
            protein, known = find_protein(model, Header(), where), atoms
            body, rows = join(protein.chains), protein.rows
        frame = replace(body, atoms=coordinates(atoms, rows), bcolumn=atoms.bcolumn[rows[:, CA]])
        check_coordinates(frame, rows, where)
        yield frame, model.box


def _same_atoms(one: Atoms, other: Atoms) -> bool:
    return np.array_equal(one.name, other.name) and np.array_equal(one.resname, other.resname)
