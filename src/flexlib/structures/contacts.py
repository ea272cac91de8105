"""Which parts of a body touch each other."""

import numpy as np

from flexlib.structures.chain import MIN_RESIDUES, Chain
from flexlib.structures.geometry import close_pairs, kd_tree

_CONTACT = 10.0  # Å between C-alpha atoms
_FAR = 2 * _CONTACT
_SMALLEST_PART = 25  # residues; a smaller piece is more likely a loop whose ends are missing


def connected_parts(body: Chain) -> list[np.ndarray]:
    """Masks of the parts of a body that do not touch. Small pieces go with the nearest part."""
    if body.linked.all():
        return [np.ones(len(body), bool)]
    from scipy import sparse
    from scipy.sparse import csgraph

    i, j, _ = close_pairs(body.ca, _CONTACT)
    graph = sparse.csr_array((np.ones(len(i), bool), (i, j)), shape=(len(body), len(body)))
    piece = csgraph.connected_components(graph, directed=False)[1]
    sizes = np.bincount(piece)
    large = sizes[piece] >= min(_SMALLEST_PART, sizes.max())

    distance, nearest = kd_tree(body.ca[large]).query(body.ca)
    nearest_part = piece[large][nearest]
    members = np.split(np.argsort(piece, kind="stable"), np.cumsum(sizes)[:-1])
    for rows in members:
        closest = rows[distance[rows].argmin()]
        if len(rows) < MIN_RESIDUES or distance[closest] < _FAR:
            piece[rows] = nearest_part[closest]
    return [piece == index for index in dict.fromkeys(piece.tolist())]
