"""The network's inputs, by name. A model file lists those that it reads, in its order.

Stored weights depend on what a name computes, so a name never changes its meaning: add a new one.
No input changes under rotation or translation. The bare offsets and factors only bring each input
near the range from -1 to 1.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from flexlib.models.springs.contacts import ResidueContacts, atomic_contacts
from flexlib.models.springs.neighbourhood import Neighbourhood
from flexlib.models.springs.topology import SpringTopology, base_stiffness, factor_network
from flexlib.structures.geometry import dot, norm, shift_along_chain, torsion
from flexlib.structures.residues import LETTERS, OXYGEN, C, N

_HYDROPHOBIC = np.isin(list(LETTERS), list("ACFILMVWY"))
_CHARGE = np.isin(list(LETTERS), list("KR")) * 1.0 - np.isin(list(LETTERS), list("DE"))
_MIDDLE_SHELLS = slice(1, 4)  # 8, 10 and 13 Å
_SIDE_CHAIN_LENGTH = 2  # Å
_CA_DISTANCES, _CA_WIDTH = (3.8, 5, 6.2, 7.5, 9, 10.5, 12.5), 1.3  # Å
_SIDE_CHAIN_DISTANCES, _SIDE_CHAIN_WIDTH = (3.5, 5.5, 7.5, 9.5), 1.8
_SEQUENCE_OFFSETS = (-4, -3, -2, -1, 1, 2, 3, 4)
_SPAN_OFFSETS = (-4, -3, -2, 2, 3, 4)
_FAR_IN_SEQUENCE = 60  # residues
_STEP_SCALES = (1, 4, 15)  # residues
_CONTACT_SCALES = (1, 5, 25)  # tertiary contacts
_LOOSE_SCALES = (1.5, 5, 15)  # residues
_TRAINED_LENGTHS = 30, 1000
_GNM_STIFFNESS = 0.2  # of the base stiffness


class Surroundings(Neighbourhood):
    """A neighbourhood, with the work that several inputs share done once."""

    @cached_property
    def atomic(self) -> np.ndarray:
        return atomic_contacts(self, np.arange(self.n) + self.chain_start)

    @cached_property
    def atomic_by_row(self) -> np.ndarray:
        """As `atomic`, but the end of one chain counts as bonded to the start of the next."""
        return atomic_contacts(self, np.arange(self.n))

    @cached_property
    def contacts(self) -> ResidueContacts:
        return ResidueContacts(self)

    @cached_property
    def topology(self) -> SpringTopology:
        return SpringTopology.of(self)

    @cached_property
    def their_axes(self) -> np.ndarray:
        return self.axes[self.neighbours]


def _decays(values: np.ndarray, scales: tuple[float, ...]) -> np.ndarray:
    return 2 * np.exp(-values[:, None] / np.array(scales))


def _bumps(values: np.ndarray, centres: tuple[float, ...], width: float) -> np.ndarray:
    offsets = (values.astype(np.float32)[..., None] - np.array(centres, np.float32)) / width
    parabola = np.maximum(1 - offsets * offsets / 4, 0)
    return np.square(np.square(parabola))


def _crowded_side(s: Surroundings) -> np.ndarray:
    """How one-sided the crowd is, and whether the side chain points into it."""
    side = s.contacts.crowded_side()
    return np.column_stack([norm(side), dot(side, s.axes[:, 0])]) / 8


def _typed_contacts(s: Surroundings, weight_of_kind: np.ndarray) -> np.ndarray:
    counts = s.contacts.count(weight_of_kind[s.chain.kind][s.contacts.j])
    return s.contacts.relative(counts)[:, _MIDDLE_SHELLS]


def _termini(s: Surroundings) -> np.ndarray:
    """For each end of the chain: how far off it is, and how many contacts tie that stretch down."""
    ties = s.contacts.tertiary[:, 0] + 0.2 * s.contacts.tertiary[:, 1]
    ties_before = np.r_[0, np.cumsum(ties)]
    return np.hstack([
        _decays(s.position - s.position[s.chain_start], _STEP_SCALES),
        _decays(ties_before[1:] - ties_before[s.chain_start], _CONTACT_SCALES),
        _decays(s.position[s.chain_stop - 1] - s.position, _STEP_SCALES),
        _decays(ties_before[s.chain_stop] - ties_before[:-1], _CONTACT_SCALES),
    ])  # fmt: skip


def _ca_spans(s: Surroundings) -> np.ndarray:
    """How stretched out the chain is, over two to four residues each way, and how bent."""
    spans = [norm(s.ca_at(offset) - s.ca) / abs(offset) - 2.5 for offset in _SPAN_OFFSETS]
    bend = norm(s.ca_at(1) - s.ca_at(-1)) - 6
    return np.nan_to_num(np.column_stack([*spans, bend]))


def _ca_torsions(s: Surroundings) -> np.ndarray:
    before = torsion(s.ca_at(-2), s.ca_at(-1), s.ca, s.ca_at(1))
    after = torsion(s.ca_at(-1), s.ca, s.ca_at(1), s.ca_at(2))
    return np.nan_to_num(np.hstack([before, after]))


def _phi_psi(s: Surroundings) -> np.ndarray:
    nitrogen, ca, carbon = s.chain.atoms[:, N], s.chain.ca, s.chain.atoms[:, C]
    phi = torsion(shift_along_chain(carbon, s.ordered_bonds, -1), nitrogen, ca, carbon)
    psi = torsion(nitrogen, ca, carbon, shift_along_chain(nitrogen, s.ordered_bonds, 1))
    return np.nan_to_num(np.hstack([phi, psi]))


def _beside_gap(s: Surroundings) -> np.ndarray:
    flags = np.zeros((s.n, 2))
    flags[s.chain.gaps, 0] = 2
    flags[s.chain.gaps + 1, 1] = 2
    return flags


def _atoms_present(s: Surroundings) -> np.ndarray:
    return np.column_stack([s.chain.present[:, OXYGEN], s.chain.complete]) & s.ordered[:, None]


def _sum_over_edges(s: Surroundings, values: np.ndarray) -> np.ndarray:
    return (s.fade[:, None] @ values)[:, 0] / 3


def _loose_stretches(s: Surroundings) -> np.ndarray:
    """Whether a residue is missing or disordered, and how it lies to the stretches that are.

    A loose residue gets its distance from the ordered one before it and after it; an ordered one,
    how many loose residues precede it and follow it, the near ones counting most.
    """
    rows, loose = np.arange(s.n), ~s.ordered
    previous = np.maximum.accumulate(np.where(s.ordered, rows, -1))
    following = np.minimum.accumulate(np.where(s.ordered, rows, s.n)[::-1])[::-1]
    behind = np.where(loose & (previous >= s.chain_start), rows - previous, np.inf)
    ahead = np.where(loose & (following < s.chain_stop), following - rows, np.inf)
    columns = [2.0 * loose, _decays(behind, _LOOSE_SCALES), _decays(ahead, _LOOSE_SCALES)]

    loose_before = np.r_[0, np.cumsum(loose)]
    for window in 2, 6, 20:
        before = loose_before[rows] - loose_before[np.maximum(rows - window, s.chain_start)]
        after = loose_before[np.minimum(rows + 1 + window, s.chain_stop)] - loose_before[rows + 1]
        columns += [2 * np.sqrt(before / window), 2 * np.sqrt(after / window)]
    return np.column_stack(columns)


def _whole_body(s: Surroundings) -> np.ndarray:
    """Distance from the centre, size and compactness, held within the range seen in training."""
    radius = norm(s.ca)
    gyration = np.sqrt(np.mean(radius**2)) + 1e-6
    globular_gyration = 2.2 * s.n**0.38
    size = np.log(np.clip(s.n, *_TRAINED_LENGTHS) / 170)
    looseness = np.clip(4 * np.log(gyration / globular_gyration), -1, 4)
    radial_place = 2 * (radius / gyration).clip(max=3) - 2
    return np.column_stack([radial_place, np.full(s.n, size), np.full(s.n, looseness)])


def _solved_gnm(s: Surroundings) -> np.ndarray:
    """The log variance in a Gaussian network of the base springs, as it is and about its mean."""
    stiffness = _GNM_STIFFNESS * s.topology.sum_by_pair(base_stiffness(s).max(axis=2))
    blocks = stiffness[:, None, None].astype(np.float32)
    log_variance = np.log(factor_network(s.ca, s.topology.pairs, blocks).variance())
    return np.column_stack([log_variance + 1, 2 * (log_variance - log_variance.mean())])


# Each gives shape (n, columns).
RESIDUE_INPUTS: dict[str, Callable[[Surroundings], np.ndarray]] = {
    "residue_type": lambda s: np.eye(len(LETTERS))[s.chain.kind][:, :-1],
    "contact_numbers": lambda s: s.contacts.relative(s.contacts.count()) - 1.3,
    "tertiary_contacts": lambda s: s.contacts.relative(s.contacts.tertiary) - 0.7,
    "crowded_side": _crowded_side,
    "hydrophobic_contacts": lambda s: 2 * _typed_contacts(s, _HYDROPHOBIC) - 1,
    "nearby_charge": lambda s: 4 * _typed_contacts(s, _CHARGE),
    "termini": _termini,
    "ca_spans": _ca_spans,
    "ca_torsions": _ca_torsions,
    "phi_psi": _phi_psi,
    "beside_gap": _beside_gap,
    "atoms_present": _atoms_present,
    "atomic_contacts": lambda s: _sum_over_edges(s, s.atomic),
    "atomic_contacts_by_row": lambda s: _sum_over_edges(s, s.atomic_by_row),
    "loose_stretches": _loose_stretches,
    # These two see the whole molecule, so a far-off tail or partner changes every spring.
    "whole_body": _whole_body,
    "solved_gnm": _solved_gnm,
}


def _side_chain_distance(s: Surroundings) -> np.ndarray:
    tip = s.ca + _SIDE_CHAIN_LENGTH * s.axes[:, 0]
    distance = norm(tip[s.neighbours] - tip[:, None])
    distance[~s.ordered] = np.inf
    return _bumps(distance, _SIDE_CHAIN_DISTANCES, _SIDE_CHAIN_WIDTH)


def _log_distance(s: Surroundings) -> np.ndarray:
    in_space = 2 * np.log(s.distance / 8) * s.ordered[:, None]
    in_sequence = np.log(np.abs(s.separation).clip(1, _FAR_IN_SEQUENCE)) / 2 - 1
    return np.stack([in_space, in_sequence], axis=2)


def _orientation(s: Surroundings) -> np.ndarray:
    """The edge in its own residue's axes and in the other's, and how the two sets of axes align."""
    own = s.direction @ s.axes.transpose(0, 2, 1)
    theirs = dot(s.their_axes, s.direction[:, :, None]) * s.ordered[:, None, None]
    return np.concatenate([own, theirs, dot(s.their_axes, s.axes[:, None])], axis=2)


# Each gives shape (n, k, columns).
EDGE_INPUTS: dict[str, Callable[[Surroundings], np.ndarray]] = {
    "ca_distance": lambda s: _bumps(s.distance, _CA_DISTANCES, _CA_WIDTH),
    "side_chain_distance": _side_chain_distance,
    "log_distance": _log_distance,
    "orientation": _orientation,
    "sequence_offset": lambda s: s.separation[..., None] == np.array(_SEQUENCE_OFFSETS),
    "atomic_contacts": lambda s: s.atomic,
    "atomic_contacts_by_row": lambda s: s.atomic_by_row,
}
