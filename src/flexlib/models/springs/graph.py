"""What the spring network sees of a structure: residues, and their nearest neighbours.

Every input is invariant to rotation and translation. Contacts fade out smoothly instead of ending
at a cutoff, so rounded coordinates cannot make a prediction jump.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from flexlib.elastic.solver import Network, breadth_first_levels
from flexlib.structures.chain import Chain
from flexlib.structures.geometry import close_pairs, dot, norm, shift_along_chain, torsion, unit
from flexlib.structures.residues import CA, CB, LETTERS, OXT, OXYGEN, C, N

NEIGHBOURS = 20
_REACH = 18  # Å
_SHELLS = np.array([6.0, 8, 10, 13, 16])
_HYDROPHOBIC = np.isin(list(LETTERS), list("ACFILMVWY"))


class Graph(NamedTuple):
    """Inputs of the forward pass, for n residues with k neighbours each."""

    nodes: np.ndarray  # (n, features)
    edges: np.ndarray  # (n, k, features)
    neighbours: np.ndarray  # (n, k) rows
    fade: np.ndarray  # (n, k), reaches zero where a residue stops being a neighbour
    bonded: np.ndarray  # (n, 2) rows before and after; a residue's own where there is none
    share: np.ndarray  # (n,) weight in averages over the protein
    springs: np.ndarray  # (n, k, 2) stiffness before learning: along the edge, in all directions


class SpringTopology(NamedTuple):
    """Where the springs are. Two residues that list each other share one."""

    xyz: np.ndarray
    pairs: np.ndarray  # (p, 2)
    pair_of_edge: np.ndarray  # (n * k,)
    level: np.ndarray

    def gather(self, per_edge: np.ndarray) -> np.ndarray:
        """Sum a value over the edges of each pair."""
        return np.bincount(self.pair_of_edge, per_edge.ravel(), len(self.pairs) + 1)[:-1]

    def shapes(self) -> np.ndarray:
        """Unit stiffness blocks along each pair and in all directions, shape (p, 2, 3, 3)."""
        axis = unit(self.xyz[self.pairs[:, 0]] - self.xyz[self.pairs[:, 1]])
        return np.stack(np.broadcast_arrays(axis[:, :, None] * axis[:, None], np.eye(3)), axis=1)

    def springs(self, stiffness: np.ndarray) -> np.ndarray:
        """Each pair's block, for stiffnesses (n, k, 2): along the edge, and in all directions."""
        summed = np.stack([self.gather(stiffness[..., kind]) for kind in range(2)], axis=1)
        return np.einsum("pk,pkab->pab", summed, self.shapes()).astype(stiffness.dtype)

    def network(self, stiffness: np.ndarray) -> Network:
        """The factored network with these stiffnesses."""
        return Network(self.xyz, self.pairs, self.springs(stiffness), self.level)

    def gradient(self, network: Network, weights: np.ndarray) -> np.ndarray:
        """Derivative of ``weights @ network.variance()`` with respect to the stiffnesses."""
        per_pair = np.einsum("pab,pkab->pk", network.gradient(weights), self.shapes())
        per_edge = np.vstack([per_pair, [0, 0]])[self.pair_of_edge]
        return per_edge.reshape(len(self.xyz), -1, 2).astype(network.dtype)


def build_graph(chain: Chain) -> tuple[Graph, SpringTopology]:
    """Describe one connected body."""
    n, ca = len(chain), chain.ca - chain.ca.mean(axis=0)
    rows = np.arange(n)
    distance, neighbours = cKDTree(ca).query(ca, NEIGHBOURS + 2)
    distance, horizon = distance[:, 1:-1], np.minimum(distance[:, -1:], 1e7)
    fade = ((horizon - distance) / 1.5).clip(0, 1)
    neighbours = np.where(np.isinf(distance), rows[:, None], neighbours[:, 1:-1])
    distance = distance.clip(2.5, 25)
    frame = _frame(ca, neighbours)

    axes = _local_axes(ca, chain.linked)
    # Steps along the sequence: a gap counts for several, another chain for many.
    position = np.r_[0, np.cumsum(1 + 5 * ~chain.linked + 999 * (np.diff(chain.part) != 0))]
    atomic = _atomic_contacts(chain, neighbours)
    edges = np.concatenate([_pair_geometry(ca, axes, neighbours, distance, position), atomic], 2)

    law = 0.5 * fade * (8 / distance) ** 4
    springs = frame.gather(0.2 * law)[:, None, None].astype(np.float32)
    gaussian = np.log(Network(ca, frame.pairs, springs, frame.level).variance())
    nodes = np.column_stack([
        np.eye(len(LETTERS))[chain.kind][:, :-1],
        _packing(chain, ca, axes[:, 0], position),
        _local_shape(chain),
        _whole_body(ca),
        gaussian + 1,
        2 * (gaussian - gaussian.mean()),
        np.einsum("nk,nkf->nf", fade, atomic) / 3,
    ])  # fmt: skip
    bonded = np.stack([rows - np.r_[False, chain.linked], rows + np.r_[chain.linked, False]], 1)
    parts = nodes, edges, neighbours, fade, bonded, np.full(n, 1 / n), law[..., None] * [1, 0.037]
    single = (a.astype(np.float32 if a.dtype.kind == "f" else np.int32, copy=False) for a in parts)
    return Graph(*single), frame


