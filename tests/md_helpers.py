"""Runs made from the embedded examples: turned, wrapped, fitted and saved in any format."""

import warnings

import mdtraj
import numpy as np
from scipy.spatial.transform import Rotation

from flexlib import example, rmsf

VALUES = ["rmsf_mean", "rmsf_ref"]
TOPOLOGY, TRAJECTORY = example("md.pdb"), example("md.xtc")
DIMER = example("dimer_ca.pdb"), example("dimer.xtc")
EXPECTED = rmsf(TOPOLOGY, TRAJECTORY)
UBIQUITIN = mdtraj.load(TRAJECTORY, top=TOPOLOGY)
FRAMES = UBIQUITIN.xyz.astype(float) * 10
CA = UBIQUITIN.topology.select("name CA")
PROTEASE = mdtraj.load(DIMER[1], top=DIMER[0]).xyz.astype(float) * 10

SHAPES = {
    "cube": [1, 1, 1, 90, 90, 90],
    "brick": [1, 1.2, 1.5, 90, 90, 90],
    "dodecahedron": [1, 1, 1, 60, 60, 90],
    "octahedron": [1, 1, 1, 109.4712, 109.4712, 109.4712],
    "hexagonal": [1, 1, 1.1, 90, 90, 120],
}


def dimensions(shape, length):
    return np.multiply(SHAPES[shape], [length] * 3 + [1] * 3)


def vectors(box):
    return np.array(mdtraj.utils.lengths_and_angles_to_box_vectors(*box), float)


def wrapped(frames, box, molecules=None):
    """Put each atom in the box; or each molecule's centre, given the molecule of each atom."""
    points = frames.copy()
    for molecule in [] if molecules is None else np.unique(molecules):
        own = molecules == molecule
        points[:, own] = frames[:, own].mean(axis=1, keepdims=True)
    return frames - np.floor(points @ np.linalg.inv(vectors(box))) @ vectors(box)


def tumbled(frames, seed=0, degrees=None, drift=100):
    """Turned at random, or by a random walk of so many degrees a frame; and moved about."""
    rng = np.random.default_rng(seed)
    turns = Rotation.random(len(frames), rng).as_matrix()
    if degrees is not None:
        steps = Rotation.from_rotvec(
            rng.normal(0, degrees / 3**0.5, (len(frames), 3)), degrees=True
        )
        for t, step in enumerate(steps.as_matrix()[1:], 1):
            turns[t] = turns[t - 1] @ step
    centred = frames - frames.mean(axis=1, keepdims=True)
    return centred @ turns + rng.uniform(-drift, drift, (len(frames), 1, 3))


def fitted(frames, target, rows=slice(None)):
    """Each frame superposed on `target` by SciPy, on the given rows."""
    centre, result = target[rows].mean(axis=0), []
    for xyz in frames:
        xyz = xyz - xyz[rows].mean(axis=0)
        result.append(Rotation.align_vectors(target[rows] - centre, xyz[rows])[0].apply(xyz))
    return np.array(result) + centre


def plain_rmsf(frames, rows=slice(None)):
    """Eq. 1 with none of flexlib's code."""
    for _ in range(6):
        frames = fitted(frames, frames[0] if _ == 0 else frames.mean(axis=0), rows)
    return np.sqrt(frames.var(axis=0).sum(axis=1))


def trace_pdb(path, ca, sizes, box=None, numbers=None):
    """C-alpha atoms as chains A, B and so on, of the given sizes."""
    lines = []
    if box is not None:
        lines.append("CRYST1{:9.3f}{:9.3f}{:9.3f}{:7.2f}{:7.2f}{:7.2f} P 1".format(*box))
    labels = np.repeat(list("ABCDEFGH"[: len(sizes)]), sizes)
    if numbers is None:
        numbers = np.concatenate([np.arange(1, size + 1) for size in sizes])
    for serial, (label, number, xyz) in enumerate(zip(labels, numbers, ca, strict=True), 1):
        position = "{:8.3f}{:8.3f}{:8.3f}".format(*xyz)
        lines.append(f"ATOM  {serial:5}  CA  ALA {label}{number:4}    {position}  1.00  0.00")
    path.write_text("\n".join([*lines, "END", ""]), encoding="utf-8")
    return path


def write(path, frames, box=None, topology=None):
    """Save frames (f, n, 3) in Å with MDTraj. Text formats need a `topology`."""
    if topology is None:
        topology = mdtraj.Topology()
        residue = topology.add_residue("UNK", topology.add_chain())
        for _ in range(frames.shape[1]):
            topology.add_atom("C", mdtraj.element.carbon, residue)
    run = mdtraj.Trajectory(frames / 10, topology)
    if box is not None:
        run.unitcell_lengths = np.tile(np.divide(box[:3], 10), (len(run), 1))
        run.unitcell_angles = np.tile(box[3:], (len(run), 1))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        run.save(str(path))
    return path


def assert_same(table, expected, atol=0.002, columns=VALUES):
    np.testing.assert_allclose(table[columns], expected[columns], atol=atol)
