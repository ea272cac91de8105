"""Keeping a protein whole from frame to frame, and refusing frames in which that cannot be done.

First each chain is made whole along its bonds, here. Then :mod:`segments` keeps the chains, and the
parts of one between its gaps, together.
"""

import numpy as np

from flexlib.structures.chain import LONGEST_STEP, Chain
from flexlib.structures.periodic import mend_bonds, segment_numbers
from flexlib.trajectories.segments import BrokenFrameError, Pace, SegmentTracker, find_bonds

# Distances between neighbouring C-alpha atoms, in Å.
COLLAPSED = 1.5  # averaging shortens a step, but never to this
BROKEN = 10.0


def _step_lengths(frames: np.ndarray) -> np.ndarray:
    steps = np.diff(frames, axis=1)
    return np.sqrt(np.einsum("fnx,fnx->fn", steps, steps))


class Unwrapper:
    """Makes the successive blocks of a run whole.

    Parameters
    ----------
    chain
        The protein, whole, as the topology has it.
    bodies
        Rows that are superposed together. Only their segments must keep together.
    """

    def __init__(self, chain: Chain, bodies: list[np.ndarray], pace: Pace) -> None:
        self._chain, self._bonds = chain, find_bonds(chain)
        self._last_lengths = np.zeros(len(self._bonds))
        self._box_is_proven = False  # by a bond that it restored
        self._trackers: list[tuple[np.ndarray | slice, SegmentTracker]] = []
        segment = segment_numbers(self._bonds)
        for rows in bodies:
            if segment[rows[0]] == segment[rows[-1]]:
                continue
            watched = np.zeros(len(chain), bool)
            watched[rows] = True
            # A lone body is followed among all the chains, since any may bridge two of its own.
            span = slice(None) if len(bodies) == 1 else np.isin(chain.part, chain.part[rows])
            self._trackers.append((span, SegmentTracker(chain[span], watched[span], pace)))

    def __call__(self, frames: np.ndarray, boxes: np.ndarray) -> None:
        """Mend `frames` (f, n, 3) in place, given their `boxes` (f, 3, 3)."""
        lengths = _step_lengths(frames)
        collapsed = lengths.mean(axis=1) < COLLAPSED
        if collapsed.any():
            raise BrokenFrameError(collapsed.argmax(), "the chain has collapsed")
        stretched = (lengths > LONGEST_STEP) & self._bonds
        if stretched.any():
            restored = mend_bonds(frames, boxes, self._bonds, stretched)
            self._box_is_proven |= bool(restored.any())
            lengths[restored] = 0
            if (stretched & ~restored).any():
                self._check_bonds(lengths)
        self._last_lengths = lengths[-1]
        for span, tracker in self._trackers:
            own = frames[:, span]
            tracker.follow(own, boxes, self._box_is_proven)
            frames[:, span] = own

    def _check_bonds(self, lengths: np.ndarray) -> None:
        """Refuse a bond that snaps. One that opens step by step joined the ends of two chains."""
        before = np.vstack([self._last_lengths, lengths[:-1]])
        snapped = (lengths > BROKEN) & ((before < LONGEST_STEP) | (lengths > before + BROKEN))
        broken = np.argwhere(self._bonds & snapped)
        if len(broken):
            frame, row = broken[0]
            place = f"between {self._chain.name(row)} and {self._chain.name(row + 1)}"
            raise BrokenFrameError(frame, f"the chain breaks {place} ({lengths[frame, row]:.0f} Å)")