def _frame(ca: np.ndarray, neighbours: np.ndarray) -> SpringTopology:
    n, rows = len(ca), np.arange(len(ca))[:, None]
    key = np.minimum(rows, neighbours) * n + np.maximum(rows, neighbours)
    key[neighbours == rows] = n * n  # the unused edges of a tiny body share one spare slot
    keys, pair_of_edge = np.unique(key.ravel(), return_inverse=True)
    pairs = np.stack(np.divmod(keys[keys < n * n], n), axis=1)
    return SpringTopology(ca, pairs, pair_of_edge, breadth_first_levels(n, pairs))


def _local_axes(ca: np.ndarray, linked: np.ndarray) -> np.ndarray:
    """Towards the side chain, along the chain and across it, shape (n, 3, 3); zero at ends."""
    back, ahead = (unit(shift_along_chain(ca, linked, step) - ca) for step in (-1, 1))
    outward, forward = -unit(back + ahead), unit(ahead - back)
    across = np.cross(outward, forward)
    return np.nan_to_num(np.stack([0.8 * outward - 0.6 * across, forward, across], axis=1))


def _bumps(values: np.ndarray, centres: list[float], width: float) -> np.ndarray:
    offsets = (values.astype(np.float32)[..., None] - np.array(centres, np.float32)) / width
    return np.maximum(1 - offsets * offsets / 4, 0) ** 4


def _pair_geometry(
    ca: np.ndarray,
    axes: np.ndarray,
    neighbours: np.ndarray,
    distance: np.ndarray,
    position: np.ndarray,
) -> np.ndarray:
    direction, theirs = unit(ca[neighbours] - ca[:, None]), axes[neighbours]
    side = ca + 2 * axes[:, 0]
    apart = position[neighbours] - position[:, None]
    offsets = np.eye(11, dtype=np.float32)[apart.clip(-5, 5) + 5][..., [1, 2, 3, 4, 6, 7, 8, 9]]
    parts = [
        _bumps(distance, [3.8, 5, 6.2, 7.5, 9, 10.5, 12.5], 1.3),
        _bumps(norm(side[neighbours] - side[:, None]), [3.5, 5.5, 7.5, 9.5], 1.8),
        np.stack([np.log(distance / 8) * 2, np.log(np.abs(apart).clip(1, 60)) / 2 - 1], axis=2),
        direction @ axes.transpose(0, 2, 1),
        dot(theirs, direction[:, :, None]),
        dot(theirs, axes[:, None]),
        offsets,
    ]
    return np.concatenate(parts, axis=2, dtype=np.float32)


def _atomic_contacts(chain: Chain, neighbours: np.ndarray) -> np.ndarray:
    """Packing, hydrogen bonds and disulfides on each edge; zero where the atoms are absent."""
    n, k = neighbours.shape
    used = chain.present & ~np.isin(np.arange(OXT + 1), [CA, OXT])
    used &= used[:, OXYGEN, None]  # a bare trace of N, CA and C tells nothing of contacts
    row, slot = np.nonzero(used)
    element = chain.elements[used]
    a, b, distance = close_pairs(chain.atoms[used], 5.0)
    side = slot >= CB
    keep = row[b] - row[a] > np.where(side[a] | side[b], 0, 1)
    a, b = np.r_[a[keep], b[keep]], np.r_[b[keep], a[keep]]
    distance = np.tile(distance[keep], 2)

    keys = (np.arange(n)[:, None] * n + neighbours).ravel()
    order = np.argsort(keys)
    wanted = row[a] * n + row[b]
    edge = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    listed = keys[edge] == wanted

    touch = ((5 - distance) / 1.2).clip(0, 1) * listed
    bond = ((3.9 - distance) / 0.8).clip(0, 1) * listed
    donor, acceptor, sulfur = (element == symbol for symbol in "NOS")
    polar, sides = donor | acceptor, 2 * side[a] + side[b]
    backbone_bond = (donor[a] & acceptor[b]) | (acceptor[a] & donor[b])
    hydrogen = bond * np.where(sides == 0, backbone_bond, polar[a] & polar[b])
    channels = [
        (sides, touch / 3),
        (np.where(sides == 0, 4 + donor[a], 5 + sides), hydrogen),
        (9, (3.2 - distance).clip(0, 0.5) * 4 * (sulfur[a] & sulfur[b] & listed)),
    ]
    total = sum(np.bincount(edge * 10 + c, weight, n * k * 10) for c, weight in channels)
    return np.log1p(np.reshape(total, (n, k, 10)).astype(np.float32)) * 1.5


