"""The structure from which Eq. 2 measures distances."""

import numpy as np

from flexlib.io.errors import FlexlibError
from flexlib.structures.chain import Chain
from flexlib.structures.checks import check_unit
from flexlib.structures.geometry import norm
from flexlib.structures.periodic import is_periodic, make_whole
from flexlib.structures.reader import Readable, read_topology, source_name
from flexlib.structures.sequences import match_residues
from flexlib.trajectories.fits import FEWEST_FITTED
from flexlib.trajectories.runs import Run
from flexlib.trajectories.segments import find_bonds

_TORN = 20.0  # Å between bonded neighbours; a gap that the alignment misplaced is shorter


def read_reference(run: Run, source: Readable) -> np.ndarray:
    """:func:`matched_reference` for a file or an object, which the run's box may have split."""
    reference = read_topology(source)
    chain = reference.chain
    # A crystal has no box either, and its chains may lie apart, so only a cut bond counts as proof.
    if not is_periodic(reference.box):
        whole = make_whole(chain, run.first_box)
        if find_bonds(whole).sum() > find_bonds(chain).sum():
            chain = whole
    return matched_reference(run, chain, source_name(source))


def matched_reference(run: Run, reference: Chain, source: object = "the reference") -> np.ndarray:
    """The reference's C-alpha atom for each residue of the run (n, 3); NaN where it has none."""
    if np.isnan(reference.ca).any():
        raise FlexlibError(f"{source}: has no coordinates")
    check_unit(reference.ca, source)
    if reference.sequence == run.chain.sequence and (reference.label == run.chain.label).all():
        ours = theirs = np.arange(len(reference))  # spares aligning every chain with every other
    else:
        ours, theirs = match_residues(run.chain, reference)
    if len(theirs) < FEWEST_FITTED:
        raise FlexlibError(f"{run.source}: the reference's sequence does not match this one")
    target, numbers = np.full((len(run.chain), 3), np.nan), np.full(len(run.chain), np.nan)
    target[ours], numbers[ours] = reference.ca[theirs], reference.resnum[theirs]

    bonded = find_bonds(run.chain) & (np.diff(numbers) == 1)
    torn = np.flatnonzero(bonded & (norm(np.diff(target, axis=0)) > _TORN))
    if len(torn):
        place = f"between {run.chain.name(torn[0])} and {run.chain.name(torn[0] + 1)}"
        raise FlexlibError(f"{source}: the chain breaks {place}, and no box mends it")
    return target
