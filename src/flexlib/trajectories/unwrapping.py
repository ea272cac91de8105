"""Keeping a protein whole from frame to frame, and refusing frames in which that cannot be done.

A segment is an unbroken stretch of bonded residues: a chain, or the part of one between gaps.
First each segment is made whole along its bonds. Then each is put in the periodic image that
continues its path, so a separation that grows step by step is kept.
"""

from dataclasses import dataclass

import numpy as np

from flexlib.structures.chain import LONGEST_STEP, Chain
from flexlib.structures.geometry import close_pairs, norm
from flexlib.structures.periodic import (
    CLASH,
    REACH,
    is_periodic,
    join_segments,
    lattice_shifts,
    mend_bonds,
    segment_numbers,
)
from flexlib.trajectories.superposition import best_rotations

# Distances between C-alpha atoms, in Å.
COLLAPSED = 1.5  # averaging shortens a step, but never to this
BONDED = 4.3
BROKEN = 10.0
_CLEAR = 3.6
_TOUCHING = 8.0
_PARTING = 3.0  # by which a contact may widen from one frame to the next
_PER_RESIDUE = 3.8  # the most that a missing residue can span

# Moves of a segment's centre between two frames, in Å.
_SLIGHT = 2.0  # a shift that leaves no more than this needs no further proof
_CALM = 15.0  # less is never a jump
_FAR = 30.0  # more cannot be followed, even for a chain that is free
# The same, as shares of the shortest box vector.
_MENDED = 0.25
_ACROSS_THE_BOX = 0.75

_SMALLEST_RIGID = 30  # residues; the orientation of a shorter segment means little


class BrokenFrameError(Exception):
    """A break or a jump that no lattice shift mends, in frame number `frame` of a block."""

    def __init__(self, frame: int, problem: str, between_chains: bool = False) -> None:
        super().__init__(problem)
        self.frame = int(frame)
        self.between_chains = between_chains


def _squared_steps(frames: np.ndarray) -> np.ndarray:
    steps = np.diff(frames, axis=1)
    return np.einsum("fnx,fnx->fn", steps, steps)


def find_bonds(chain: Chain) -> np.ndarray:
    """Which steps from one residue to the next are bonds, shape (n - 1,)."""
    return (norm(np.diff(chain.ca, axis=0)) < BONDED) & (np.diff(chain.part) == 0)


class Unwrapper:
    """Makes the successive blocks of a run whole.

    Parameters
    ----------
    chain
        The protein, whole, as the topology has it.
    bodies
        Rows that are superposed together. Only their segments must keep together.
    step
        How many frames of the run lie between two that are used.
    from_the_start
        Whether the first frame given is the run's own first, and so should resemble `chain`.
    """

    def __init__(
        self, chain: Chain, bodies: list[np.ndarray], step: int = 1, from_the_start: bool = True
    ) -> None:
        self._chain = chain
        self._bonds = find_bonds(chain)
        self._last_bonds = np.zeros(len(self._bonds))
        self._box_is_proven = False
        self._groups: list[tuple[np.ndarray | slice, _Group]] = []
        segment = segment_numbers(self._bonds)
        for rows in bodies:
            if segment[rows[0]] == segment[rows[-1]]:
                continue
            watched = np.zeros(len(chain), bool)
            watched[rows] = True
            # A lone body is followed among all the chains, since any may bridge two of its own.
            span = slice(None) if len(bodies) == 1 else np.isin(chain.part, chain.part[rows])
            self._groups.append((span, _Group(chain[span], watched[span], step, from_the_start)))

    def __call__(self, frames: np.ndarray, boxes: np.ndarray) -> None:
        """Mend `frames` (f, n, 3) in place, given their `boxes` (f, 3, 3)."""
        squares = _squared_steps(frames)
        for frame in np.flatnonzero(squares.mean(axis=1) < COLLAPSED**2)[:1]:
            raise BrokenFrameError(frame, "the chain has collapsed")
        stretched = (squares > LONGEST_STEP**2) & self._bonds
        if stretched.any():
            cut = np.flatnonzero(stretched.any(axis=1) & is_periodic(boxes))
            frames[cut] = mend_bonds(frames[cut], boxes[cut], self._bonds)
            squares[cut] = _squared_steps(frames[cut])
            self._box_is_proven |= bool((stretched & (squares < LONGEST_STEP**2)).any())
            self._check_bonds(squares)
        self._last_bonds = squares[-1]
        for span, group in self._groups:
            own = frames[:, span]
            group.follow(own, boxes, self._box_is_proven)
            frames[:, span] = own

    def _check_bonds(self, squares: np.ndarray) -> None:
        """Refuse a bond that snaps. One that opens step by step joined two chains' ends."""
        before = np.vstack([self._last_bonds, squares[:-1]])
        snapped = self._bonds & (squares > BROKEN**2) & (before < LONGEST_STEP**2)
        leapt = self._bonds & (np.sqrt(squares) - np.sqrt(before) > _CALM)
        for frame, row in np.argwhere(snapped | leapt)[:1]:
            length = np.sqrt(squares[frame, row])
            place = f"between {self._chain.name(row)} and {self._chain.name(row + 1)}"
            raise BrokenFrameError(frame, f"the chain breaks {place} ({length:.0f} Å)")


