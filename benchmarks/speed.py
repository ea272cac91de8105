"""Time flexlib beside its peers, and on large and many inputs. For trajectories, see rmsf.py.

    python benchmarks/speed.py CORPORA [TABLE...] [--no-save]

CORPORA holds atlas/, and has structures/ beside it. Each table goes to data/results/speed, where
the manual reads it.
"""

import argparse
import logging
import os
import platform
import shutil
import sys
import tempfile
from dataclasses import replace
from importlib.metadata import version
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from scipy.linalg import inv
from scipy.spatial import cKDTree
from timing import FLEXLIB, cold, save, warm

import flexlib
from flexlib.elastic.classic import gnm
from flexlib.elastic.solver import GROUND
from flexlib.elastic.superposition import rigid_motions
from flexlib.elastic.threads import single_thread
from flexlib.models.springs.graph import build_graph
from flexlib.structures.chain import join
from flexlib.structures.molecule import Molecule
from flexlib.structures.writer import write_models

CHAIN_LENGTHS = 250, 600
ASSEMBLY_SIZES = 100, 525, 2100, 6300, 20_000
LARGEST_DENSE = 3000  # residues
BATCHES = (2000, 1), (2000, 2), (10_000, 2)  # structures and workers
PROTEOME_RESIDUES = 20_000 * 550
GNM_CUTOFF = 16  # Å
TOUCHING, FARTHEST = 5, 400  # Å


def milliseconds(seconds):
    if seconds < 5e-5:
        return "under 0.1"
    return f"{1000 * seconds:.1f}" if seconds < 0.1 else f"{1000 * seconds:,.0f}"


def row(work, size, ours, theirs):
    times = {"flexlib (ms)": milliseconds(ours), "Peer (ms)": milliseconds(theirs)}
    return {"Work": work, "Size": size, **times, "Times faster": f"{theirs / ours:.1f}"}


def both_cold(work, size, command, call, *paths, repeats=3):
    script = f"import peers; peers.{call}(*{list(map(str, paths))})"
    pairs = [
        (cold(*FLEXLIB, command, *paths)[0], cold(sys.executable, "-c", script)[0])
        for _ in range(repeats)
    ]
    return row(work, size, *np.median(pairs, axis=0))


def chains(corpora):
    """Ubiquitin, and the complete ATLAS chains nearest to 250 and 600 residues."""
    corpus = flexlib.open_corpus(corpora / "atlas")
    found = [flexlib.read_structure(flexlib.example()).chains[0]]
    for size in CHAIN_LENGTHS:
        nearest = (corpus.proteins.length.astype(int) - size).abs().sort_values(kind="stable")
        options = (corpus.protein(name).chain for name in nearest.index)
        found.append(next(c for c in options if c.complete.all() and c.linked.all()))
    return found


