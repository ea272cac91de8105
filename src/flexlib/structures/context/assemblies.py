"""Building one assembly from its record, as far as the file's atoms agree with it."""

from collections import defaultdict
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from flexlib.structures.assembly_records import IDENTITY, Assembly
from flexlib.structures.chain import Structure
from flexlib.structures.context.lattice import lattice_clashes
from flexlib.structures.context.subunits import (
    CLASH,
    CONTACT,
    FEWEST_CLASHES,
    SMALLEST_FOLD,
    Placement,
    Subunit,
    pool,
    transform,
)
from flexlib.structures.geometry import kd_tree, norm

if TYPE_CHECKING:
    from scipy.spatial import cKDTree

MOST_COPIED = 5_000  # residues; of more, only the copies that touch the file's chains are kept

_MOST_NEIGHBOURS = 1_000  # copies of one chain that are tried; far fewer can touch
_SAME_OPERATOR = 1e-3
_COINCIDENT = 2.0  # Å between the same residue of two chains that are one


class Expansion(NamedTuple):
    """An assembly's subunits in place, the file's own first.

    `absent` lists the chains that the record names and the file lacks. If `stale`, the operators
    no longer fit the atoms and were not used. If `trimmed`, distant copies were left out.
    `written_out` lists the file's chains that were found where copies would go.
    """

    placements: list[Placement]
    absent: list[str]
    stale: bool = False
    trimmed: bool = False
    written_out: tuple[str, ...] = ()


class AssemblyBuilder:
    """Builds assemblies from the subunits of one file."""

    def __init__(self, structure: Structure, subunits: list[Subunit]) -> None:
        self.structure = structure
        self.subunits = subunits
        self.by_label = defaultdict(list)
        for subunit in subunits:
            self.by_label[subunit.label].append(subunit)

    def expand(self, assembly: Assembly) -> Expansion:
        """Place the subunits of `assembly`."""
        operators: dict[Subunit, list[np.ndarray]] = defaultdict(list)
        absent = list(assembly.absent)
        for labels, matrices in assembly.generators:
            for label in self.by_label if labels is None else labels:
                if label not in self.by_label:
                    absent.append(label)
                for subunit in self.by_label.get(label, []):
                    operators[subunit].append(matrices)
        in_place = [Placement(subunit) for subunit in operators]
        stacks = {subunit: np.concatenate(found) for subunit, found in operators.items()}
        if self.structure.expanded or all(_is_identity(s).all() for s in stacks.values()):
            return Expansion(in_place, absent)

        # Some records only move the whole assembly into a standard frame.
        if not any(_is_identity(stack).any() for stack in stacks.values()):
            back = np.linalg.inv(next(iter(stacks.values()))[0])
            stacks = {subunit: back @ stack for subunit, stack in stacks.items()}

        stacks = {subunit: _distinct(stack) for subunit, stack in stacks.items()}
        copied = sum(len(subunit.points) * (len(stack) - 1) for subunit, stack in stacks.items())
        trimmed = copied > MOST_COPIED
        first = [Placement(subunit, _exact(stack[0])) for subunit, stack in stacks.items()]
        own, copies = self._without_twins(first, _copies(first, stacks, trimmed))
        if self._is_stale(own, copies):
            return Expansion(
                [Placement(placement.subunit) for placement in own], absent, stale=True
            )
        written_out = tuple(p.subunit.name for p in own if p.subunit not in stacks)
        return Expansion(own + copies, absent, trimmed=trimmed, written_out=written_out)

    @cached_property
    def _deposited(self) -> tuple["cKDTree", np.ndarray, np.ndarray]:
        """The points of all subunits where the file has them, with their owners and letters."""
        points, owner = pool([subunit.points for subunit in self.subunits])
        letters = np.array(list("".join(subunit.sequence for subunit in self.subunits)))
        return kd_tree(points), owner, letters

    def _twin(self, placement: Placement) -> Subunit | None:
        """The file's subunit that already lies where `placement` would."""
        if placement.operator is IDENTITY:
            return placement.subunit
        tree, owner, letters = self._deposited
        distance, nearest = tree.query(placement.points, distance_upper_bound=_COINCIDENT)
        close = distance < _COINCIDENT
        alike = letters[nearest[close]] == np.array(list(placement.subunit.sequence))[close]
        owners, counts = np.unique(owner[nearest[close][alike]], return_counts=True)
        if not len(owners):
            return None
        twin = self.subunits[owners[counts.argmax()]]
        shorter = min(len(placement.subunit.points), max(len(twin.points), SMALLEST_FOLD))
        return twin if 2 * counts.max() > shorter else None

    def _without_twins(
        self, first: list[Placement], copies: list[Placement]
    ) -> tuple[list[Placement], list[Placement]]:
        """Replace each placement that coincides with a chain of the file by that chain."""
        own: dict[Subunit, Placement] = {}
        new = []
        for placement in first + copies:
            twin = self._twin(placement)
            if twin is not None:
                placement = Placement(twin)
            earlier = own.get(placement.subunit)
            if earlier is None:
                own[placement.subunit] = placement._replace(is_copy=False)
            elif twin is None or earlier.operator is not IDENTITY:
                new.append(placement._replace(is_copy=True))
        for placement in first:
            own.setdefault(placement.subunit, Placement(placement.subunit))
        return list(own.values()), new

    def _is_stale(self, own: list[Placement], copies: list[Placement]) -> bool:
        """Whether the atoms were moved after the operators were written."""
        # A peptide or a strand on a symmetry axis rightly overlaps its own copy.
        own = [placement for placement in own if placement.subunit.is_fold]
        copies = [placement for placement in copies if placement.subunit.is_fold]
        moved = [placement for placement in own + copies if placement.operator is not IDENTITY]
        if not own or not moved:
            return False
        points, owner = pool([placement.points for placement in own])
        tree = kd_tree(points)
        clashing = np.zeros(len(points), bool)
        for index, placement in enumerate(own + copies):
            if placement.operator is not IDENTITY:
                hits = np.concatenate(tree.query_ball_point(placement.points, CLASH)).astype(int)
                clashing[hits[owner[hits] != index]] = True
                if clashing.sum() >= FEWEST_CLASHES:
                    return True
        return self.structure.parsed is not None and lattice_clashes(
            self.structure.parsed,
            np.array([placement.operator for placement in moved]),
            np.concatenate([placement.subunit.points for placement in own]),
            "".join(placement.subunit.sequence for placement in own),
        )


