"""The one registry of features: each one's name, what it needs, and how it is computed."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from flexlib.descriptors import exposure, surface
from flexlib.descriptors.secondary import CLASSES, secondary_structure
from flexlib.elastic.classic import gnm
from flexlib.io.errors import FlexlibError
from flexlib.structures.chain import Chain
from flexlib.structures.geometry import close_pairs, norm
from flexlib.structures.residues import CA, CB, LETTERS

CUTOFFS = (6, 8, 12, 15, 16, 18, 20, 22)  # Å, of the paper's contact numbers
_TYPED_CUTOFF = 16  # the paper gives none for hydrophobic contacts; this is its base cutoff
_AMINO_ACIDS = LETTERS[:-1]  # without X
_HYDROPHOBIC = set("ACFILMV")  # positive on the Kyte-Doolittle scale
_HYDROPHILIC = set(_AMINO_ACIDS) - _HYDROPHOBIC
# With a smaller share of complete residues the surface is wrong, even at those that are complete.
_COMPLETE_FOR_SURFACE = 0.7
_UPPER, _LOWER = 0, 1

# What a feature may need, in the words that a note to the user has for it.
C_ALPHA = "C-alpha atoms"
B_FACTORS = "crystallographic B-factors"
BACKBONE = "backbone atoms"
C_BETA = "C-beta atoms"
HEAVY_ATOMS = "all heavy atoms"


def _has_beta_direction(chain: Chain) -> np.ndarray:
    """Glycine's direction needs no C-beta, but alone it is of no use."""
    return ~np.isnan(exposure.beta_direction(chain)[:, 0]) & chain.present[:, CB].any()


def _has_surface(chain: Chain) -> np.ndarray:
    return chain.complete & (chain.complete.mean() >= _COMPLETE_FOR_SURFACE)


_RESIDUES_WITH: dict[str, Callable[[Chain], np.ndarray]] = {
    C_ALPHA: lambda chain: np.ones(len(chain), bool),
    B_FACTORS: lambda chain: np.full(len(chain), chain.crystallographic),
    BACKBONE: lambda chain: chain.backbone,
    C_BETA: _has_beta_direction,
    HEAVY_ATOMS: _has_surface,
}


class ChainGeometry:
    """The neighbours, distances and surface of a chain, each computed once for all its features."""

    def __init__(self, chain: Chain) -> None:
        self.chain = chain

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return close_pairs(self.chain.ca, max(CUTOFFS))

    def neighbours(self, cutoff: float) -> tuple[np.ndarray, np.ndarray]:
        """The rows (i, j) of C-alpha atoms closer than `cutoff`, each pair in both orders."""
        i, j, distance = self._pairs
        near = distance < cutoff
        return np.concatenate([i[near], j[near]]), np.concatenate([j[near], i[near]])

    def contacts(self, cutoff: float) -> np.ndarray:
        """How many other C-alpha atoms lie within `cutoff` of each."""
        if cutoff <= max(CUTOFFS):
            i, _ = self.neighbours(cutoff)
            return np.bincount(i, minlength=len(self.chain))
        # Count without listing the pairs, which may be all there are.
        ca = self.chain.ca
        with_itself = cKDTree(ca).query_ball_point(ca, cutoff, return_length=True)
        return with_itself - 1

    def typed_contacts(self, letters: Iterable[str]) -> np.ndarray:
        """How many of each residue's contacts are amino acids among `letters`."""
        i, j = self.neighbours(_TYPED_CUTOFF)
        counted = np.isin(self.chain.kind, [LETTERS.index(letter) for letter in letters])
        return np.bincount(i[counted[j]], minlength=len(self.chain))

    def half_spheres(self, direction: Callable[[Chain], np.ndarray]) -> np.ndarray:
        """Neighbours on the side chain's side and on the other, shape (2, n)."""
        i, j = self.neighbours(exposure.RADIUS)
        return exposure.half_spheres(self.chain.ca, direction(self.chain), i, j)

    @cached_property
    def distance(self) -> np.ndarray:
        """From each C-alpha atom to their centre, in Å."""
        return norm(self.chain.ca - self.chain.ca.mean(axis=0))

    @cached_property
    def area(self) -> np.ndarray:
        """Each residue's accessible area, in Å²."""
        return surface.accessible_area(self.chain)

    @cached_property
    def depth(self) -> np.ndarray:
        """Each atom's distance to the surface, in Å."""
        return surface.atom_depth(self.chain)


@dataclass(frozen=True)
class Feature:
    """A per-residue feature. `classes` lists its values if it is a letter and not a number."""

    label: str
    compute: Callable[[ChainGeometry], np.ndarray]
    needs: str = C_ALPHA
    classes: str = ""


def _contacts(cutoff: float) -> Feature:
    return Feature(f"Contact number, {cutoff:g} Å", lambda geometry: geometry.contacts(cutoff))


