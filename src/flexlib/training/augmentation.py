"""Random changes to a training protein, towards the files that users bring."""

from dataclasses import replace

import numpy as np

from flexlib.corpora.simulated import Simulated
from flexlib.structures.chain import Chain
from flexlib.structures.molecule import Molecule
from flexlib.structures.residues import OXYGEN
from flexlib.training.settings import Recipe

_MOST_TRIMMED = 3  # residues at each end
_HIDE_SIDE_CHAINS = 0.25  # as a share of how often all atoms but C-alpha are hidden
_SOME_OR_ALL = 0.1, 1.0  # the share of residues that then lose theirs


def augment(example: Simulated, recipe: Recipe, rng: np.random.Generator) -> Simulated:
    """Hide residues and atoms, and shake the rest."""
    if rng.random() < recipe.trim_ends:
        example = _trim_ends(example, rng)
    chain = _hide_atoms(example.molecule.chain, recipe.hide_atoms, rng)
    shift = rng.normal(size=chain.atoms.shape) * recipe.noise * rng.random()
    shift[example.molecule.missing] = 0
    shaken = replace(chain, atoms=chain.atoms + shift)
    return Simulated(replace(example.molecule, chain=shaken), example.rmsf)


def _trim_ends(example: Simulated, rng: np.random.Generator) -> Simulated:
    """The resolved residues less a few at each end, as in a file with no sequence record."""
    resolved = np.flatnonzero(example.resolved)
    first, last = rng.integers(_MOST_TRIMMED + 1, size=2)
    kept = resolved[first : len(resolved) - last]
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
