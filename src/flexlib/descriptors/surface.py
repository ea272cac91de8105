"""Accessible area and residue depth, from dots on the surface that a water molecule can reach.

Depth needs the dots themselves, which no area library returns; given them, area is a count.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import cKDTree

from flexlib.structures.chain import Chain
from flexlib.structures.geometry import close_pairs, dot
from flexlib.structures.residues import LETTERS, C

_DOTS = 128  # on each atom; a multiple of 64, since they are kept as bits
_CAPS_AT_ONCE = 1024  # few enough to stay in the processor's cache

# Radii in Å. DSSP's go by a residue's slots: N, CA, C, O, ten of the side chain, and OXT.
_DSSP_RADII = np.array([1.65, 1.87, 1.76, 1.4, *[1.8] * 10, 1.4])
_DSSP_PROBE = 1.4
# For depth, radii with the hydrogens included, near to those of MSMS.
_UNITED_RADII = {"O": 1.45, "N": 1.72, "S": 1.82}
_CARBONYL_RADIUS, _CARBON_RADIUS = 1.74, 1.96
_MSMS_PROBE = 1.5
_SAME_PATCH = 1.7  # Å; probes this close lie on one connected piece of surface
_LEAST_OUTER_VOLUME = 100  # Å³; a patch that encloses less is a cavity or a few stray dots

# Area in an extended Gly-X-Gly tripeptide, Å² (Miller, Janin, Lesk and Chothia, 1987).
_TRIPEPTIDE = {
    "A": 113, "R": 241, "N": 158, "D": 151, "C": 140, "Q": 189, "E": 183, "G": 85, "H": 194,
    "I": 182, "L": 180, "K": 211, "M": 204, "F": 218, "P": 143, "S": 122, "T": 146, "W": 259,
    "Y": 229, "V": 160,
}  # fmt: skip
FULL_AREA = np.array([_TRIPEPTIDE.get(letter, np.nan) for letter in LETTERS])


def _unit_sphere() -> np.ndarray:
    """Evenly spread unit vectors on a golden spiral, shape (dots, 3)."""
    golden_angle = np.pi * (3 - 5**0.5)
    turn = golden_angle * np.arange(_DOTS)
    height = 1 - (2 * np.arange(_DOTS) + 1) / _DOTS
    ring = np.sqrt(1 - height**2)
    return np.stack([ring * np.cos(turn), ring * np.sin(turn), height], axis=1)


def _in_principal_axes(chain: Chain) -> np.ndarray:
    """The atoms along the molecule's own axes, so that rotating a file moves no dot."""
    centre = chain.ca.mean(axis=0)
    _, axes = np.linalg.eigh((chain.ca - centre).T @ (chain.ca - centre))
    # An axis has no sign of its own; point each towards the first residue.
    axes *= np.where((chain.ca[0] - centre) @ axes < 0, -1, 1)
    return (chain.atoms[chain.present] - centre) @ axes


def _overlapping_pairs(xyz: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The spheres (i, j) that overlap, each pair in both orders, sorted by i."""
    i, j, distance = close_pairs(xyz, 2 * radii.max())
    overlap = distance < radii[i] + radii[j]
    i, j = np.concatenate([i[overlap], j[overlap]]), np.concatenate([j[overlap], i[overlap]])
    order = np.argsort(i.astype(np.min_scalar_type(len(xyz))), kind="stable")  # a radix sort
    return i[order], j[order]


def _exposed_dots(xyz: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Which dots of each sphere lie inside no other (Shrake and Rupley), shape (atoms, dots)."""
    i, j = _overlapping_pairs(xyz, radii)
    # Sphere j buries the cap of i beyond the plane in which they meet: the dots with
    # towards · dot > plane. One matrix product tests every dot against every cap.
    towards = (xyz.take(j, axis=0) - xyz.take(i, axis=0)).astype(np.float32)
    plane = (dot(towards, towards) + radii[i] ** 2 - radii[j] ** 2) / (2 * radii[i])
    caps = np.column_stack([towards, plane.astype(np.float32)])
    dots = np.vstack([_unit_sphere().T, -np.ones(_DOTS)]).astype(np.float32)
    in_cap = np.empty((len(caps), _DOTS // 8), np.uint8)  # a bit for each dot
    for start in range(0, len(caps), _CAPS_AT_ONCE):
        rows = slice(start, start + _CAPS_AT_ONCE)
        in_cap[rows] = np.packbits(caps[rows] @ dots > 0).reshape(-1, _DOTS // 8)

    # A dot is buried if it is in any of its atom's caps.
    first_caps = np.flatnonzero(np.diff(i, prepend=-1))
    buried = np.zeros((len(xyz), _DOTS // 64), np.uint64)
    buried[i[first_caps]] = np.bitwise_or.reduceat(in_cap.view(np.uint64), first_caps)
    return np.unpackbits(buried.view(np.uint8), axis=1) == 0


def accessible_area(chain: Chain) -> np.ndarray:
    """Solvent-accessible area of each residue in Å², with DSSP's radii, shape (n,)."""
    residue, slot = np.nonzero(chain.present)
    radii = _DSSP_RADII[slot] + _DSSP_PROBE
    exposed_share = _exposed_dots(_in_principal_axes(chain), radii).mean(axis=1)
    return np.bincount(residue, 4 * np.pi * radii**2 * exposed_share, len(chain))


def _united_radii(chain: Chain) -> np.ndarray:
    """The radius of each atom that is present."""
    _, slot = np.nonzero(chain.present)
    elements = chain.elements[chain.present]
    radii = np.full(len(slot), _CARBON_RADIUS)
    for element, radius in _UNITED_RADII.items():
        radii[elements == element] = radius
    radii[slot == C] = _CARBONYL_RADIUS
    return radii


def _on_outer_surface(probes: np.ndarray, normals: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Which probe positions lie outside the molecule, and not in a closed cavity."""
    pairs = cKDTree(probes, balanced_tree=False).query_pairs(_SAME_PATCH, output_type="ndarray").T
    graph = sparse.csr_array((np.ones(pairs.shape[1], bool), pairs), shape=(len(probes),) * 2)
    _, patch = csgraph.connected_components(graph, directed=False)
    sums = np.stack([np.bincount(patch, coordinate) for coordinate in probes.T], axis=1)
    centres = sums / np.bincount(patch)[:, None]
    # By the divergence theorem a patch encloses a positive volume outside, a negative in a cavity.
    volume = np.bincount(patch, dot(normals, probes - centres[patch]) * areas) / 3
    return volume[patch] > _LEAST_OUTER_VOLUME


def atom_depth(chain: Chain) -> np.ndarray:
    """Distance from each atom to the outer molecular surface in Å, shape (n, 15).

    As in MSMS, closed cavities are no part of the surface.
    """
    xyz, radii = _in_principal_axes(chain), _united_radii(chain) + _MSMS_PROBE
    atom, direction = np.nonzero(_exposed_dots(xyz, radii))
    normals = _unit_sphere()[direction]
    probes = xyz[atom] + radii[atom, None] * normals
    outer = _on_outer_surface(probes, normals, areas=4 * np.pi * radii[atom] ** 2 / _DOTS)

    to_nearest_probe, _ = cKDTree(probes[outer], leafsize=32, balanced_tree=False).query(xyz)
    depth = np.full(chain.present.shape, np.nan)
    depth[chain.present] = to_nearest_probe - _MSMS_PROBE
    return depth
