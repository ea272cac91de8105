"""Variants of the embedded example, and ways to run flexlib as users do."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import gemmi
import numpy as np
import pandas as pd

import flexlib
from flexlib.structures.writer import structure_text

ROOT = Path(__file__).parents[1]
UBIQUITIN = flexlib.example()
LINES = UBIQUITIN.read_text().splitlines()
ATOMS = [line for line in LINES if line.startswith("ATOM")]
CHAIN = flexlib.read_structure(UBIQUITIN).chains[0]
STORED = pd.read_csv(ROOT / "tests/data/1ubi_reference.tsv", sep="\t")  # from the defining tools
XRAY = "EXPDTA    X-RAY DIFFRACTION"


def cli(*arguments, **options):
    command = [sys.executable, "-m", "flexlib", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600, **options)


def put(line, column, text):
    return line[:column] + text + line[column + len(text) :]


def number(line):
    return int(line[22:26])


def name(line):
    return line[12:16].strip()


def position(line):
    return np.array([float(line[at : at + 8]) for at in (30, 38, 46)])


def moved(lines, change):
    return [
        put(line, 30, "{:8.3f}{:8.3f}{:8.3f}".format(*change(position(line)))) for line in lines
    ]


def edited(resnum, change, lines=ATOMS):
    return [change(line) if number(line) == resnum else line for line in lines]


def copy(label, shift=(0, 0, 0)):
    return [put(line, 21, label) for line in moved(ATOMS, lambda xyz: xyz + shift)]


def hetero(atom, resname, resnum, xyz, record="HETATM"):
    line = f"{record:6}{9000:5} {atom:4} {resname:>3} A{resnum:4}    {'':24}  1.00 20.00"
    return moved([put(line, 30, "   0.000" * 3)], lambda _: xyz)[0]


def models(*bodies):
    return [line for n, body in enumerate(bodies, 1) for line in (f"MODEL {n:8}", *body, "ENDMDL")]


def as_cif(path=UBIQUITIN):
    structure = gemmi.read_structure(str(path))
    structure.setup_entities()
    return structure.make_mmcif_document().as_string().encode()


def as_gro(lines, box=(0, 0, 0)):
    atoms = [
        f"{number(line):5}{line[17:21].strip():5}{name(line):>5}{serial:5}"
        + "{:9.4f}{:9.4f}{:9.4f}".format(*position(line) / 10)
        for serial, line in enumerate(lines, 1)
    ]
    return ["a title", str(len(atoms)), *atoms, " ".join(f"{edge / 10:.5f}" for edge in box)]


def with_b(values, lines=ATOMS):
    """Ubiquitin's lines with a value for each of its 76 residues in the B column."""
    return [put(line, 60, f"{values[number(line) - 1]:6.2f}") for line in lines]


def renumbered(change, lines=ATOMS):
    return [put(line, 22, f"{change(number(line)):>4}") for line in lines]


def keys(chain):
    """Each residue's chain id, number and insertion code."""
    return list(zip(chain.label.tolist(), chain.resnum.tolist(), chain.icode.tolist(), strict=True))


def toy_corpus(folder, count=6):
    """Ubiquitin's backbone under unrelated sequences, with its MD's RMSF: plumbing, not science."""
    rng = np.random.default_rng(0)
    rmsf = flexlib.rmsf(flexlib.example("md.pdb"), flexlib.example("md.xtc")).rmsf_mean
    (folder / "structures").mkdir(parents=True)
    ids, rows = ["1e10", *(f"p{i}" for i in range(1, count))], ["id\tposition\taa\trmsf"]
    for protein in ids:
        atoms = CHAIN.atoms + rng.normal(0, 0.05, CHAIN.atoms.shape)
        atoms[:, 4:] = np.nan
        chain = replace(CHAIN, kind=rng.integers(20, size=76), atoms=atoms)
        text = structure_text([chain], CHAIN.bcolumn)
        flexlib.io.files.write_text(folder / "structures" / f"{protein}.pdb.gz", text)
        values = rmsf * rng.lognormal(0, 0.2, 76)
        rows += [
            f"{protein}\t{i + 1}\t{chain.sequence[i]}\t{values[i]:.3f}" for i in rng.permutation(76)
        ]
    (folder / "proteins.tsv").write_text("\n".join(["id", *ids, ""]))
    flexlib.io.files.write_text(folder / "residues.tsv.gz", "\n".join([*rows, ""]))
    return folder
