"""The shipped models beside their peers, on proteins with no homologue in training."""

import numpy as np
import pandas as pd

from flexlib.chapters.inputs import Inputs, LackingError, Tables
from flexlib.corpora.corpus import read_residues
from flexlib.elastic.threads import single_thread
from flexlib.evaluation.baselines import UNSCALED, boosted_trees
from flexlib.evaluation.metrics import score
from flexlib.io.tables import read_sheet
from flexlib.models.store import load_model
from flexlib.prediction.structure import predict_body
from flexlib.reporting.evidence import from_bfactor
from flexlib.training.train import Split

_PEERS = {"flexpert_seq": "Flexpert-Seq", "flexpert_3d": "Flexpert-3D"}


def comparison(inputs: Inputs) -> Tables:
    """Score every method on the same residues of the proteins in ``scored.tsv``."""
    listing, published = inputs.root / "scored.tsv", inputs.md.path / "flexpert.tsv.gz"
    if not listing.exists() or not published.exists():
        raise LackingError("list of scored proteins with the peers' predictions")
    peers = read_residues(published, list(_PEERS))
    trees = boosted_trees(Split.of(inputs.md).proteins)
    models = {"SVR": load_model("flexpred"), "flexlib": load_model("springs")}
    inputs.used.update({model.kind: model.digest for model in models.values()})

    rows = []
    for role, name in read_sheet(listing, ["corpus", "id"])[["corpus", "id"]].to_numpy():
        protein = inputs.corpus(role).protein(name)
        chain, truth = protein.chain, protein.rmsf
        with single_thread():
            values = {method: predictor(chain) for method, predictor in UNSCALED.items()}
        if chain.crystallographic:
            values["B-factor"] = from_bfactor(chain.bcolumn)
        values["Boosted trees"] = trees(chain)
        if role == "atlas":
            values |= {_PEERS[c]: peers[name][c].reindex(chain.resnum).to_numpy() for c in _PEERS}
        extra: dict[str, dict[str, float]] = {m: {"rms": np.nan, "mae": np.nan} for m in UNSCALED}
        for method, model in models.items():
            values[method], low, high = predict_body(chain, model)[0]
            inside = ((low <= truth) & (truth <= high))[np.isfinite(truth)]
            extra[method] = {"coverage": inside.mean(), "width": np.mean(high - low)}
        rows += [
            {"corpus": role, "method": method, "id": name} | score(truth, v) | extra.get(method, {})
            for method, v in values.items()
        ]
    return {"scores": pd.DataFrame(rows)}
