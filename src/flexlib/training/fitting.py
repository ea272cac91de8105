"""Fitting models of either kind, in parallel. Finished parts are cached, so a run resumes."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from flexlib import __version__
from flexlib.corpora.protein import Protein
from flexlib.descriptors.sets import SETS
from flexlib.io.cache import cache_key, compute_unless_stored, load_arrays, save_arrays
from flexlib.io.errors import wrap_errors
from flexlib.io.ids import cache_folder
from flexlib.io.progress import progress
from flexlib.models.model import Model
from flexlib.training.regression import fit_machine
from flexlib.training.settings import AnyRecipe, Recipe, SvrRecipe

# A cached fit is keyed on these modules, and on all that they import.
MEMBER_CODE = "flexlib.training.descent"
MACHINE_CODE = "flexlib.training.regression"
_LEAST_SHARE_WITH_BFACTORS = 0.25  # a handful of chains would fit worse than none

Arrays = dict[str, np.ndarray]


class Task(NamedTuple):
    """One model to fit."""

    proteins: Sequence[Protein]
    recipe: AnyRecipe


class _Part(NamedTuple):
    """A member of a spring model or a machine of the paper's: what one worker fits."""

    name: str
    fit: Callable[[], Arrays]
    path: Path


def _cache_path(module: str, *inputs: object) -> Path:
    return cache_folder() / "fits" / f"{cache_key(*inputs, code=[module])}.npz"


def _fit_member(proteins: Sequence[Protein], recipe: Recipe, member: int) -> Arrays:
    with wrap_errors("training the springs model", "needs the 'train' extra", ImportError):
        from flexlib.training.descent import fit_member
    return fit_member(proteins, recipe, member)


def _members(proteins: Sequence[Protein], recipe: Recipe) -> Iterator[_Part]:
    alone = replace(recipe, members=1)  # a member does not depend on how many others there are
    for member in range(recipe.members):
        path = _cache_path(MEMBER_CODE, proteins, alone, member)
        yield _Part(f"member{member}", partial(_fit_member, proteins, alone, member), path)


def _machines(proteins: Sequence[Protein], recipe: SvrRecipe) -> Iterator[_Part]:
    with_bfactors = [protein for protein in proteins if protein.chain.crystallographic]
    for number, able in (15, with_bfactors), (16, proteins):
        if len(able) >= _LEAST_SHARE_WITH_BFACTORS * len(proteins):
            arguments = able, SETS[number], recipe
            path = _cache_path(MACHINE_CODE, *arguments)
            yield _Part(f"set{number}", partial(fit_machine, *arguments), path)


def _parts(task: Task) -> list[_Part]:
    if isinstance(task.recipe, Recipe):
        return list(_members(task.proteins, task.recipe))
    return list(_machines(task.proteins, task.recipe))


def _assemble(task: Task, arrays: dict[str, Arrays]) -> Model:
    proteins, recipe = task
    lengths = [len(protein.chain) for protein in proteins]
    card = {
        "flexlib": __version__,
        "settings": asdict(recipe),
        "ids": [protein.id for protein in proteins],
        "lengths": [min(lengths), max(lengths)],
    }
    if isinstance(recipe, Recipe):
        inputs = {"residues": recipe.residue_inputs, "edges": recipe.edge_inputs}
        return Model("springs", arrays, card | {"inputs": inputs, "context": recipe.context})
    sets = {name: SETS[int(name.removeprefix("set"))] for name in arrays}
    return Model("flexpred", arrays, card | {"inputs": sets, "context": False})


def fit_models(tasks: Sequence[Task], jobs: int = -1) -> list[Model]:
    """A model for each task. They have no calibration yet."""
    parts = [_parts(task) for task in tasks]
    calls = [
        delayed(compute_unless_stored)(part.path, part.fit, save_arrays, load_arrays)
        for own in parts
        for part in own
    ]
    with warnings.catch_warnings():  # joblib takes JAX's compiled code for a memory leak
        warnings.filterwarnings("ignore", "A worker stopped")
        running = Parallel(jobs or -1, return_as="generator", batch_size=1)(calls)
        fitted = iter(list(progress(running, "Fitting", len(calls))))
    return [
        _assemble(task, {part.name: next(fitted) for part in own})
        for task, own in zip(tasks, parts, strict=True)
    ]
