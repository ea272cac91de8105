"""Random changes to a training protein, towards the files that users bring."""

from dataclasses import replace

import numpy as np

from flexlib.corpora.simulated import Simulated, with_missing
from flexlib.structures.chain import Chain
from flexlib.structures.molecule import Molecule
from flexlib.structures.residues import OXYGEN
from flexlib.training.settings import Recipe

_MOST_AT_END = 3  # residues
_LOOP_LENGTHS = 2, 9
_HIDE_SIDE_CHAINS = 0.25  # as a share of how often all atoms but C-alpha are hidden
_SOME_OR_ALL = 0.1, 1.0  # the share of residues that then lose theirs


def augment(example: Simulated, recipe: Recipe, rng: np.random.Generator) -> Simulated:
    """Hide residues and atoms, and shake the rest."""
    if rng.random() < recipe.hide_ends:
        example = _hide(example, _ends(example, rng))
    if rng.random() < recipe.hide_loop:
        example = _hide(example, _mobile_stretch(example, rng))
    if rng.random() < recipe.hide_sequence:
        example = _keep(example, example.resolved)
    if rng.random() < recipe.trim_ends:
        example = _keep(example, ~_ends(example, rng) & example.resolved)
    chain = _hide_atoms(example.molecule.chain, recipe.hide_atoms, rng)
    shift = rng.normal(size=chain.atoms.shape) * recipe.noise * rng.random()
    shift[example.molecule.missing] = 0
    shaken = replace(chain, atoms=chain.atoms + shift)
    return Simulated(replace(example.molecule, chain=shaken), example.rmsf)


def _ends(example: Simulated, rng: np.random.Generator) -> np.ndarray:
    """A few residues at each end of what is resolved."""
    resolved = np.flatnonzero(example.resolved)
    first, last = rng.integers(_MOST_AT_END + 1, size=2)
    ends = np.zeros(len(example.rmsf), bool)
    ends[resolved[:first]] = True
    ends[resolved[len(resolved) - last :]] = True
    return ends


def _mobile_stretch(example: Simulated, rng: np.random.Generator) -> np.ndarray:
    """A stretch about a residue that is drawn by its mobility, as a crystal would lose it."""
    odds = np.nan_to_num(example.rmsf) ** 3 * example.resolved
    centre = rng.choice(len(odds), p=odds / odds.sum())
    length = min(rng.integers(*_LOOP_LENGTHS), example.resolved.sum() // 5)
    return np.abs(np.arange(len(odds)) - centre + 0.25) < length / 2


def _hide(example: Simulated, hidden: np.ndarray) -> Simulated:
    molecule = example.molecule
    missing = molecule.missing | hidden
    return Simulated(with_missing(molecule.chain, missing, molecule.disordered), example.rmsf)


def _keep(example: Simulated, kept: np.ndarray) -> Simulated:
    whole = example.molecule
    part = Molecule(whole.chain[kept], whole.missing[kept], whole.disordered[kept], whole.beads)
    return Simulated(part, example.rmsf[kept])


def _hide_atoms(chain: Chain, chance: float, rng: np.random.Generator) -> Chain:
    draw = rng.random()
    if draw < chance:
        return chain.trace()
    atoms = chain.atoms.copy()
    if draw < chance * (1 + _HIDE_SIDE_CHAINS):
        affected = rng.random(len(atoms)) < rng.choice(_SOME_OR_ALL)
        first_hidden = OXYGEN + rng.integers(3)  # O, C-beta or the atom after it
        atoms[affected, first_hidden:] = np.nan
    return replace(chain, atoms=atoms)
