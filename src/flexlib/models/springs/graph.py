"""What the network sees of a molecule: named inputs on its residues and on their edges."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flexlib.models.springs.inputs import EDGE_INPUTS, RESIDUE_INPUTS, Surroundings
from flexlib.models.springs.topology import SpringTopology, base_stiffness
from flexlib.structures.molecule import Molecule


class Graph(NamedTuple):
    """Inputs of the forward pass, for n residues with k neighbours each."""

    nodes: np.ndarray  # (n, inputs)
    edges: np.ndarray  # (n, k, inputs)
    neighbours: np.ndarray  # (n, k) rows
    fade: np.ndarray  # (n, k) weight of each edge
    bonded: np.ndarray  # (n, 2) rows before and after; a residue's own where there is none
    share: np.ndarray  # (n,) weight in averages over the molecule
    base_stiffness: np.ndarray  # (n, k, 2) along each edge, and in all directions


def build_graph(
    molecule: Molecule, residue_inputs: Sequence[str], edge_inputs: Sequence[str]
) -> tuple[Graph, SpringTopology]:
    """Compute the named inputs, in their order, and say where the springs are."""
    around = Surroundings(molecule)
    nodes = [RESIDUE_INPUTS[name](around) for name in residue_inputs]
    edges = [EDGE_INPUTS[name](around) for name in edge_inputs]
    rows, linked = np.arange(around.n), molecule.chain.linked
    bonded = [rows - np.r_[False, linked], rows + np.r_[linked, False]]
    graph = Graph(
        nodes=np.concatenate(nodes, axis=1, dtype=np.float32),
        edges=np.concatenate(edges, axis=2, dtype=np.float32),
        neighbours=around.neighbours.astype(np.int32),
        fade=around.fade.astype(np.float32),
        bonded=np.column_stack(bonded).astype(np.int32),
        share=np.full(around.n, 1 / around.n, np.float32),
        base_stiffness=base_stiffness(around).astype(np.float32),
    )
    return graph, around.topology
