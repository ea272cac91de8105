"""Eq. 1 as MDTraj's users compute it. A script of its own, so that it imports nothing else.

python benchmarks/mdtraj_rmsf.py TOPOLOGY TRAJECTORY
"""

import sys

import mdtraj


def mdtraj_rmsf(topology, trajectory):
    """Load the C-alpha atoms, superpose and average them, and take RMSF about the average, in Å."""
    system = mdtraj.load_topology(topology)
    ca = system.select("protein and name CA")
    run = mdtraj.load(trajectory, top=system, atom_indices=ca)
    run.superpose(run, 0)
    mean = mdtraj.Trajectory(run.xyz.mean(axis=0, dtype=float), run.topology)
    return 10 * mdtraj.rmsf(run, mean)


if __name__ == "__main__":
    print(*mdtraj_rmsf(*sys.argv[1:]), sep="\n")
