"""What a molecule's residues are superposed on, by default and under each ``--fit``.

An RMSF is a distance from a mean position, so it depends on what is held still. A fit on a floppy
tail, or on two domains that a linker joins, makes a rigid core seem to move.
"""

from collections.abc import Sequence
from copy import copy

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import cKDTree

from flexlib.elastic.solver import Network
from flexlib.elastic.superposition import Fit
from flexlib.io.errors import FlexlibError
from flexlib.structures.chain import MIN_RESIDUES, Chain, join
from flexlib.structures.geometry import close_pairs
from flexlib.structures.molecule import Molecule, SelectedMolecule
from flexlib.structures.selection import selection_mask
from flexlib.structures.tails import loose_tails
from flexlib.trajectories.fits import FEWEST_FITTED

_CONTACT = 8.0  # Å between C-alpha atoms, or from one to a partner's bead
_SHORTEST_FREE_END = 6  # residues; a longer end would lever the core about, were it fitted
_UNFITTED = -1


def default_fit(molecule: Molecule, units: Sequence[np.ndarray]) -> Fit:
    """Superpose each of `units`, which are masks, on its ordered residues but for free ends.

    Parts of a unit that only disorder joins are each fitted on themselves. A unit with no ordered
    part is fitted on everything, unless it is a short peptide, which moves with what it binds.
    """
    part = _ordered_parts(molecule)
    firm = molecule.ordered.copy()
    if firm.any():
        trace = molecule.chain if firm.all() else molecule.chain[firm]
        firm[np.flatnonzero(firm)] = ~loose_tails(trace, molecule.beads, _SHORTEST_FREE_END)
    groups = []
    for unit in units:
        ordered = np.flatnonzero(unit & firm)
        parts = [ordered[part[ordered] == label] for label in np.unique(part[ordered])]
        groups += _large_enough(parts) or _large_enough([np.flatnonzero(unit)])
    return fit_on_groups(molecule.chain, groups)


def whole_fit(molecule: Molecule, units: Sequence[np.ndarray]) -> Fit:
    """Superpose each of `units` on all its residues, missing and disordered ones too."""
    return fit_on_groups(molecule.chain, _large_enough([np.flatnonzero(unit) for unit in units]))


def selected_residues(
    molecules: Sequence[SelectedMolecule], selection: str, source: str
) -> list[np.ndarray]:
    """For each molecule, a mask of the file's own residues that a selection names."""
    in_file = [~molecule.copy & ~molecule.missing for molecule in molecules]
    chains = [molecule.chain[own] for molecule, own in zip(molecules, in_file, strict=True)]
    try:
        named = selection_mask(join(chains), selection, "--fit")
    except FlexlibError as error:
        hint = "--fit takes all, chain, domain, or residues of the molecule"
        raise FlexlibError(f"{source}: {error}; {hint}") from None

    masks, bounds = [], np.cumsum([len(chain) for chain in chains])[:-1]
    for chain, own, chosen in zip(chains, in_file, np.split(named, bounds), strict=True):
        if chosen.sum() < FEWEST_FITTED:
            raise FlexlibError(
                f"{source}: a fit needs {FEWEST_FITTED} residues of each molecule, and "
                f"{selection!r} has {chosen.sum()} of {chain.spans(np.ones(len(chain), bool), 3)}; "
                "name more, or choose one molecule with --chain"
            )
        masks.append(np.zeros(len(own), bool))
        masks[-1][own] = chosen
    return masks


def fit_on_groups(chain: Chain, groups: Sequence[np.ndarray]) -> Fit:
    """Superpose on each array of rows. Any other residue moves with the nearest of them.

    Nearest is along the residue's chain; for a chain with no fitted residue, it is in space.
    """
    group = np.full(len(chain), _UNFITTED)
    for label, rows in enumerate(groups or [np.arange(len(chain))]):
        group[rows] = label
    fitted = group != _UNFITTED
    if fitted.all():
        return Fit(group, fitted)

    for own in chain.parts():
        loose, anchors = np.flatnonzero(own & ~fitted), np.flatnonzero(own & fitted)
        if len(anchors):
            midpoints = (anchors[:-1] + anchors[1:]) / 2
            group[loose] = group[anchors[np.searchsorted(midpoints, loose)]]
        else:
            distance, nearest = cKDTree(chain.ca[fitted]).query(chain.ca[loose])
            group[loose] = group[fitted][nearest[distance.argmin()]]
    return Fit(group, fitted)


def superposed_network(
    network: Network, molecule: Molecule, fit: Fit, trusted: np.ndarray
) -> Network:
    """A molecule's network under a fit, which reads the coordinates of `trusted` residues only."""
    if fit.fitted.all() and np.ptp(fit.group) == 0 and len(molecule.beads) == 0:
        return network  # fitted so already
    network = copy(network)
    positions = _anchored_positions(molecule.chain, trusted, fit.group)
    network.xyz = np.vstack([positions, molecule.beads])
    return network.superposed(fit)


def _anchored_positions(chain: Chain, trusted: np.ndarray, group: np.ndarray) -> np.ndarray:
    """C-alpha positions, with those not `trusted` moved onto a line between those that are.

    A fit turns a whole group, and moves each residue by its distance from the centre. For a tail
    that distance is arbitrary and must not set its RMSF, so a tail is put where it is attached.
    """
    xyz = chain.ca.copy()
    starts = np.flatnonzero((np.diff(chain.part) != 0) | (np.diff(group) != 0)) + 1
    for rows in np.split(np.arange(len(chain)), starts):
        anchors = rows[trusted[rows]]
        if 0 < len(anchors) < len(rows):
            xyz[rows] = np.column_stack([np.interp(rows, anchors, x) for x in xyz[anchors].T])
    return xyz


def _large_enough(groups: list[np.ndarray]) -> list[np.ndarray]:
    """A fit on a handful of residues takes away nearly all their motion."""
    return [rows for rows in groups if len(rows) >= MIN_RESIDUES]


def _ordered_parts(molecule: Molecule) -> np.ndarray:
    """A label for each residue, shared by ordered ones that contacts or partners join."""
    chain, ordered = molecule.chain, np.flatnonzero(molecule.ordered)
    part = np.zeros(len(chain), int)
    bonded = chain.linked & molecule.ordered[:-1] & molecule.ordered[1:]
    if bonded.sum() >= len(ordered) - 1:  # one unbroken stretch, or none
        return part
    xyz = np.vstack([chain.ca[ordered], molecule.beads])
    i, j, _ = close_pairs(xyz, _CONTACT)
    contacts = sparse.csr_array((np.ones(len(i), bool), (i, j)), shape=(len(xyz), len(xyz)))
    part[ordered] = csgraph.connected_components(contacts, directed=False)[1][: len(ordered)]
    return part
