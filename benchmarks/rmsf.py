"""Time ``flexlib.rmsf`` beside MDTraj, as its users run it.

    python benchmarks/rmsf.py [--frames 100 4000] [--no-save]

It needs no data: the runs are the embedded ubiquitin's frames, repeated, alone and in a box of
water. The tables go to data/results/speed, where the manual reads them.
"""

import argparse
import logging
import os
import struct
import sys
import tempfile
import time
import warnings
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import mdtraj
import numpy as np
import pandas as pd
from mdtraj_rmsf import mdtraj_rmsf
from timing import FLEXLIB, clock, cold, save

import flexlib

FORMATS = {"XTC": ".xtc", "DCD": ".dcd", "NetCDF": ".nc"}
FRAME_COUNTS = {".dcd": ("=i", 8), ".nc": (">i", 4)}  # how and where a header holds its count
FRAMES = 100, 4000, 100_000
LARGEST_RUN = 61_000_000  # atoms times frames, or 0.7 GB of DCD; longer runs are left out
WATER_SPACING = 0.31  # nm between molecules, at 1 g/mL
WATER_BOX = 4.5  # nm
WATER_SHAPE = np.array([[0, 0, 0], [0.096, 0, 0], [-0.024, 0.093, 0]])  # nm
SECONDS_PER_CASE = 1.5
AGREEMENT = 0.01  # Å; MDTraj's recipe stops after one fit to the mean


def in_water(protein):
    """The run with a box of jostling water after the protein, as simulations order their atoms."""
    from scipy.spatial.transform import Rotation

    rng = np.random.default_rng(0)
    edge = np.arange(0, WATER_BOX, WATER_SPACING)
    sites = np.stack(np.meshgrid(edge, edge, edge), axis=-1).reshape(-1, 1, 3)
    topology = protein.topology.copy()
    chain = topology.add_chain()
    for _ in sites:
        residue = topology.add_residue("HOH", chain)
        for name in "O", "H1", "H2":
            topology.add_atom(name, mdtraj.element.get_by_symbol(name[0]), residue)
    frames = []
    for xyz in protein.xyz:
        molecules = WATER_SHAPE @ Rotation.random(len(sites), rng).as_matrix()
        water = rng.permutation(sites) + molecules + rng.normal(0, 0.05, sites.shape)
        frames.append(np.vstack([xyz, water.reshape(-1, 3)]))
    cell = protein.unitcell_lengths, protein.unitcell_angles
    return mdtraj.Trajectory(np.array(frames), topology, protein.time, *cell)


def write_run(run, frames, path):
    """`run` repeated to so many frames, by copying its bytes: the writers are slow on long runs."""
    (run + run).save(str(path))
    twice = path.stat().st_size
    run.save(str(path))
    content = path.read_bytes()
    header_size = 2 * len(content) - twice
    header = bytearray(content[:header_size])
    if path.suffix in FRAME_COUNTS:
        layout, offset = FRAME_COUNTS[path.suffix]
        struct.pack_into(layout, header, offset, frames)
    with path.open("wb") as file:
        file.write(header)
        file.writelines([content[header_size:]] * (frames // len(run)))


@contextmanager
def silenced():
    """MDTraj's DCD reader prints from C."""
    sys.stdout.flush()
    saved = os.dup(1)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def warm_pair(topology, path, frames):
    """Median seconds of each, called in turn."""
    with silenced():
        ours = flexlib.rmsf(topology, path)
        assert f"used {frames:,} frames" in ours.attrs["notes"]
        np.testing.assert_allclose(ours.rmsf_mean, mdtraj_rmsf(topology, path), atol=AGREEMENT)
        pairs = []
        while len(pairs) < 3 or np.sum(pairs) < SECONDS_PER_CASE:
            pairs.append([clock(f, topology, path) for f in (flexlib.rmsf, mdtraj_rmsf)])
    return np.median(pairs, axis=0)


def cold_pair(topology, path, repeats):
    """Median seconds and peak MB of each whole command."""
    ours, theirs = (*FLEXLIB, "rmsf"), (sys.executable, "mdtraj_rmsf.py")
    runs = [[cold(*command, topology, path) for command in (ours, theirs)] for _ in range(repeats)]
    return np.median(runs, axis=0).T


def first_call(topology, path):
    """Start the workers, as any earlier call in the same Python would have, and let them load."""
    flexlib.rmsf(topology, path)
    time.sleep(1)


def cases(folder, lengths):
    protein = mdtraj.load(flexlib.example("md.xtc"), top=flexlib.example("md.pdb"))[:100]
    for run in protein, in_water(protein):
        topology = folder / "system.pdb"
        run[0].save(str(topology))
        for name, suffix in FORMATS.items():
            for frames in lengths:
                if frames * run.n_atoms <= LARGEST_RUN:
                    path = folder / f"run{suffix}"
                    write_run(run, frames, path)
                    yield name, run.n_atoms, frames, str(topology), str(path)
                    path.unlink()


def measure(folder, lengths):
    for name, atoms, frames, topology, path in cases(folder, lengths):
        if name == "XTC" and frames > 1000:
            first_call(topology, path)
        warm = warm_pair(topology, path, frames)
        seconds, peaks = cold_pair(topology, path, repeats=3 if warm.sum() < 1 else 1)
        row = {
            "Format": name,
            "Atoms": f"{atoms:,}",
            "Frames": f"{frames:,}",
            "Warm (ms)": f"{1000 * warm[0]:,.0f}",
            "MDTraj warm (ms)": f"{1000 * warm[1]:,.0f}",
            "Times faster": f"{warm[1] / warm[0]:.1f}",
            "Cold (s)": f"{seconds[0]:.2f}",
            "MDTraj cold (s)": f"{seconds[1]:.2f}",
            "Peak MB": f"{peaks[0]:,.0f}",
            "MDTraj peak MB": f"{peaks[1]:,.0f}",
        }
        print(*row.values(), sep="\t", flush=True)
        yield row


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--frames", type=int, nargs="+", default=FRAMES, help="multiples of 100")
    parser.add_argument("--no-save", action="store_true", help="only print the table")
    arguments = parser.parse_args()
    logging.getLogger("flexlib").disabled = True
    warnings.simplefilter("ignore")
    conditions = {
        "Cores": os.cpu_count(),
        "Load from other work": f"{os.getloadavg()[0]:.1f}",
        "MDTraj": version("mdtraj"),
        "Its threads": os.environ.get("OMP_NUM_THREADS", os.cpu_count()),
    }
    with tempfile.TemporaryDirectory() as folder:
        table = pd.DataFrame(measure(Path(folder), arguments.frames))
    print(table.to_string(index=False))
    if not arguments.no_save:
        save(table, "rmsf")
        save(pd.DataFrame([conditions]), "rmsf_conditions")


if __name__ == "__main__":
    main()