def _half_sphere(label: str, side: int, needs: str) -> Feature:
    direction = exposure.beta_direction if needs == C_BETA else exposure.alpha_direction
    return Feature(label, lambda geometry: geometry.half_spheres(direction)[side], needs)


def _gnm(label: str, cutoff: float | None) -> Feature:
    return Feature(label, lambda geometry: gnm(geometry.chain.ca, cutoff))


def _normalised_area(geometry: ChainGeometry) -> np.ndarray:
    return geometry.area / surface.FULL_AREA[geometry.chain.kind]


FEATURES = {
    "bfactor": Feature("B-factor", lambda geometry: geometry.chain.bcolumn, B_FACTORS),
    "distance": Feature("Distance to the centre", lambda geometry: geometry.distance),
    "distance_sq": Feature("Squared distance to the centre", lambda geometry: geometry.distance**2),
    **{f"contacts_{cutoff}": _contacts(cutoff) for cutoff in CUTOFFS},
    "hydrophobic": Feature(
        "Hydrophobic contacts", lambda geometry: geometry.typed_contacts(_HYDROPHOBIC)
    ),
    "hydrophilic": Feature(
        "Hydrophilic contacts", lambda geometry: geometry.typed_contacts(_HYDROPHILIC)
    ),
    "asa": Feature("Accessible area", lambda geometry: geometry.area, HEAVY_ATOMS),
    "asa_norm": Feature("Accessible area, normalised", _normalised_area, HEAVY_ATOMS),
    "depth_mean": Feature(
        "Residue depth, mean", lambda geometry: np.nanmean(geometry.depth, axis=1), HEAVY_ATOMS
    ),
    "depth_ca": Feature(
        "Residue depth, C-alpha", lambda geometry: geometry.depth[:, CA], HEAVY_ATOMS
    ),
    "hse_up_ca": _half_sphere("Upper half-sphere exposure, C-alpha", _UPPER, C_ALPHA),
    "hse_down_ca": _half_sphere("Lower half-sphere exposure, C-alpha", _LOWER, C_ALPHA),
    "hse_up_cb": _half_sphere("Upper half-sphere exposure, C-beta", _UPPER, C_BETA),
    "hse_down_cb": _half_sphere("Lower half-sphere exposure, C-beta", _LOWER, C_BETA),
    "secondary": Feature(
        "Secondary structure",
        lambda geometry: secondary_structure(geometry.chain),
        BACKBONE,
        classes=CLASSES,
    ),
    "gnm_16": _gnm("GNM, 16 Å cutoff", 16),
    "gnm": _gnm("GNM, no cutoff", None),
    "residue_type": Feature(
        "Residue type",
        lambda geometry: np.array(list(geometry.chain.sequence)),
        classes=_AMINO_ACIDS,
    ),
}


def feature(name: str) -> Feature:
    """Look a feature up. ``contacts_X`` exists for every cutoff X in Å."""
    if name in FEATURES:
        return FEATURES[name]
    contacts = re.fullmatch(r"contacts_(\d*\.?\d+)", name)
    if contacts and float(contacts[1]) > 0:
        return _contacts(float(contacts[1]))
    raise FlexlibError(f"no feature {name!r}; there are {', '.join(FEATURES)} and contacts_<Å>")


def compute_features(chain: Chain, names: Iterable[str] = FEATURES) -> dict[str, np.ndarray]:
    """Compute features. One is NaN (or "" if a letter) for residues that lack what it needs."""
    geometry, columns = ChainGeometry(chain), {}
    for name in names:
        entry = feature(name)
        defined = _RESIDUES_WITH[entry.needs](chain)
        blank = "" if entry.classes else np.nan
        if defined.all():
            columns[name] = np.asarray(entry.compute(geometry))
        elif defined.any():
            columns[name] = np.where(defined, entry.compute(geometry), blank)
        else:
            columns[name] = np.full(len(chain), blank)
    return columns


def missing_feature_notes(chain: Chain, names: Iterable[str]) -> list[str]:
    """Say which features are empty for which residues, and why."""
    needs = {name: feature(name).needs for name in names}
    notes = []
    for need, residues_with in _RESIDUES_WITH.items():
        affected = ", ".join(name for name in needs if needs[name] == need)
        lacking = ~residues_with(chain)
        if affected and lacking.any():
            notes.append(f"{affected}: empty for {chain.spans(lacking)}, for lack of {need}")
    return notes


def feature_matrix(columns: dict[str, np.ndarray], names: Iterable[str]) -> np.ndarray:
    """Features side by side as numbers, with a column of 0 and 1 for each class of a letter."""
    blocks = []
    for name in names:
        classes = feature(name).classes
        if classes:
            blocks.append(columns[name][:, None] == np.array(list(classes)))
        else:
            blocks.append(columns[name])
    return np.column_stack(blocks).astype(float)
