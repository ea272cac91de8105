"""Springs that tie ligands and nucleic acids to the protein, and to one another.

The training runs have no partners, so these springs follow a fixed law and are not learned. Its
constants were chosen on the B-factors of the training crystals, where the optimum is broad.
"""

import numpy as np

from flexlib.structures.geometry import close_pairs, unit
from flexlib.structures.molecule import Molecule

REACH = 11.0  # Å; no spring is longer
STIFFNESS = 0.5  # kT/Å² along a spring of the reference length
REFERENCE_LENGTH = 8.0  # Å
FALLOFF = 4  # stiffness falls with this power of the length
ACROSS = 0.02  # stiffness across a spring, as a share of that along it
SHORTEST = 3.0  # Å; closer nodes are tied as if they were this far apart


def partner_springs(molecule: Molecule) -> tuple[np.ndarray, np.ndarray]:
    """Join each bead to the ordered residues and the other beads within `REACH`.

    Returns
    -------
    pairs
        Nodes, shape (p, 2). With n residues, residue i is node i and bead k is node n + k.
    blocks
        Each pair's stiffness in kT/Å², shape (p, 3, 3).
    """
    residues = len(molecule.chain)
    if len(molecule.beads) == 0:
        return np.zeros((0, 2), int), np.zeros((0, 3, 3), np.float32)
    xyz = np.vstack([molecule.chain.ca, molecule.beads])
    nodes = np.r_[np.flatnonzero(molecule.ordered), np.arange(residues, len(xyz))]
    first, second, length = close_pairs(xyz[nodes], REACH)
    has_bead = nodes[second] >= residues  # the second of a pair is the later node
    pairs = np.stack([nodes[first[has_bead]], nodes[second[has_bead]]], axis=1)

    stiffness = STIFFNESS * (REFERENCE_LENGTH / length[has_bead].clip(SHORTEST)) ** FALLOFF
    axis = unit(xyz[pairs[:, 0]] - xyz[pairs[:, 1]])
    shape = axis[:, :, None] * axis[:, None] + ACROSS * np.eye(3)
    return pairs, (stiffness[:, None, None] * shape).astype(np.float32)
