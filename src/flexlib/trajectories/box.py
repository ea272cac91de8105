"""Making a protein whole across the periodic box, with no bonds to go by."""

import numpy as np
from scipy.spatial import cKDTree

from flexlib.structures.chain import LONGEST_STEP
from flexlib.structures.geometry import norm

_IMAGES = np.stack(np.meshgrid(*[[0, -1, 1]] * 3), axis=-1).reshape(-1, 3)


def periodic(boxes: np.ndarray) -> np.ndarray:
    """Which boxes (f, 3, 3) are real. Files with no box write zeros, or a 1 Å placeholder."""
    return boxes.diagonal(axis1=1, axis2=2).min(axis=1) > 2 * LONGEST_STEP


def jumps(steps: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The lattice vectors to take off short `steps` that appear long."""
    return np.rint(steps @ np.linalg.inv(boxes)) @ boxes


class Unwrapper:
    """Follows the chain from one C-alpha to the next, which is always the nearest image.

    Unbonded runs (other chains, the far side of a gap) hang on their closest contact with those
    already placed, as found in the first frame.
    """

    def __init__(self, ca: np.ndarray, box: np.ndarray) -> None:
        steps = np.diff(ca, axis=0)
        breaks = np.flatnonzero(norm(steps - jumps(steps, box)) > LONGEST_STEP) + 1
        # Frames that are mostly breaks are no protein, and are refused later.
        waiting = np.split(np.arange(len(ca)), breaks if len(breaks) < len(ca) / 2 else [])
        self._ties: list[tuple[np.ndarray, int, int]] = []
        ca = self._along_chain(ca[None], box[None])[0]
        newest = waiting.pop(0)
        best: dict[int, tuple[float, int, int]] = {}
        while waiting:
            tree = cKDTree(ca[newest])
            for run in waiting:
                offset = ca[run].mean(axis=0) - ca[newest].mean(axis=0)
                shifts = _IMAGES @ box - jumps(offset, box)
                distance, nearest = tree.query(ca[run] + shifts[:, None])
                image, row = np.unravel_index(distance.argmin(), distance.shape)
                option = distance[image, row], int(run[row]), int(newest[nearest[image, row]])
                best[run[0]] = min(best.get(run[0], option), option)
            newest = waiting.pop(int(np.argmin([best[run[0]][0] for run in waiting])))
            self._ties.append((newest, *best[newest[0]][1:]))

    @staticmethod
    def _along_chain(frames: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        steps = np.diff(frames, axis=1, prepend=frames[:, :1])
        return frames - np.cumsum(jumps(steps, boxes), axis=1)

    def __call__(self, frames: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """Whole copies of `frames` (f, n, 3), given their box vectors (f, 3, 3)."""
        whole = self._along_chain(frames, boxes)
        for run, own, anchor in self._ties:
            whole[:, run] -= jumps(whole[:, [own]] - whole[:, [anchor]], boxes)
        return whole
