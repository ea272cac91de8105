"""The one registry of features: each one's name, what it needs, and how it is computed."""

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

CUTOFFS = (6, 8, 12, 15, 16, 18, 20, 22)
_TYPED_CUTOFF = 16  # the paper gives none for hydrophobic contacts; this is its base cutoff
_HYDROPHOBIC = "ACFILMV"  # positive on the Kyte-Doolittle scale; the other thirteen are negative


class _Shared:
    """The work that several features of one chain have in common."""

    def __init__(self, chain: Chain) -> None:
        self.chain = chain

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return close_pairs(self.chain.ca, max(CUTOFFS))

    def neighbours(self, cutoff: float) -> tuple[np.ndarray, np.ndarray]:
        i, j, distance = self._pairs
        near = distance < cutoff
        return np.r_[i[near], j[near]], np.r_[j[near], i[near]]

    def contacts(self, cutoff: float) -> np.ndarray:
        if cutoff <= max(CUTOFFS):
            return np.bincount(self.neighbours(cutoff)[0], minlength=len(self.chain))
        # Count without listing the pairs, which may be all there are.
        return (
            cKDTree(self.chain.ca).query_ball_point(self.chain.ca, cutoff, return_length=True) - 1
        )

    def typed_contacts(self, letters: Iterable[str]) -> np.ndarray:
        i, j = self.neighbours(_TYPED_CUTOFF)
        counted = np.isin(self.chain.kind, [LETTERS.index(letter) for letter in letters])
        return np.bincount(i[counted[j]], minlength=len(self.chain))

    def half_spheres(self, direction: Callable[[Chain], np.ndarray]) -> np.ndarray:
        pairs = self.neighbours(exposure.RADIUS)
        return exposure.half_spheres(self.chain.ca, direction(self.chain), *pairs)

    @cached_property
    def distance(self) -> np.ndarray:
        return norm(self.chain.ca - self.chain.ca.mean(axis=0))

    @cached_property
    def area(self) -> np.ndarray:
        return surface.accessible_area(self.chain)

    @cached_property
    def depth(self) -> np.ndarray:
        return surface.atom_depth(self.chain)


# What a feature may need, and the residues that have it. A surface is meaningless once many side
# chains are missing, even for the residues that have theirs.
_NEEDS: dict[str, Callable[[Chain], np.ndarray]] = {
    "C-alpha atoms": lambda c: np.ones(len(c), bool),
    "crystallographic B-factors": lambda c: np.full(len(c), c.crystallographic),
    "backbone atoms": lambda c: c.backbone,
    "C-beta atoms": lambda c: ~np.isnan(exposure.beta_direction(c)[:, 0]) & c.present[:, CB].any(),
    "all heavy atoms": lambda c: c.complete & (c.complete.mean() >= 0.7),
}


@dataclass(frozen=True)
class Feature:
    """A per-residue feature. `classes` lists its values if it is a letter and not a number."""

    label: str
    compute: Callable[[_Shared], np.ndarray]
    needs: str = "C-alpha atoms"
    classes: str = ""


def _contacts(cutoff: float) -> Feature:
    return Feature(f"Contact number, {cutoff:g} Å", lambda s: s.contacts(cutoff))


def _half_sphere(side: int, atom: str) -> Feature:
    direction = exposure.trace_direction if atom == "alpha" else exposure.beta_direction
    return Feature(
        f"{('Upper', 'Lower')[side]} half-sphere exposure, C-{atom}",
        lambda s: s.half_spheres(direction)[side],
        f"C-{atom} atoms",
    )


FEATURES = {
    "bfactor": Feature("B-factor", lambda s: s.chain.bcolumn, "crystallographic B-factors"),
    "distance": Feature("Distance to the centre", lambda s: s.distance),
    "distance_sq": Feature("Squared distance to the centre", lambda s: s.distance**2),
    **{f"contacts_{cutoff}": _contacts(cutoff) for cutoff in CUTOFFS},
    "hydrophobic": Feature("Hydrophobic contacts", lambda s: s.typed_contacts(_HYDROPHOBIC)),
    "hydrophilic": Feature(
        "Hydrophilic contacts", lambda s: s.typed_contacts(set(LETTERS[:-1]) - set(_HYDROPHOBIC))
    ),
    "asa": Feature("Accessible area", lambda s: s.area, "all heavy atoms"),
    "asa_norm": Feature(
        "Accessible area, normalised",
        lambda s: s.area / surface.FULL_AREA[s.chain.kind],
        "all heavy atoms",
    ),
    "depth_mean": Feature(
        "Residue depth, mean", lambda s: np.nanmean(s.depth, axis=1), "all heavy atoms"
    ),
    "depth_ca": Feature("Residue depth, C-alpha", lambda s: s.depth[:, CA], "all heavy atoms"),
    "hse_up_ca": _half_sphere(0, "alpha"),
    "hse_down_ca": _half_sphere(1, "alpha"),
    "hse_up_cb": _half_sphere(0, "beta"),
    "hse_down_cb": _half_sphere(1, "beta"),
    "secondary": Feature(
        "Secondary structure", lambda s: secondary_structure(s.chain), "backbone atoms", CLASSES
    ),
    "gnm_16": Feature("GNM, 16 Å cutoff", lambda s: gnm(s.chain.ca, 16)),
    "gnm": Feature("GNM, no cutoff", lambda s: gnm(s.chain.ca)),
    "residue_type": Feature(
        "Residue type", lambda s: np.array(list(s.chain.sequence)), classes=LETTERS[:-1]
    ),
}


def feature(name: str) -> Feature:
    """Look a feature up. ``contacts_X`` exists for every cutoff X in Å."""
    if name in FEATURES:
        return FEATURES[name]
    cutoff = name.removeprefix("contacts_")
    if cutoff != name and cutoff.replace(".", "", 1).isdecimal() and float(cutoff) > 0:
        return _contacts(float(cutoff))
    raise FlexlibError(f"no feature {name!r}; there are {', '.join(FEATURES)} and contacts_<Å>")


def compute_features(chain: Chain, names: Iterable[str] = FEATURES) -> dict[str, np.ndarray]:
    """Compute features. One is NaN (or "" if a letter) for residues that lack what it needs."""
    shared, columns = _Shared(chain), {}
    for name in names:
        entry = feature(name)
        able, empty = _NEEDS[entry.needs](chain), "" if entry.classes else np.nan
        values = entry.compute(shared) if able.any() else empty
        columns[name] = np.asarray(values) if able.all() else np.where(able, values, empty)
    return columns


def missing_feature_notes(chain: Chain, names: Iterable[str]) -> list[str]:
    """Say which features are empty for which residues, and why."""
    notes = []
    for need, has in _NEEDS.items():
        affected, able = [name for name in names if feature(name).needs == need], has(chain)
        if affected and not able.all():
            notes.append(
                f"{', '.join(affected)}: empty for {chain.spans(~able)}, for lack of {need}"
            )
    return notes


def feature_matrix(columns: dict[str, np.ndarray], names: Iterable[str]) -> np.ndarray:
    """Features side by side as numbers, with a column of 0 and 1 for each class of a letter."""
    return np.column_stack([
        columns[name][:, None] == np.array(list(classes)) if classes else columns[name]
        for name, classes in ((name, feature(name).classes) for name in names)
    ]).astype(float)  # fmt: skip
