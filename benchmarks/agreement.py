"""Check each feature against the tool that defines it, on real chains.

    python benchmarks/agreement.py CORPUS

Writes data/results/agreement.tsv, and the tools' output for ubiquitin that the tests compare with.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import peers

import flexlib
from flexlib.descriptors.registry import compute_features

ROOT = Path(__file__).parents[1]
CHAINS = 24


def compare(chain, folder):
    theirs, ours = (
        peers.all_features(peers.write_clean(chain, folder / "x.pdb")),
        compute_features(chain),
    )
    row = {"residues": len(chain), "secondary": np.mean(theirs["secondary"] == ours["secondary"])}
    for name in "asa", "depth_mean", "depth_ca":
        row[name] = pd.Series(theirs[name]).corr(pd.Series(ours[name]))
    spheres = [name for name in theirs if name.startswith("hse")]
    row["hse"] = np.mean([np.isclose(theirs[n], ours[n], equal_nan=True) for n in spheres])
    for name, cutoff in ("gnm_16", 16), ("gnm", None):
        row[name] = np.abs(peers.prody_gnm(chain.ca, cutoff) - ours[name]).max()
    return row


def main(path):
    corpus, rows = flexlib.open_corpus(path), {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        example = peers.write_clean(
            flexlib.read_structure(flexlib.example()).chains[0], folder / "x.pdb"
        )
        stored = pd.DataFrame(peers.all_features(example)).round(3)
        ca = flexlib.read_structure(example).chains[0].ca
        stored = stored.assign(
            gnm_16=peers.prody_gnm(ca, 16), gnm=peers.prody_gnm(ca), anm=peers.prody_anm(example)
        )
        stored.to_csv(
            ROOT / "tests/data/1ubi_reference.tsv", sep="\t", index=False, float_format="%.12g"
        )
        for protein in corpus.proteins.index:  # the first with all their atoms, and no gap
            chain = corpus.protein(protein).chain
            if chain.complete.all() and chain.linked.all():
                rows[protein] = compare(chain, folder)
            if len(rows) == CHAINS:
                break
    table = pd.DataFrame(rows).T.rename_axis("id")
    table.to_csv(ROOT / "data/results/agreement.tsv", sep="\t", float_format="%.4g")
    print(table.agg(["mean", "min", "max"]).to_string())


if __name__ == "__main__":
    main(sys.argv[1])
