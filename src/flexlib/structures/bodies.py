"""Choosing what to analyse in a structure, and checking that its geometry is possible."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import cKDTree

from flexlib.io.errors import FlexlibError
from flexlib.structures.chain import MAX_RESIDUES, MIN_RESIDUES, Chain, Structure, join, short_list
from flexlib.structures.geometry import close_pairs, norm

_CLOSEST = 2.6  # Å between C-alpha atoms; a cis peptide bond has 2.9
_CONTACT = 10.0
_SMALLEST_PIECE = 25


def select_chains(
    structure: Structure, chain: str | None = None, together: bool = False
) -> tuple[list[Chain], list[str]]:
    """The chosen chains, each alone or joined into one, and notes on what may matter."""
    source, chains, notes = structure.source, structure.select(chain), list(structure.notes)
    if (total := sum(map(len, chains))) > MAX_RESIDUES and (together or len(chains) == 1):
        raise FlexlibError(f"{source}: {total:,} residues is past the limit of {MAX_RESIDUES:,}")
    if structure.models > 1:
        notes.append(f"used the first of {structure.models} models")
    if together:
        chains = [join(chains)]
    if all(len(c) < MIN_RESIDUES for c in chains):
        longest = max(map(len, chains))
        raise FlexlibError(f"{source}: too few residues: {longest}, and {MIN_RESIDUES} are needed")
    if short := [c.spans(np.ones(len(c), bool)) for c in chains if len(c) < MIN_RESIDUES]:
        notes.append(f"left out chains of under {MIN_RESIDUES} residues: {short_list(short)}")
    chains = [c for c in chains if len(c) >= MIN_RESIDUES]
    for body in chains:
        if len(body) > MAX_RESIDUES:
            raise FlexlibError(f"{source}: a chain is past the limit of {MAX_RESIDUES:,} residues")
        notes += check_geometry(body, source)
    if gaps := [f"{c.name(i)} and {c.name(i + 1)}" for c in chains for i in c.gaps]:
        notes.append(
            f"gaps in the chain between {short_list(gaps)}; motion beside a gap is less sure"
        )
    return chains, notes


def check_unit(ca: np.ndarray, source: object) -> None:
    """Refuse coordinates whose typical C-alpha step is not near 3.8 Å."""
    step = float(np.median(norm(np.diff(ca, axis=0))))
    if not _CLOSEST < step < 5:
        cause = "the coordinates look like nm, not Å" if 0.3 < step < 0.5 else "impossible geometry"
        raise FlexlibError(f"{source}: {cause}: C-alpha atoms are {step:.2f} Å apart, not 3.8")


def check_geometry(body: Chain, source: str) -> list[str]:
    """Refuse overlapping residues, or only note them if they are a stray few."""
    check_unit(body.ca, source)
    crowd = cKDTree(body.ca).query(body.ca, 2)[0][:, 1] < _CLOSEST
    if not crowd.any():
        return []
    problem = f"C-alpha atoms under {_CLOSEST} Å apart at {body.spans(crowd)}"
    if crowd.sum() > max(6, len(body) // 50) or _culprits(body.ca[crowd]) > max(
        2, len(body) // 100
    ):
        raise FlexlibError(f"{source}: impossible geometry: {problem}")
    return [f"{problem}; values there are unreliable"]


def _culprits(ca: np.ndarray) -> int:
    """How many clashes share no residue: at least so many residues are misplaced."""
    blamed: set[int] = set()
    for pair in zip(*close_pairs(ca, _CLOSEST)[:2], strict=True):
        if blamed.isdisjoint(pair):
            blamed.update(pair)
    return len(blamed) // 2


def connected_parts(body: Chain) -> list[np.ndarray]:
    """Masks of the parts of a body that do not touch. Scraps go with the nearest part."""
    everything = [np.ones(len(body), bool)]
    if body.linked.all():
        return everything
    i, j, _ = close_pairs(body.ca, _CONTACT)
    graph = sparse.csr_array((np.ones(len(i), bool), (i, j)), shape=(len(body),) * 2)
    piece = csgraph.connected_components(graph, directed=False)[1]
    sizes = np.bincount(piece)
    solid = sizes[piece] >= min(_SMALLEST_PIECE, sizes.max())
    distance, nearest = cKDTree(body.ca[solid]).query(body.ca)
    for scrap in np.unique(piece[~solid]):
        rows = np.flatnonzero(piece == scrap)
        if len(rows) < MIN_RESIDUES or distance[rows].min() < 2 * _CONTACT:
            piece[rows] = piece[solid][nearest[rows[distance[rows].argmin()]]]
    return [piece == index for index in dict.fromkeys(piece.tolist())]
