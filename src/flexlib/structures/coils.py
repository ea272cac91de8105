"""Rough C-alpha positions for residues that have no coordinates.

They are no model of the missing part. They say about how far from the body it reaches, which a
superposition on the whole chain feels.
"""

from dataclasses import replace

import numpy as np

from flexlib.structures.chain import Chain
from flexlib.structures.geometry import norm, unit
from flexlib.structures.residues import CA

STEP = 3.8  # Å between bonded C-alpha atoms
_COIL_RISE = 2.0  # Å a residue along the axis of a built end
_COIL_TURN = np.radians(70)  # a residue about that axis
_COIL_RADIUS = np.sqrt(STEP**2 - _COIL_RISE**2) / (2 * np.sin(_COIL_TURN / 2))
_SLACK = 1.1  # a gap may be this much longer than its residues, stretched


def build_missing(chain: Chain) -> Chain:
    """Place each C-alpha atom that is NaN: on a coil at an end, on an arc across a gap.

    Both lead away from the centre of their own chain. A gap that its residues cannot span stays a
    break, with a coil on each side. Every chain needs one residue with coordinates.
    """
    ca = chain.ca.copy()
    for own in chain.parts():
        if np.isnan(ca[own]).any():
            ca[own] = _complete(ca[own])
    atoms = chain.atoms.copy()
    atoms[:, CA] = ca
    return replace(chain, atoms=atoms)


def _complete(ca: np.ndarray) -> np.ndarray:
    placed = np.flatnonzero(~np.isnan(ca[:, 0]))
    body = ca[placed]
    first, last = placed[0], placed[-1]
    ca[:first] = _coil(ca[first], body, first)[::-1]
    ca[last + 1 :] = _coil(ca[last], body, len(ca) - last - 1)
    for index in np.flatnonzero(np.diff(placed) > 1):
        before, after = placed[index], placed[index + 1]
        ca[before + 1 : after] = _bridge(ca[before], ca[after], body, after - before - 1)
    return ca


def _across(axis: np.ndarray, *hints: np.ndarray) -> np.ndarray:
    """A direction at right angles to `axis`, as near as can be to the first hint that gives one."""
    options = np.vstack([*hints, np.eye(3)])
    options -= np.outer(options @ axis, axis)
    return unit(options[np.argmax(norm(options) > 1e-3)])


def _coil(anchor: np.ndarray, body: np.ndarray, count: int) -> np.ndarray:
    """`count` points on a helix that starts at `anchor` and points away from `body`."""
    axis = _across(np.zeros(3), anchor - body.mean(axis=0))
    sideways = _across(axis, body[len(body) // 2] - anchor)
    steps = np.arange(1, count + 1)[:, None]
    angle = steps * _COIL_TURN
    circle = (np.cos(angle) - 1) * sideways + np.sin(angle) * np.cross(axis, sideways)
    return anchor + steps * _COIL_RISE * axis + _COIL_RADIUS * circle


def _bridge(start: np.ndarray, end: np.ndarray, body: np.ndarray, count: int) -> np.ndarray:
    """`count` points between `start` and `end`, on a circle that bulges away from `body`."""
    span, steps = norm(end - start), count + 1
    if span > _SLACK * STEP * steps:
        half = count // 2
        return np.vstack([_coil(start, body, count - half), _coil(end, body, half)[::-1]])

    # Each step turns the chain by the same angle; the more it turns, the closer the ends come.
    turns = np.linspace(2 * np.pi / steps, 1e-4, 200)
    spans = STEP * np.sin(steps * turns / 2) / np.sin(turns / 2)
    turn = np.interp(span, spans, turns)
    forward = unit(end - start)
    outward = _across(forward, (start + end) / 2 - body.mean(axis=0))
    heading = turn * (count / 2 - np.arange(count))[:, None]
    moves = np.cos(heading) * forward + np.sin(heading) * outward
    return start + max(STEP, span / steps) * np.cumsum(moves, axis=0)