@dataclass(frozen=True)
class _Move:
    """How each segment moves from one frame to the next. Lengths are in Å."""

    shifts: np.ndarray  # the lattice vector that is taken off, (segments, 3)
    on_anchor: np.ndarray  # what is left of the move, seen from the anchor as it turns
    least: np.ndarray  # the lesser of that and the move as seen from the box
    box_length: float


class _Group:
    """Segments that must keep together. Each is followed relative to the largest, the anchor."""

    def __init__(self, chain: Chain, watched: np.ndarray, step: int, from_the_start: bool) -> None:
        self._chain, self._step, self._from_the_start = chain, step, from_the_start
        self._segment = segment_numbers(find_bonds(chain))
        self._sizes = np.bincount(self._segment)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._watched = np.bincount(self._segment[watched], minlength=len(self._sizes)) > 0
        self._anchor = int(np.argmax(self._sizes * self._watched))
        first = self._starts[self._anchor]
        self._anchor_rows = slice(first, first + self._sizes[self._anchor])
        self._last: np.ndarray | None = None  # the frame before, whole
        self._last_shifts = np.zeros((len(self._sizes), 3))

    def follow(self, frames: np.ndarray, boxes: np.ndarray, box_is_proven: bool) -> None:
        """Shift the segments of `frames` in place, so that each continues its path."""
        if self._last is None:
            self._last = self._place_first(frames[0], boxes[0], box_is_proven)
        places, turns = self._places_and_turns(np.concatenate([self._last[None], frames]))
        calm = (norm(places[1:] - places[:-1] @ turns) < _CALM).all(axis=1)
        if not calm.all():
            real = is_periodic(boxes)
            for t in range(calm.argmin(), len(frames)):
                box = boxes[t] if real[t] else None
                move = self._move(places[t], places[t + 1], turns[t], box, box_is_proven)
                if move.shifts.any():
                    places[t + 1] -= move.shifts
                    frames[t] -= move.shifts[self._segment]
                if move.on_anchor.max() > _SLIGHT:
                    self._check(
                        t, frames[t - 1] if t else self._last, frames[t], move, box_is_proven
                    )
                self._last_shifts = move.shifts
        self._last = frames[-1].copy()

    def _places_and_turns(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each segment's centre relative to the anchor's, and the anchor's turn between frames."""
        centres = np.add.reduceat(frames, self._starts, axis=1) / self._sizes[:, None]
        origin = centres[:, [self._anchor]]
        anchor = frames[:, self._anchor_rows] - origin.astype(frames.dtype)
        return centres - origin, best_rotations(anchor[:-1].transpose(0, 2, 1) @ anchor[1:])

    def _move(
        self,
        before: np.ndarray,
        now: np.ndarray,
        turn: np.ndarray,
        box: np.ndarray | None,
        box_is_proven: bool,
    ) -> _Move:
        """Find the shifts that make the move from the places `before` to those `now` least."""
        # A bound segment turns with the anchor, and a free one does not: expect either.
        misses = now - np.array([before @ turn, before])
        if box is None:
            lengths = norm(misses)
            return _Move(np.zeros_like(now), lengths[0], lengths.min(axis=0), np.inf)
        box_length = norm(box).min()
        options = lattice_shifts(misses, box)
        left = norm(misses - options)
        shifts = np.where((left[0] <= left[1])[:, None], options[0], options[1])
        needed = norm(misses[0]) >= _CALM
        mended = box_is_proven | (left.min(axis=0) < _MENDED * box_length)
        shifts[~(needed & mended)] = 0
        lengths = norm(misses - shifts)
        return _Move(shifts, lengths[0], lengths.min(axis=0), box_length)

    def _place_first(self, frame: np.ndarray, box: np.ndarray, box_is_proven: bool) -> np.ndarray:
        """The first frame, arranged as the topology is or else by its own contacts."""
        start = self._chain.ca
        (before, now), (turn,) = self._places_and_turns(np.array([start, frame]))
        if (norm(now - before @ turn) < _CALM).all() or not is_periodic(box):
            return frame.copy()
        by_contacts = join_segments(frame, box, self._segment, box_is_proven)
        move = self._move(before, now, turn, box, box_is_proven=False)
        if (move.on_anchor < _MENDED * move.box_length).all():
            by_topology = frame - move.shifts[self._segment]
            return max(by_topology, by_contacts, key=lambda ca: len(self._contacts(ca)[0]))

        # A split that was fitted is still a box's length from its place in the topology.
        left = self._places_and_turns(by_contacts[None])[0][0] - before @ turn
        across = self._watched & (norm(left) > _ACROSS_THE_BOX * move.box_length)
        if self._from_the_start and self._is_rigid:
            torn = across & self._held(start, _TOUCHING) & ~self._held(by_contacts, REACH)
            self._refuse(0, torn, norm(left), "lies {:.0f} Å from its place in the topology")
        return by_contacts

    @property
    def _is_rigid(self) -> bool:
        return self._sizes[self._anchor] >= _SMALLEST_RIGID

    def _check(
        self, frame: int, before: np.ndarray, now: np.ndarray, move: _Move, box_is_proven: bool
    ) -> None:
        """Refuse a jump that is left after the shifts, or a shift that restores no contact."""
        reshifted = norm(move.shifts - self._last_shifts) > _CALM
        unproven = self._watched & reshifted & (move.least > _SLIGHT)
        if unproven.any() and not box_is_proven:
            was, become = self._clearance(before), self._clearance(now)
            clashes = (become < CLASH) & (was > _CLEAR)
            parts = (become > _TOUCHING) & (become > was + _PARTING * self._step)
            misplaced = unproven & (clashes | parts)
            self._refuse(frame, misplaced, move.least, "crosses the box and lands {:.0f} Å off")

        across = _ACROSS_THE_BOX * move.box_length
        large = self._watched & (move.on_anchor > min(_CALM * self._step, across))
        if not large.any():
            return
        held = np.array([self._held(before, _TOUCHING), self._held(now, _TOUCHING)])
        near = np.array([self._held(before, REACH), self._held(now, REACH)])
        torn = held.any(axis=0) & ~near.all(axis=0)
        relocated = held.any(axis=0) & (move.on_anchor > across) & self._is_rigid
        lost = ~near.all(axis=0) & (move.least > min(_FAR * self._step, across))
        self._refuse(frame, large & (torn | relocated | lost), move.on_anchor, "jumps by {:.0f} Å")

    def _contacts(self, ca: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each pair of atoms within reach of each other: their two segments, and distance."""
        i, j, distances = close_pairs(ca, REACH)
        between = self._segment[i] != self._segment[j]
        return self._segment[i[between]], self._segment[j[between]], distances[between]

    def _clearance(self, ca: np.ndarray) -> np.ndarray:
        """How close each segment comes to another, up to the limit of reach."""
        first, second, distances = self._contacts(ca)
        clearance = np.full(len(self._sizes), REACH)
        np.minimum.at(clearance, first, distances)
        np.minimum.at(clearance, second, distances)
        return clearance

    def _held(self, ca: np.ndarray, cutoff: float) -> np.ndarray:
        """Which segments hang together with the anchor, by contacts or by missing residues."""
        from scipy.sparse import coo_array, csgraph

        first, second, distances = self._contacts(ca)
        after, chain = self._starts[1:], self._chain
        span = _PER_RESIDUE * (chain.resnum[after] - chain.resnum[after - 1])
        same_chain = chain.part[after] == chain.part[after - 1]
        tethered = np.flatnonzero(same_chain & (norm(ca[after] - ca[after - 1]) < span))
        links = (
            np.r_[first[distances < cutoff], tethered],
            np.r_[second[distances < cutoff], tethered + 1],
        )
        graph = coo_array((np.ones(len(links[0])), links), shape=(len(self._sizes),) * 2)
        cluster = csgraph.connected_components(graph, directed=False)[1]
        return cluster == cluster[self._anchor]

    def _refuse(self, frame: int, faulty: np.ndarray, lengths: np.ndarray, problem: str) -> None:
        if faulty.any():
            segment = int(faulty.argmax())
            name = self._chain.spans(self._segment == segment)
            parts = self._chain.part[self._starts[[segment, self._anchor]]]
            message = f"{name} {problem.format(lengths[segment])}"
            raise BrokenFrameError(frame, message, between_chains=parts[0] != parts[1])
