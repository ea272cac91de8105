"""Eight-class secondary structure, by MDTraj's DSSP."""

import numpy as np

from flexlib.structures.chain import Chain
from flexlib.structures.residues import CB

CLASSES = "HGIEBTSC"
_BACKBONE = ("N", "CA", "C", "O")  # the slots before CB
_FEWEST_RESIDUES = 3  # in the shortest turn
_ANGSTROMS_PER_NM = 10


def secondary_structure(chain: Chain) -> np.ndarray:
    """DSSP's letter per residue, "C" for none of its seven; "" where the backbone is incomplete."""
    import mdtraj

    classes = np.full(len(chain), "")
    if chain.backbone.sum() < _FEWEST_RESIDUES:
        return classes
    complete = chain[chain.backbone]

    # Each unbroken stretch is a chain of its own. Of the side chain, DSSP asks only whether it is
    # proline's, which leaves the nitrogen no hydrogen to give.
    topology = mdtraj.Topology()
    for letter, continues in zip(complete.sequence, [False, *complete.linked], strict=True):
        if not continues:
            stretch = topology.add_chain()
        residue = topology.add_residue("PRO" if letter == "P" else "ALA", stretch)
        for name in _BACKBONE:
            topology.add_atom(name, mdtraj.element.get_by_symbol(name[0]), residue)
    frame = complete.atoms[:, :CB].reshape(1, -1, 3) / _ANGSTROMS_PER_NM
    letters = mdtraj.compute_dssp(mdtraj.Trajectory(frame, topology), simplified=False)[0]
    classes[chain.backbone] = np.where(np.isin(letters, list(CLASSES)), letters, "C")
    return classes
