"""A chain with rows for its missing residues."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flexlib.structures.chain import Chain
from flexlib.structures.coils import build_missing
from flexlib.structures.records import Residue
from flexlib.structures.residues import LETTERS, parent


class Stretch(NamedTuple):
    """Missing residues that belong before one row of a chain, and which of them to build."""

    row: int
    residues: list[Residue]
    built: np.ndarray


class FullChain(NamedTuple):
    """A chain with its missing residues, and masks of those that are missing and not built."""

    chain: Chain
    missing: np.ndarray
    unbuilt: np.ndarray


def within_selection(stretches: list[Stretch], selected: np.ndarray) -> list[Stretch]:
    """The stretches that lie between two selected residues, with rows among the selected."""
    rows = np.cumsum(selected)
    inner = [stretch for stretch in stretches if 0 < stretch.row < len(selected)]
    kept = [stretch for stretch in inner if selected[stretch.row - 1] and selected[stretch.row]]
    return [stretch._replace(row=int(rows[stretch.row - 1])) for stretch in kept]


def insert_missing(chain: Chain, stretches: list[Stretch]) -> FullChain:
    """Add rows for missing residues, with a rough C-alpha position for those that are built."""
    if not stretches:
        nowhere = np.zeros(len(chain), bool)
        return FullChain(chain, nowhere, nowhere)
    before = np.concatenate([np.full(len(s.residues), s.row) for s in stretches])
    added = [residue for stretch in stretches for residue in stretch.residues]
    missing = np.insert(np.zeros(len(chain), bool), before, True)
    built = np.concatenate([stretch.built for stretch in stretches])
    unbuilt = np.insert(np.zeros(len(chain), bool), before, ~built)

    def merged(present: np.ndarray, new: object) -> np.ndarray:
        shape = len(missing), *present.shape[1:]
        values = np.empty(shape, np.result_type(present, np.array(new)))
        values[~missing], values[missing] = present, new
        return values

    names = [residue.resname for residue in added]
    full = replace(
        chain[np.insert(np.arange(len(chain)), before, 0)],
        resnum=merged(chain.resnum, [residue.resnum for residue in added]),
        icode=merged(chain.icode, [residue.icode for residue in added]),
        resname=merged(chain.resname, names),
        kind=merged(chain.kind, [LETTERS.index(parent(name) or "X") for name in names]),
        atoms=merged(chain.atoms, np.nan),
        bcolumn=merged(chain.bcolumn, np.nan),
    )
    atoms = full.atoms.copy()
    atoms[~unbuilt] = build_missing(full[~unbuilt]).atoms
    return FullChain(replace(full, atoms=atoms), missing, unbuilt)