def _is_identity(operators: np.ndarray) -> np.ndarray:
    return np.abs(operators - IDENTITY).max(axis=(-2, -1)) < _SAME_OPERATOR


def _exact(operator: np.ndarray) -> np.ndarray:
    return IDENTITY if _is_identity(operator) else operator


def _distinct(operators: np.ndarray) -> np.ndarray:
    """Each operator once, in their order."""
    rounded = np.round(operators.reshape(-1, 16) / _SAME_OPERATOR).astype(np.int64)
    return operators[np.sort(np.unique(rounded, axis=0, return_index=True)[1])]


def _copies(
    first: list[Placement], stacks: dict[Subunit, np.ndarray], only_touching: bool
) -> list[Placement]:
    """Each subunit's placements after its first."""
    if not only_touching:
        return [
            Placement(subunit, _exact(operator), is_copy=True)
            for subunit, stack in stacks.items()
            for operator in stack[1:]
        ]
    tree = kd_tree(pool([placement.points for placement in first])[0])
    copies = []
    for subunit, stack in stacks.items():
        others = stack[1:]
        centre = subunit.points.mean(axis=0)
        reach = norm(subunit.points - centre).max() + CONTACT
        centres = others[:, :3, :3] @ centre + others[:, :3, 3]
        apart = tree.query(centres, distance_upper_bound=reach)[0]
        nearest = np.sort(np.argsort(apart, kind="stable")[:_MOST_NEIGHBOURS])
        for operator in others[nearest[apart[nearest] < reach]]:
            distance = tree.query(transform(operator, subunit.points), distance_upper_bound=CONTACT)
            if distance[0].min() < CONTACT:
                copies.append(Placement(subunit, _exact(operator), is_copy=True))
    return copies
