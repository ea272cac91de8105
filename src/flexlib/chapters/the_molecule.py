"""Chapter 10: whether a chain's partners bring its prediction closer to its B-factors."""

from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from flexlib.chapters.inputs import MissingInputError, StudyData, Tables
from flexlib.evaluation.metrics import score
from flexlib.io.files import stem
from flexlib.models.store import load_model
from flexlib.prediction.options import Options
from flexlib.prediction.structure import predict_profile
from flexlib.structures.chain import Profile
from flexlib.structures.reader import read_structure

WAYS = {"alone": Options(alone=True), "default": Options(), "fit all": Options(fit="all")}
SMALLEST_LIGAND = 15  # heavy atoms, over all the ligands of an entry
SETTINGS = {"model": load_model().digest, "smallest_ligand": SMALLEST_LIGAND}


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
