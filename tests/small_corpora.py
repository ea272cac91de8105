"""Corpora of ubiquitin's backbone under chosen sequences: for plumbing, not for science."""

import gzip

import numpy as np
import pandas as pd
from Bio.SeqUtils import seq3
from helpers import ATOMS, CHAIN, models, moved, name, number, put

LENGTH = len(CHAIN)
AMINO_ACIDS = np.array(list("ACDEFGHIKLMNPQRSTVWY"))
BACKBONE = [line for line in ATOMS if name(line) in ("N", "CA", "C", "O")]
DISTANCE = np.linalg.norm(CHAIN.ca - CHAIN.ca.mean(axis=0), axis=1)


def random_sequence(seed):
    return "".join(np.random.default_rng(seed).choice(AMINO_ACIDS, LENGTH))


def mutated(sequence, every):
    """A relative, with one residue in `every` changed."""
    letters = list(sequence)
    for place in range(1, len(letters) - 1, every):
        letters[place] = "A" if letters[place] == "S" else "S"
    return "".join(letters)


def toy_rmsf(seed):
    """Larger far from the centre, with noise of its own."""
    return (0.4 + DISTANCE**2 / 200) * np.random.default_rng(seed).lognormal(0, 0.2, LENGTH)


def backbone(sequence, seed, resolved=LENGTH, noise=0.05):
    rng = np.random.default_rng(seed)
    kept = [line for line in BACKBONE if number(line) <= resolved]
    renamed = [put(line, 17, seq3(sequence[number(line) - 1]).upper()) for line in kept]
    return moved(renamed, lambda xyz: xyz + rng.normal(0, noise, 3))


def write_corpus(folder, proteins):
    """`proteins` maps each id to its columns of proteins.tsv.

    A protein may also give its `rmsf`, and how many residues are `resolved`. With `models` it is
    an ensemble. Without a `sequence` it is unrelated to the rest of its corpus.
    """
    (folder / "structures").mkdir(parents=True)
    rows, residues = [], []
    for seed, (protein, given) in enumerate(proteins.items()):
        row = {"id": protein, "sequence": random_sequence(seed), "bfactors": "own"} | given
        rmsf, resolved = row.pop("rmsf", toy_rmsf(seed)), row.pop("resolved", LENGTH)
        if "models" in row:
            lines = models(*(backbone(row["sequence"], m, noise=0.1) for m in range(row["models"])))
        else:
            lines = backbone(row["sequence"], seed, resolved)
        text = "\n".join([*lines, ""])
        (folder / f"structures/{protein}.pdb.gz").write_bytes(gzip.compress(text.encode()))
        rows.append(row)
        position = np.arange(1, LENGTH + 1)
        columns = {"id": protein, "position": position, "aa": list(row["sequence"]), "rmsf": rmsf}
        residues.append(pd.DataFrame(columns))
    pd.DataFrame(rows).to_csv(folder / "proteins.tsv", sep="\t", index=False)
    pd.concat(residues).to_csv(folder / "residues.tsv.gz", sep="\t", index=False)
    return folder
