"""Time flexlib beside its peers, and on large and many inputs.

    python benchmarks/speed.py CORPORA [SECTION...]

CORPORA holds atlas/, and has structures/ and trajectories/ beside it. Each section writes its
table to data/results/speed, where the manual reads it.
"""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from importlib.metadata import version
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from scipy.linalg import inv

import flexlib
from flexlib.elastic.classic import gnm
from flexlib.elastic.solver import GROUND, rigid_motions
from flexlib.models.springs.forward import predict_stiffness
from flexlib.models.springs.graph import build_graph
from flexlib.structures.chain import join
from flexlib.structures.writer import write_structure

HERE = Path(__file__).resolve().parent
OUT = HERE.parent / "data/results/speed"
FLEXLIB = [sys.executable, "-m", "flexlib"]
# A small parent, since on Linux a child's peak memory starts from that of the process it forks.
MEASURE = (
    "import resource, subprocess, sys, time; start = time.perf_counter(); "
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def cold(*command):
    """Seconds and peak MB of a command."""
    line = [sys.executable, "-c", MEASURE, *map(str, command)]
    seconds, peak = subprocess.run(line, cwd=HERE, check=True, capture_output=True).stdout.split()
    return float(seconds), float(peak) / (1024**2 if sys.platform == "darwin" else 1024)


def clock(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def warm(function, *arguments):
    times = [clock(function, *arguments)]
    while len(times) < 3 or (sum(times) < 1.5 and len(times) < 50):
        times.append(clock(function, *arguments))
    return np.median(times[1:])


def row(work, size, ours, theirs):
    times = {"flexlib (ms)": ours, "Peer (ms)": theirs}
    shown = {name: f"{1000 * t:,.{1 if t < 0.1 else 0}f}" for name, t in times.items()}
    shown = {name: "under 0.1" if text == "0.0" else text for name, text in shown.items()}
    return {"Work": work, "Size": size, **shown, "Times faster": f"{theirs / ours:.1f}"}


def both_cold(work, size, command, call, *paths, repeats=3):
    script = f"import peers; peers.{call}(*{list(map(str, paths))})"
    pairs = [
        (cold(*FLEXLIB, command, *paths)[0], cold(sys.executable, "-c", script)[0])
        for _ in range(repeats)
    ]
    return row(work, size, *np.median(pairs, axis=0))


def chains(corpora):
    """Ubiquitin, and the complete ATLAS chains nearest to 250 and 600 residues."""
    corpus, found = (
        flexlib.open_corpus(corpora / "atlas"),
        [flexlib.read_structure(flexlib.example()).chains[0]],
    )
    for size in 250, 600:
        nearest = (corpus.proteins.length.astype(int) - size).abs().sort_values(kind="stable")
        options = (corpus.protein(name).chain for name in nearest.index)
        found.append(next(c for c in options if c.complete.all() and c.linked.all()))
    return found


def repeated(trajectory, frames, target, total):
    """XTC frames stand alone, so a file joined to itself is a longer run."""
    with target.open("wb") as file:
        for _ in range(round(total / frames)):
            file.write(trajectory.read_bytes())
    return target


def machine(corpora, folder):
    info = Path("/proc/cpuinfo").read_text().splitlines() if sys.platform == "linux" else []
    processor = next((x.split(": ")[1] for x in info if "model name" in x), platform.processor())
    tools = ", ".join(
        f"{n} {version(n)}" for n in ("numpy", "scipy", "ProDy", "biopython", "MDAnalysis")
    )
    yield {
        "Hardware": f"{processor}, {os.cpu_count()} cores",
        "Software": f"Python {platform.python_version()}, {tools}",
    }


def against_peers(corpora, folder):
    inputs = [
        (f"{len(c)} residues", c, peers.write_clean(c, folder / f"{len(c)}.pdb"))
        for c in chains(corpora)
    ]
    for size, _, path in inputs:
        yield row(
            "Prediction against ANM, warm",
            size,
            warm(flexlib.predict, path),
            warm(peers.prody_anm, path),
        )
    for size, _, path in inputs:
        yield both_cold(
            "Prediction against ANM, cold", size, "predict", "prody_anm", path, repeats=5
        )
    for size, _, path in inputs:
        yield row(
            "All features, warm", size, warm(flexlib.features, path), warm(peers.all_features, path)
        )
    for size, _, path in inputs:
        yield both_cold("All features, cold", size, "features", "all_features", path, repeats=1)
    for size, chain, _ in inputs:
        yield row(
            "GNM at 16 Å, warm", size, warm(gnm, chain.ca, 16), warm(peers.prody_gnm, chain.ca, 16)
        )
    runs = corpora.parent / "trajectories"
    for size, topology, trajectory, frames in [
        ("602 atoms", flexlib.example("md.pdb"), flexlib.example("md.xtc"), 201),
        ("2,504 atoms", runs / "lysozyme.pdb", runs / "lysozyme.xtc", 51),
    ]:
        paths = topology, repeated(trajectory, frames, folder / f"{frames}.xtc", 10_000)
        work = "RMSF of 10,000 frames"
        yield row(
            f"{work}, warm", size, warm(flexlib.rmsf, *paths), warm(peers.mdanalysis_rmsf, *paths)
        )
        yield both_cold(f"{work}, cold", size, "rmsf", "mdanalysis_rmsf", *paths, repeats=1)


def frames(corpora, folder):
    for total in 1000, 10_000, 100_000:
        path = repeated(flexlib.example("md.xtc"), 201, folder / "long.xtc", total)
        seconds, peak = cold(*FLEXLIB, "rmsf", flexlib.example("md.pdb"), path)
        yield {
            "Frames of ubiquitin": f"{total:,}",
            "Seconds": f"{seconds:.1f}",
            "Peak MB": f"{peak:.0f}",
        }


def against_dense(body):
    graph, frame = build_graph(body)
    stiffness, n = predict_stiffness(flexlib.load_model().members, graph)[0], len(body)
    hessian, (i, j) = np.zeros((n, 3, n, 3)), frame.pairs.T
    hessian[i, :, j] = hessian[j, :, i] = -frame.springs(stiffness.astype(float))
    hessian[range(n), :, range(n)] = GROUND * np.eye(3) - hessian.sum(axis=2)
    covariance, rigid = inv(hessian.reshape(3 * n, -1), assume_a="pos"), rigid_motions(frame.xyz)
    for _ in range(2):
        covariance = (covariance - rigid @ (rigid.T @ covariance)).T
    exact = covariance.diagonal().reshape(n, 3).sum(axis=1)
    return np.corrcoef(np.sqrt([exact, frame.network(stiffness).variance()]))[0, 1]


def stacked(assembly, count):
    """Copies of an assembly in a square, each pushed towards the others until they touch."""
    from scipy.spatial import cKDTree

    copies = [assembly]
    for index, direction in enumerate([(1, 0, 0), (0, 1, 0), (0, 0, 1)][: count - 1], 1):
        tree, step = cKDTree(join(copies).ca), np.array(direction)
        reach = next(
            d
            for d in range(400, 0, -1)
            if tree.query(assembly.ca + d * step, distance_upper_bound=5)[0].min() < 5
        )
        copies.append(
            replace(
                assembly,
                atoms=assembly.atoms + reach * step,
                label=assembly.label + str(index),
                part=assembly.part + 999 * index,
            )
        )
    return join(copies)


def sizes(corpora, folder):
    entry = flexlib.read_structure(corpora.parent / "structures/7dde.cif.gz").chains
    middle = entry[0].ca.mean(axis=0)
    assembly = stacked(
        join(sorted(entry, key=lambda c: np.linalg.norm(c.ca.mean(axis=0) - middle))), 4
    )
    for size in 100, 525, 2100, 6300, 20_000:
        body, path = assembly[:size], folder / "body.cif"
        write_structure(body, body.bcolumn, path)
        record = {"Residues": f"{size:,}"}
        for command in "predict", "features":
            seconds, peak = cold(*FLEXLIB, command, path, "--together")
            record |= {f"{command} (s)": f"{seconds:.1f}", f"{command} (MB)": f"{peak:,.0f}"}
        yield record | {"r with dense": f"{against_dense(body):.6f}" if size < 3000 else ""}


def batch(corpora, folder):
    sources = sorted((corpora / "atlas/structures").iterdir())
    for count, jobs in (2000, 1), (2000, 2), (10_000, 2):
        (folder / str(count)).mkdir(exist_ok=True)
        for index, source in enumerate(islice(cycle(sources), count)):
            shutil.copyfile(source, folder / str(count) / f"{index}.pdb.gz")
        output = folder / "out.parquet"
        seconds, peak = cold(*FLEXLIB, "predict", folder / str(count), "-o", output, "--jobs", jobs)
        yield {
            "Structures": f"{count:,}",
            "Workers": jobs,
            "Seconds": f"{seconds:.0f}",
            "Per second": f"{count / seconds:.0f}",
            "Peak MB": f"{peak:.0f}",
        }
    proteome = seconds * 20_000 * 550 / len(pd.read_parquet(output, columns=["rmsf"]))
    yield {"Structures": "A proteome, derived", "Workers": jobs, "Seconds": f"{proteome:.0f}"}


def reports(corpora, folder):
    chain = chains(corpora)[1]
    for label, *arguments in [
        (f"{len(chain)} residues", peers.write_clean(chain, folder / "x.pdb")),
        ("7DDE as one body", corpora.parent / "structures/7dde.cif.gz", "--together"),
    ]:
        seconds = cold(*FLEXLIB, "report", *arguments, "-o", folder / "x.html")[0]
        yield {
            "Report": label,
            "Seconds": f"{seconds:.0f}",
            "File (MB)": f"{(folder / 'x.html').stat().st_size / 1e6:.1f}",
        }


SECTIONS = {
    "machine": machine,
    "peers": against_peers,
    "frames": frames,
    "sizes": sizes,
    "batch": batch,
    "reports": reports,
}


def main(corpora, *chosen):
    flexlib.io.errors.log.disabled = True
    OUT.mkdir(exist_ok=True)
    for name in chosen or SECTIONS:
        with tempfile.TemporaryDirectory() as folder:
            table = pd.DataFrame(SECTIONS[name](Path(corpora).resolve(), Path(folder)))
        table.to_csv(OUT / f"{name}.tsv", sep="\t", index=False)
        print(table.fillna("").to_string(index=False), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
