"""Telling the frames of an ensemble from the parts of one structure.

MODEL and END both serve for either: NMR models and MD frames; but also the copies of an assembly,
and chains joined with ``cat``. Frames show the same residues again, in one place or in another
shape. Parts lie side by side.
"""

from collections.abc import Iterator
from itertools import chain, islice, tee
from typing import NamedTuple

import numpy as np

from flexlib.io.errors import FlexlibError
from flexlib.structures.atoms import Atoms, Model, concatenate
from flexlib.structures.geometry import close_pairs, kd_tree, norm, superpose
from flexlib.structures.residues import CALCIUM

_CLASH = 3.0  # Å between C-alpha atoms
_OVERLAP = 0.05  # share of C-alpha atoms that clash, above which two models are in one place
_CONTACT = 10.0  # Å between C-alpha atoms
_RIGID = 0.15  # Å; after a fit, copies differ by no more than the rounding of their coordinates
_MOST_PARTS = 20_000
_MOST_ATOMS = 4_000_000


class Frames(NamedTuple):
    """The frames of a file, and how many of its models make each of them."""

    frames: Iterator[Model]
    parts: int


def join_parts(models: Iterator[Model], source: str) -> Frames:
    """Join the models that are parts of one structure."""
    ahead, models = tee(models)
    parts = _count_parts(ahead, source)
    return Frames(models if parts == 1 else _in_groups(models, parts), parts)


def _in_groups(models: Iterator[Model], size: int) -> Iterator[Model]:
    while group := list(islice(models, size)):
        atoms = concatenate([model.atoms for model in group])
        yield Model(atoms, group[0].box, group[-1].after_end)


def _trace(model: Model) -> Atoms:
    """The C-alpha and phosphorus atoms, since two copies may meet only through their DNA."""
    trace = model.atoms[np.isin(model.atoms.name, ["CA", "P"])]
    return trace[~np.isin(trace.resname, CALCIUM) & np.isfinite(trace.xyz).all(axis=1)]


def _ids(trace: Atoms) -> set[tuple[str, str]]:
    return set(zip(trace.label.tolist(), trace.segment.tolist(), strict=True))


def _count_parts(models: Iterator[Model], source: str) -> int:
    """How many models, from the first, make one structure."""
    first, second = next(models), next(models, None)
    if second is None:
        return 1
    traces = [_trace(first)]
    ids, size = _ids(traces[0]), len(first.atoms)
    certain = 1  # so many are parts whatever follows
    for model in chain([second], models):
        trace = _trace(model)
        if certain == len(traces) and model.after_end and ids.isdisjoint(_ids(trace)):
            certain += 1
        elif not _may_be_part(trace, traces, model.after_end):
            return certain
        traces.append(trace)
        ids |= _ids(trace)
        size += len(model.atoms)
        if size > _MOST_ATOMS or len(traces) > _MOST_PARTS:
            raise FlexlibError(
                f"{source}: past the limit of {_MOST_ATOMS:,} atoms or {_MOST_PARTS:,} parts"
            )
    return len(traces) if certain == len(traces) or _side_by_side(traces) else certain


def _same_residues(one: Atoms, other: Atoms) -> bool:
    return np.array_equal(one.resname, other.resname) and np.array_equal(one.label, other.label)


def _may_be_part(trace: Atoms, earlier: list[Atoms], after_end: bool) -> bool:
    """The quick tests, which the second frame of nearly every ensemble fails."""
    if not len(trace):
        return True
    if not after_end and _same_residues(trace, earlier[0]):
        fitted = superpose(trace.xyz[None], earlier[0].xyz)[0]
        if norm(fitted - earlier[0].xyz).max() > _RIGID:
            return False
    neighbours = kd_tree(np.concatenate([earlier[0].xyz, earlier[-1].xyz]))
    return bool((neighbours.query(trace.xyz)[0] < _CLASH).mean() <= _OVERLAP)


def _side_by_side(traces: list[Atoms]) -> bool:
    """Whether no model lies on another, and repeats of the first are not just far-flung frames."""
    xyz = np.concatenate([trace.xyz for trace in traces])
    model = np.repeat(np.arange(len(traces)), [len(trace) for trace in traces])
    distance, nearest = kd_tree(xyz).query(xyz, k=[2])
    clashes = (distance[:, 0] < _CLASH) & (model[nearest[:, 0] % len(xyz)] != model)
    if (np.bincount(model, clashes) > _OVERLAP * np.bincount(model)).any():
        return False
    if not all(_same_residues(trace, traces[0]) for trace in traces):
        return True
    i, j, _ = close_pairs(xyz, _CONTACT)
    apart = model[i] != model[j]
    return len(np.union1d(model[i[apart]], model[j[apart]])) == len(traces)
