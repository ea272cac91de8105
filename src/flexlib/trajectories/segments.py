"""Following the chains of a complex through a periodic box.

A segment is an unbroken stretch of bonded residues: a chain, or the part of one between gaps. Each
is put in the periodic image that continues its path, so a separation that grows step by step is
kept, and a frame that needs no shift is not moved. A jump that no shift explains is refused.
"""

from typing import NamedTuple

import numpy as np

from flexlib.structures.chain import Chain
from flexlib.structures.geometry import close_pairs, norm
from flexlib.structures.periodic import (
    CLASH,
    REACH,
    is_periodic,
    join_segments,
    lattice_shifts,
    segment_numbers,
)
from flexlib.trajectories.superposition import best_rotations

# Distances between C-alpha atoms, in Å.
BONDED = 4.3
_CLEAR = 3.6  # of any clash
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

    def __init__(self, frame: int | np.integer, problem: str, between_chains: bool = False) -> None:
        super().__init__(problem)
        self.frame, self.between_chains = int(frame), between_chains


class Pace(NamedTuple):
    """How far one frame may be expected to resemble the one before."""

    step: int  # frames of the run between two that are used
    from_the_start: bool  # whether the first is the run's own first, which follows the topology
    ensemble: bool  # whether they are models, which may have no order in time


class _Move(NamedTuple):
    """How each segment moves from one frame to the next. Lengths are in Å."""

    shifts: np.ndarray  # the lattice vector that is taken off, (segments, 3)
    on_anchor: np.ndarray  # what is left of the move, seen from the anchor as it turns
    least: np.ndarray  # the lesser of that and the move as seen from the box
    box_length: float


def find_bonds(chain: Chain) -> np.ndarray:
    """Which steps from one residue to the next are bonds, shape (n - 1,)."""
    return (norm(np.diff(chain.ca, axis=0)) < BONDED) & (np.diff(chain.part) == 0)