def _packing(chain: Chain, ca: np.ndarray, side: np.ndarray, position: np.ndarray) -> np.ndarray:
    """How crowded each residue is, on which side, and what ties it to the ends of its chain."""
    n = len(ca)
    i, j, distance = close_pairs(ca, _REACH)
    i, j, distance = np.r_[i, j], np.r_[j, i], np.tile(distance, 2)

    # A histogram at 1 Å, interpolated, gives every smooth count with one product.
    floor, rest = np.divmod(distance, 1)
    bins = i * (_REACH + 2) + floor.astype(int)
    inside = ((_SHELLS - np.arange(_REACH + 2)[:, None]) / 4 + 0.5).clip(0, 1)

    def within(weight: np.ndarray | float) -> np.ndarray:
        counts = np.bincount(bins, weight * (1 - rest), n * (_REACH + 2))
        counts += np.bincount(bins + 1, weight * rest, n * (_REACH + 2))
        return counts.reshape(n, -1) @ inside

    distant = np.abs(position[i] - position[j]) > 4
    usual = (_SHELLS / 4) ** 2.7
    crowd, tertiary = within(1.0), within(distant)
    pull = ((15 - distance) / 6).clip(0, 1) / (distance + 1e-6)
    lean = np.stack([np.bincount(i, pull * (x[j] - x[i]), n) for x in ca.T.copy()], axis=1)
    columns = [crowd / usual - 1.3, tertiary / usual - 0.7, norm(lean) / 8, dot(lean, side) / 8]
    columns.append((within(_HYDROPHOBIC[chain.kind][j]) / usual * 2 - 1)[:, 1:4])

    part = np.r_[0, np.cumsum(np.diff(chain.part) != 0)]
    start, stop = np.searchsorted(part, part), np.searchsorted(part, part, side="right")
    ties = np.r_[0, np.cumsum(tertiary[:, 0] + 0.2 * tertiary[:, 1])]
    steps = position - position[start], position[stop - 1] - position
    for from_end, tied in zip(steps, (ties[1:] - ties[start], ties[stop] - ties[:-1]), strict=True):
        columns.append(2 * np.exp(-from_end[:, None] / np.array([1, 4, 15])))
        columns.append(2 * np.exp(-tied[:, None] / np.array([1, 5, 25])))
    return np.column_stack(columns)


def _local_shape(chain: Chain) -> np.ndarray:
    """The bend and twist of the backbone, gaps, and which atoms the file has."""
    ca, linked, atoms = chain.ca, chain.linked, chain.atoms
    near = {step: shift_along_chain(ca, linked, step) for step in (-4, -3, -2, -1, 1, 2, 3, 4)}
    spans = [norm(near[step] - ca) / abs(step) - 2.5 for step in (-4, -3, -2, 2, 3, 4)]
    gap = np.zeros((len(ca), 2))
    gap[chain.gaps, 0] = gap[chain.gaps + 1, 1] = 2
    columns = [
        *spans,
        norm(near[1] - near[-1]) - 6,
        torsion(near[-2], near[-1], ca, near[1]),
        torsion(near[-1], ca, near[1], near[2]),
        torsion(shift_along_chain(atoms[:, C], linked, -1), atoms[:, N], ca, atoms[:, C]),
        torsion(atoms[:, N], ca, atoms[:, C], shift_along_chain(atoms[:, N], linked, 1)),
        gap,
        chain.present[:, OXYGEN],
        chain.complete,
    ]
    return np.nan_to_num(np.column_stack(columns))


def _whole_body(ca: np.ndarray) -> np.ndarray:
    """Size, compactness and distance from the centre, held within the range seen in training."""
    radius, n = norm(ca), len(ca)
    gyration = np.sqrt(np.mean(radius**2)) + 1e-6
    size = np.log(np.clip(n, 30, 1000) / 170)
    looseness = np.clip(4 * np.log(gyration / (2.2 * n**0.38)), -1, 4)
    return np.column_stack(
        [2 * (radius / gyration).clip(max=3) - 2, np.tile([size, looseness], (n, 1))]
    )