def machine(corpora, folder):
    info = Path("/proc/cpuinfo").read_text().splitlines() if sys.platform == "linux" else []
    processor = next((x.split(": ")[1] for x in info if "model name" in x), platform.processor())
    tools = ", ".join(
        f"{n} {version(n)}" for n in ("numpy", "scipy", "ProDy", "biopython", "mdtraj")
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
        with single_thread():  # on two threads ProDy's time is erratic, and flatters flexlib
            times = warm(flexlib.predict, path), warm(peers.prody_anm, path)
        yield row("Prediction against ANM, warm", size, *times)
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
        times = (warm(function, chain.ca, GNM_CUTOFF) for function in (gnm, peers.prody_gnm))
        yield row(f"GNM at {GNM_CUTOFF} Å, warm", size, *times)


def against_dense(body):
    """The correlation of the solver's RMSF with that from a dense inverse in double precision."""
    model, molecule, n = flexlib.load_model(), Molecule.bare(body), len(body)
    solution, inputs = model.solve(molecule), model.card["inputs"]
    _, topology = build_graph(molecule, inputs["residues"], inputs["edges"])
    hessian, (i, j) = np.zeros((n, 3, n, 3)), topology.pairs.T
    hessian[i, :, j] = hessian[j, :, i] = -topology.blocks(solution.stiffness.astype(float))
    hessian[range(n), :, range(n)] = GROUND * np.eye(3) - hessian.sum(axis=2)
    covariance, rigid = inv(hessian.reshape(3 * n, -1), assume_a="pos"), rigid_motions(body.ca)
    covariance -= rigid @ (rigid.T @ covariance)
    covariance -= (covariance @ rigid) @ rigid.T
    exact = covariance.diagonal().reshape(n, 3).sum(axis=1)
    return np.corrcoef(np.sqrt([exact, solution.network.variance()]))[0, 1]


def stacked(assembly):
    """An assembly and a copy along each axis, pushed towards the others until they touch."""
    copies = [assembly]
    for number, axis in enumerate(np.eye(3), 1):
        tree = cKDTree(join(copies).ca)
        for distance in range(FARTHEST, 0, -1):
            gaps, _ = tree.query(assembly.ca + distance * axis, distance_upper_bound=TOUCHING)
            if gaps.min() < TOUCHING:
                break
        copy = replace(
            assembly,
            atoms=assembly.atoms + distance * axis,
            label=assembly.label + str(number),
            part=assembly.part + number * (assembly.part.max() + 1),
        )
        copies.append(copy)
    return join(copies)


def sizes(corpora, folder):
    entry = flexlib.read_structure(corpora.parent / "structures/7dde.cif.gz").chains
    middle = entry[0].ca.mean(axis=0)
    nearest_first = sorted(entry, key=lambda chain: np.linalg.norm(chain.ca.mean(axis=0) - middle))
    assembly = stacked(join(nearest_first))
    for size in ASSEMBLY_SIZES:
        body, path = assembly[:size], folder / "body.cif"
        write_models([body], body.bcolumn, path, "bfactor")
        record = {"Residues": f"{size:,}"}
        for command in "predict", "features":
            seconds, peak = cold(*FLEXLIB, command, path, "--together")
            record |= {f"{command} (s)": f"{seconds:.1f}", f"{command} (MB)": f"{peak:,.0f}"}
        yield record | {
            "r with dense": f"{against_dense(body):.6f}" if size < LARGEST_DENSE else ""
        }


def batch(corpora, folder):
    sources = sorted((corpora / "atlas/structures").iterdir())
    for count, jobs in BATCHES:
        (folder / str(count)).mkdir(exist_ok=True)
        for index, source in enumerate(islice(cycle(sources), count)):
            shutil.copyfile(source, folder / str(count) / f"{index}.pdb.gz")
        output = folder / f"{count}_{jobs}.parquet"
        seconds, peak = cold(*FLEXLIB, "predict", folder / str(count), "-o", output, "--jobs", jobs)
        yield {
            "Structures": f"{count:,}",
            "Workers": jobs,
            "Seconds": f"{seconds:.0f}",
            "Per second": f"{count / seconds:.0f}",
            "Peak MB": f"{peak:.0f}",
        }
    proteome = seconds * PROTEOME_RESIDUES / len(pd.read_parquet(output, columns=["rmsf"]))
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


TABLES = {
    "machine": machine,
    "peers": against_peers,
    "sizes": sizes,
    "batch": batch,
    "reports": reports,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", type=Path)
    parser.add_argument("tables", nargs="*", help=f"of {', '.join(TABLES)}; by default, all")
    parser.add_argument("--no-save", action="store_true", help="only print the tables")
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(TABLES):
        parser.error(f"no table {unknown.pop()}")
    logging.getLogger("flexlib").disabled = True
    for name in arguments.tables or TABLES:
        with tempfile.TemporaryDirectory() as folder:
            table = pd.DataFrame(TABLES[name](arguments.corpora.resolve(), Path(folder)))
        print(table.fillna("").to_string(index=False), flush=True)
        if not arguments.no_save:
            save(table, name)


if __name__ == "__main__":
    main()