class SegmentTracker:
    """Follows each segment of `chain` relative to the largest, which is called the anchor.

    Only the jump of a segment with `watched` residues is refused.
    """

    def __init__(self, chain: Chain, watched: np.ndarray, pace: Pace) -> None:
        self._chain, self._pace = chain, pace
        self._segment = segment_numbers(find_bonds(chain))
        self._sizes = np.bincount(self._segment)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._watched = np.bincount(self._segment, watched) > 0
        self._anchor = int(np.argmax(self._sizes * self._watched))
        self._anchor_is_rigid = self._sizes[self._anchor] >= _SMALLEST_RIGID
        self._box_is_proven = False
        self._last: np.ndarray | None = None  # the frame before, whole
        self._last_shifts = np.zeros((len(self._sizes), 3))

    def follow(self, frames: np.ndarray, boxes: np.ndarray, box_is_proven: bool) -> None:
        """Shift the segments of `frames` in place, so that each continues its path."""
        self._box_is_proven = box_is_proven
        if self._last is None:
            self._last = self._place_first(frames[0], boxes[0])
        path = np.concatenate([self._last[None], frames])
        places, anchor = self._places(path)
        turns = _turns(anchor[:-1], anchor[1:])
        shifts = np.zeros_like(places)
        if (norm(places[1:] - places[:-1] @ turns) >= _CALM).any():
            # Guess all at once that each segment stays where it was on the anchor.
            real = np.flatnonzero(is_periodic(boxes))
            expected = places[0] @ _turns(anchor[0], anchor[real + 1])
            shifts[real + 1] = lattice_shifts(places[real + 1] - expected, boxes[real])
            self._correct_guess(shifts, path, places, turns, boxes)
            frames -= shifts[1:, self._segment]
        self._last, self._last_shifts = frames[-1].copy(), shifts[-1]

    def _correct_guess(
        self,
        shifts: np.ndarray,
        path: np.ndarray,
        places: np.ndarray,
        turns: np.ndarray,
        boxes: np.ndarray,
    ) -> None:
        """Go one frame at a time wherever the guessed `shifts` leave more than a slight move."""
        guessed = places - shifts
        left = norm(guessed[1:] - guessed[:-1] @ turns)
        plain = left.max(axis=1) < (_CALM if self._box_is_proven else _SLIGHT)
        real, watched = is_periodic(boxes), self._watched
        if self._pace.ensemble and not real.any():  # where all models differ, no jump is sudden
            watched = watched & (
                np.quantile(left[-max(1, len(left) - 1) :], 0.25, axis=0) < _SLIGHT
            )
        as_guessed = True
        for t in range(len(boxes)):
            if as_guessed and plain[t]:
                continue
            box = boxes[t] if real[t] else None
            move = _least_move(
                places[t] - shifts[t], places[t + 1], turns[t], box, self._box_is_proven
            )
            as_guessed = norm(move.shifts - shifts[t + 1]).max() < _SLIGHT
            shifts[t + 1] = move.shifts
            if move.on_anchor.max() > _SLIGHT:
                before, now = path[t : t + 2] - shifts[t : t + 2, self._segment]
                crossed = norm(move.shifts - (shifts[t] if t else self._last_shifts)) > _CALM
                self._check_landing(t, before, now, move, watched & crossed)
                self._check_jump(t, before, now, move, watched)

    def _places(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each segment's centre, and the anchor's atoms, relative to the anchor's centre."""
        centres = np.add.reduceat(frames, self._starts, axis=1) / self._sizes[:, None]
        origin, first = centres[:, [self._anchor]], self._starts[self._anchor]
        anchor = frames[:, first : first + self._sizes[self._anchor]]
        return centres - origin, anchor - origin.astype(frames.dtype)

    def _place_first(self, frame: np.ndarray, box: np.ndarray) -> np.ndarray:
        """The first frame, arranged as the topology is or else by its own contacts."""
        start = self._chain.ca
        (before, now), anchor = self._places(np.array([start, frame]))
        turn = _turns(anchor[0], anchor[1:])[0]
        if (norm(now - before @ turn) < _CALM).all() or not is_periodic(box):
            return frame.copy()
        by_contacts = join_segments(frame, box, self._segment, self._box_is_proven)
        move = _least_move(before, now, turn, box, box_is_proven=False)
        if (move.on_anchor < _MENDED * move.box_length).all():
            by_topology = frame - move.shifts[self._segment]
            return max(by_topology, by_contacts, key=lambda ca: len(self._contacts(ca)[0]))

        # A split that was fitted is still a box's length from its place in the topology.
        left = norm(self._places(by_contacts[None])[0][0] - before @ turn)
        if self._pace.from_the_start and self._anchor_is_rigid:
            across = self._watched & (left > _ACROSS_THE_BOX * move.box_length)
            torn = across & self._held(start, _TOUCHING) & ~self._held(by_contacts, REACH)
            self._refuse(0, torn, left, "lies {:.0f} Å from its place in the topology")
        return by_contacts

    def _check_landing(
        self, frame: int, before: np.ndarray, now: np.ndarray, move: _Move, crossed: np.ndarray
    ) -> None:
        """Refuse a shift that does not restore the contact of a segment that `crossed` the box."""
        doubtful = crossed & (move.least > _SLIGHT)
        if self._box_is_proven or not doubtful.any():
            return
        was, become = self._clearance(before), self._clearance(now)
        clashes = (become < CLASH) & (was > _CLEAR)
        parts = (become > _TOUCHING) & (become > was + _PARTING * self._pace.step)
        misplaced = doubtful & (clashes | parts)
        self._refuse(frame, misplaced, move.least, "crosses the box and lands {:.0f} Å off")

    def _check_jump(
        self, frame: int, before: np.ndarray, now: np.ndarray, move: _Move, watched: np.ndarray
    ) -> None:
        """Refuse a large move that makes or breaks all contact, spans the box, or loses a chain."""
        across, step = _ACROSS_THE_BOX * move.box_length, self._pace.step
        large = watched & (move.on_anchor > min(_CALM * step, across))
        if not large.any():
            return
        bound_in_one = self._held(before, _TOUCHING) | self._held(now, _TOUCHING)
        free_in_one = ~(self._held(before, REACH) & self._held(now, REACH))
        torn = bound_in_one & free_in_one
        relocated = bound_in_one & (move.on_anchor > across) & self._anchor_is_rigid
        lost = free_in_one & (move.least > min(_FAR * step, across))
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


def _turns(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The rotations (f, 3, 3) that take centred atoms `before` to those `after` (f, n, 3)."""
    return best_rotations(before.swapaxes(-1, -2) @ after)


def _least_move(
    before: np.ndarray,
    now: np.ndarray,
    turn: np.ndarray,
    box: np.ndarray | None,
    box_is_proven: bool,
) -> _Move:
    """Find the shifts that make the move from the places `before` to those `now` least."""
    # A bound segment turns with the anchor, and a free one does not: expect either.
    misses = now - np.array([before @ turn, before])
    shifts, box_length = np.zeros_like(now), np.inf
    if box is not None:
        box_length = norm(box).min()
        options = lattice_shifts(misses, box)
        left = norm(misses - options)
        shifts = np.where((left[0] <= left[1])[:, None], options[0], options[1])
        needed = norm(misses[0]) >= _CALM
        mended = box_is_proven | (left.min(axis=0) < _MENDED * box_length)
        shifts[~(needed & mended)] = 0
    lengths = norm(misses - shifts)
    return _Move(shifts, lengths[0], lengths.min(axis=0), box_length)
