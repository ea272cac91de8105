"""Protein chains and nucleic strands as rigid things that are placed, touch and overlap."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flexlib.structures.assembly_records import IDENTITY
from flexlib.structures.chain import Chain
from flexlib.structures.geometry import close_pairs

CONTACT = 8.0  # Å between C-alpha atoms, or from one to a phosphorus or a ligand's bead
CLASH = 3.0  # Å between C-alpha atoms of different chains
FEWEST_CLASHES = 3  # that a real entry never has
SMALLEST_FOLD = 25  # residues

_STRAND_CONTACT = 13.0  # Å between phosphorus atoms; the minor groove is about 12 wide
_OVERLAP = 0.1  # clashes a residue of the shorter chain; predicted complexes may have a few
_MOST_IN_A_CELL = 100  # atoms in a cube of side CONTACT, where a protein has about 5


@dataclass(frozen=True, eq=False)
class Subunit:
    """A protein chain, or a strand of DNA or RNA.

    Attributes
    ----------
    label
        Its chain id in the file's records.
    points
        What it touches others with: its ordered C-alpha atoms, or its phosphorus atoms.
    sequence
        A letter for each of `points`; nucleotides are in lower case.
    chain, disordered
        A protein's residues, and those in long stretches of low pLDDT. None for a strand.
    failed
        Whether it is a prediction with no confident part, which is taken as it stands.
    """

    label: str
    points: np.ndarray
    sequence: str
    chain: Chain | None = None
    disordered: np.ndarray | None = None
    failed: bool = False

    @property
    def is_protein(self) -> bool:
        """Whether it is a protein chain, not a strand."""
        return self.chain is not None

    @property
    def is_peptide(self) -> bool:
        """Whether it is a protein chain too short to fold by itself."""
        return self.is_protein and len(self.points) < SMALLEST_FOLD

    @property
    def is_fold(self) -> bool:
        """Whether it is a protein chain long enough to fold by itself."""
        return self.is_protein and not self.is_peptide

    @property
    def protein(self) -> Chain:
        """The residues of what is known to be a protein chain."""
        assert self.chain is not None
        return self.chain

    @property
    def part(self) -> int:
        """A protein's place among the file's chains."""
        return int(self.protein.part[0])

    @property
    def name(self) -> str:
        """What notes call it."""
        label = self.label if self.chain is None else str(self.chain.label[0])
        return label or "(blank)"


class Placement(NamedTuple):
    """A subunit at one position. A copy is only context, and gets no rows."""

    subunit: Subunit
    operator: np.ndarray = IDENTITY
    is_copy: bool = False

    @property
    def points(self) -> np.ndarray:
        """The subunit's points, at this position."""
        return transform(self.operator, self.subunit.points)


class Group(NamedTuple):
    """The subunits of one molecule.

    `assembly` names the record that put them together, if one did. `trimmed` says that they are
    only the neighbourhood of a larger molecule.
    """

    placements: list[Placement]
    assembly: str | None = None
    trimmed: bool = False

    @property
    def proteins(self) -> list[Subunit]:
        """The protein chains that are no copies."""
        own = [placement.subunit for placement in self.placements if not placement.is_copy]
        return [subunit for subunit in own if subunit.is_protein]

    @property
    def residues(self) -> int:
        """How many amino acids with coordinates it has, copies included."""
        return sum(len(p.subunit.protein) for p in self.placements if p.subunit.is_protein)


def transform(operator: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply a homogeneous 4 by 4 matrix to points of shape (..., 3)."""
    if operator is IDENTITY:
        return points
    return points @ operator[:3, :3].T + operator[:3, 3]


def pool(clouds: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Several sets of points as one, and the index of the set that each came from."""
    owner = np.repeat(np.arange(len(clouds)), [len(cloud) for cloud in clouds])
    return np.concatenate([np.zeros((0, 3)), *clouds]), owner


def count_pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct pairs of indices, sorted, shape (k, 2), and how often each comes."""
    base = int(second.max(initial=0)) + 1
    codes, counts = np.unique(first * base + second, return_counts=True)
    return np.stack(np.divmod(codes, base), axis=1), counts


def touching(clouds: Sequence[np.ndarray], cutoff: float) -> tuple[np.ndarray, np.ndarray]:
    """Pairs a < b of sets with points within `cutoff`, shape (k, 2), and how many such points."""
    points, owner = pool(clouds)
    i, j, _ = close_pairs(points, cutoff)
    apart = owner[i] != owner[j]
    return count_pairs(owner[i[apart]], owner[j[apart]])


def is_piled_up(clouds: Sequence[np.ndarray]) -> bool:
    """Whether so many points share a spot that listing their contacts would take quadratic time."""
    cells = np.floor(pool(clouds)[0] / CONTACT).astype(np.int64)
    hashes = cells @ np.array([1 << 42, 1 << 21, 1])
    return bool(np.unique(hashes, return_counts=True)[1].max(initial=0) > _MOST_IN_A_CELL)


def contacts(placements: Sequence[Placement]) -> np.ndarray:
    """Pairs of placements that touch, shape (k, 2)."""
    clouds = [placement.points for placement in placements]
    if is_piled_up(clouds):
        return np.zeros((0, 2), int)
    strands = np.flatnonzero([not placement.subunit.is_protein for placement in placements])
    paired = touching([clouds[index] for index in strands], _STRAND_CONTACT)[0]
    return np.concatenate([touching(clouds, CONTACT)[0], strands[paired]])


def components(count: int, pairs: np.ndarray) -> np.ndarray:
    """A label for each of `count` things, shared by those that `pairs` connects."""
    from scipy import sparse
    from scipy.sparse import csgraph

    graph = sparse.coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    return csgraph.connected_components(graph, directed=False)[1]


def split_by_contact(placements: list[Placement]) -> tuple[list[list[Placement]], list[Placement]]:
    """The sets of placements that hold together, and the placements that overlap an earlier one.

    Chains that fill the same space, as superposed structures do, are never put in one set. A copy
    that does is in none.
    """
    if len(placements) == 1:
        return [placements], []
    layer = _layers(placements)
    pairs = contacts(placements)
    label = components(len(placements), pairs[layer[pairs[:, 0]] == layer[pairs[:, 1]]])
    sets = defaultdict(list)
    for index, placement in enumerate(placements):
        if not (placement.is_copy and layer[index]):
            sets[label[index]].append(placement)
    return list(sets.values()), [placements[index] for index in np.flatnonzero(layer)]


def _layers(placements: list[Placement]) -> np.ndarray:
    """Give each placement the lowest number that no earlier one that it overlaps has."""
    clouds = [placement.points for placement in placements]
    if is_piled_up(clouds):
        return np.arange(len(placements))
    overlapped = defaultdict(list)
    for (a, b), clashes in zip(*touching(clouds, CLASH), strict=True):
        shorter = min(len(clouds[a]), len(clouds[b]))
        tolerated = 0 if placements[b].is_copy else _OVERLAP * shorter
        if clashes >= min(shorter, max(FEWEST_CLASHES, tolerated)):
            overlapped[b].append(a)
    layer = np.zeros(len(placements), int)
    for later in sorted(overlapped):
        taken = set(layer[overlapped[later]].tolist())
        layer[later] = min(set(range(len(taken) + 1)) - taken)
    return layer
