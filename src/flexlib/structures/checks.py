"""Checking that a chain's geometry is possible."""

import numpy as np

from flexlib.io.errors import FlexlibError
from flexlib.structures.chain import LONGEST_STEP, SHORTEST_STEP, Chain
from flexlib.structures.geometry import close_pairs, kd_tree, norm

ANGSTROM_PER_NM = 10
# A stray residue or two earn a note; in a long chain, 1% of its residues do.
_STRAYS, _RESIDUES_PER_STRAY = 2, 100
_CROWDED, _RESIDUES_PER_CROWDED = 6, 50  # the strays, and those that they run into


def check_unit(ca: np.ndarray, source: object) -> None:
    """Refuse coordinates whose typical C-alpha step is not near 3.8 Å."""
    step = float(np.median(norm(np.diff(ca, axis=0))))
    if SHORTEST_STEP < step < LONGEST_STEP:
        return
    in_nm = SHORTEST_STEP < step * ANGSTROM_PER_NM < LONGEST_STEP
    cause = "the coordinates look like nm, not Å" if in_nm else "impossible geometry"
    raise FlexlibError(f"{source}: {cause}: C-alpha atoms are {step:.2f} Å apart, not 3.8")


def check_geometry(body: Chain, source: str) -> list[str]:
    """Refuse overlapping residues, or only note them if they are a stray few."""
    check_unit(body.ca, source)
    to_nearest_other = kd_tree(body.ca).query(body.ca, k=2)[0][:, 1]
    crowded = to_nearest_other < SHORTEST_STEP
    if not crowded.any():
        return []
    problem = f"C-alpha atoms under {SHORTEST_STEP} Å apart at {body.spans(crowded)}"
    most_crowded = max(_CROWDED, len(body) // _RESIDUES_PER_CROWDED)
    most_strays = max(_STRAYS, len(body) // _RESIDUES_PER_STRAY)
    if crowded.sum() > most_crowded or _fewest_strays(body.ca[crowded]) > most_strays:
        raise FlexlibError(f"{source}: impossible geometry: {problem}")
    return [f"{problem}; values there are unreliable"]


def _fewest_strays(ca: np.ndarray) -> int:
    """How many clashes share no residue: at least so many residues are misplaced."""
    clashing: set[int] = set()
    first, second, _ = close_pairs(ca, SHORTEST_STEP)
    for pair in zip(first, second, strict=True):
        if clashing.isdisjoint(pair):
            clashing.update(pair)
    return len(clashing) // 2
