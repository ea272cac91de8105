"""Chapter 10: whether a chain's partners bring its prediction closer to its B-factors."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.spatial.transform import Rotation

from flexlib.chapters.inputs import MissingInputError, StudyData, Tables
from flexlib.evaluation.metrics import paired_difference, score
from flexlib.io.files import example, stem
from flexlib.models.store import load_model
from flexlib.prediction.options import Options
from flexlib.prediction.structure import predict_profile
from flexlib.structures.chain import Profile, Structure, join
from flexlib.structures.coils import STEP
from flexlib.structures.geometry import unit
from flexlib.structures.reader import read_structure

WAYS = {"alone": Options(alone=True), "default": Options(), "fit all": Options(fit="all")}
SMALLEST_LIGAND = 15  # heavy atoms, over all the ligands of an entry
SETTINGS = {"smallest_ligand": SMALLEST_LIGAND}

_CONFIDENT, _UNSURE = 90.0, 35.0  # pLDDT


def linked_ubiquitins(linker: int) -> Structure:
    """A made-up predicted model: two ubiquitins, joined by `linker` residues of low pLDDT.

    >>> linked_ubiquitins(20).chains
    (<Chain A:1 to A:172, 172 residues>,)
    """
    first = read_structure(example()).chains[0].trace()
    centre = first.ca.mean(axis=0)
    outward = unit(first.ca[-1] - centre)
    path = first.ca[-1] + STEP * np.arange(1, linker + 2)[:, None] * outward
    between = first[np.full(linker, len(first) - 1)].at(path[:-1])  # copies of the last glycine
    turn, _ = Rotation.align_vectors([outward], [centre - first.ca[0]])
    second = first.at(turn.apply(first.ca - first.ca[0]) + path[-1])

    chain = join([first, between, second])
    plddt = np.repeat([_CONFIDENT, _UNSURE, _CONFIDENT], [len(first), linker, len(second)])
    resnum = np.arange(1, len(chain) + 1)
    chain = replace(chain, resnum=resnum, bcolumn=plddt, crystallographic=False)
    return Structure("tandem", "tandem", (chain,), bcolumn="plddt")


def _by_residue(profile: Profile, values: np.ndarray) -> pd.Series:
    chain = profile.chain
    return pd.Series(values, pd.MultiIndex.from_arrays([chain.part, chain.resnum, chain.icode]))


def score_crystal(path: Path) -> list[dict[str, object]]:
    """For each way to predict an entry, r of log RMSF with log B over the same residues."""
    structure, model = read_structure(path, bfactors=True), load_model()
    profiles = {way: predict_profile(structure, model, options) for way, options in WAYS.items()}
    columns = {way: _by_residue(found, found.table["rmsf"]) for way, found in profiles.items()}
    columns["B"] = _by_residue(profiles["alone"], profiles["alone"].chain.bcolumn)
    logs = np.log(pd.DataFrame(columns).dropna().query("B > 0"))
    rows = []
    for way in WAYS:
        found = score(logs["B"].to_numpy(), logs[way].to_numpy())
        rows.append({"id": stem(path), "way": way, "r": found["r"], "n": found["n"]})
    return rows


def crystals(data: StudyData) -> Tables:
    """Each crystal predicted as its chains alone, by default, and fitted on every residue."""
    listing = data.root / "crystals" / "entries.tsv"
    if not listing.exists():
        raise MissingInputError("crystals")
    entries = pd.read_csv(listing, sep="\t", dtype={"id": str}, index_col="id")
    files = data.files(f"{data.root.name}/crystals/structures")
    data.fingerprints["springs"] = load_model().digest
    listed = [path for path in files if stem(path) in entries.index]
    scored = Parallel(data.jobs)(delayed(score_crystal)(path) for path in listed)
    kinds = pd.DataFrame(
        {
            "split": entries["split"],
            "oligomer": entries["chains"] > 1,
            "ligand": entries["ligand_atoms"] >= SMALLEST_LIGAND,
            "nucleic": entries["nucleotides"] > 0,
        }
    )
    return {"scores": pd.DataFrame([row for rows in scored for row in rows]).join(kinds, on="id")}


def gains(scores: pd.DataFrame) -> pd.DataFrame:
    """For each split and kind of entry: mean r of each way, and the default's gain over "alone"."""
    rows = []
    for split, own in scores.groupby("split"):
        has_beads = own["ligand"] | own["nucleic"]
        kinds = {
            "Oligomers": own["oligomer"],
            "With a ligand or nucleic acid": has_beads,
            "Neither": ~(own["oligomer"] | has_beads),
            "All": own["id"].notna(),
        }
        for kind, chosen in kinds.items():
            if chosen.any():
                gain = paired_difference(own[chosen], "way", "default", "alone")
                row = {"split": split, "kind": kind, "entries": own["id"][chosen].nunique()}
                row |= own[chosen].groupby("way")["r"].mean().to_dict()
                rows.append(row | dict(zip(("gain", "gain_low", "gain_high"), gain, strict=True)))
    return pd.DataFrame(rows)
