"""A file's other atoms and its own chain ids, until the reader supplies them."""

from dataclasses import dataclass, fields

import numpy as np

from flexlib.structures.chain import Structure
from flexlib.structures.residues import parent


@dataclass(frozen=True)
class Atoms:
    """Heavy atoms that are neither protein nor water."""

    name: np.ndarray
    element: np.ndarray
    resname: np.ndarray
    label: np.ndarray
    residue: np.ndarray
    bcolumn: np.ndarray
    hetero: np.ndarray
    xyz: np.ndarray

    def __len__(self) -> int:
        return len(self.name)

    def __getitem__(self, rows: np.ndarray) -> "Atoms":
        return Atoms(*(getattr(self, field.name)[rows] for field in fields(self)))

    def residues(self) -> list[np.ndarray]:
        """The rows of each residue."""
        return np.split(np.arange(len(self)), np.flatnonzero(np.diff(self.residue)) + 1)


def other_atoms(structure: Structure) -> Atoms:
    """Gather them from gemmi's view of the file."""
    rows, xyz, count = [], [], 0
    keys = {(str(c.label[0]), n) for c in structure.chains for n in c.resnum.tolist()}
    for chain in structure.parsed[0] if structure.parsed else []:
        for residue in chain:
            count += 1
            in_chain = parent(residue.name) != "" and (chain.name, residue.seqid.num) in keys
            if residue.is_water() or in_chain:
                continue
            for atom in residue.first_conformer():
                if not atom.is_hydrogen():
                    element, hetero = atom.element.name.upper(), residue.het_flag == "H"
                    rows.append(
                        (atom.name, element, residue.name, chain.name, count, atom.b_iso, hetero)
                    )
                    xyz.append(atom.pos.tolist())
    columns = [np.array([row[index] for row in rows]) for index in range(7)]
    return Atoms(*columns, np.array(xyz))  # type: ignore[call-arg]


def file_labels(structure: Structure) -> list[str]:
    """Each chain's id in the records."""
    return [str(chain.label[0]) for chain in structure.chains]
