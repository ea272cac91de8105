"""The methods that the default model is compared with."""

from collections.abc import Callable, Sequence

import numpy as np
from threadpoolctl import ThreadpoolController

from flexlib.corpora.protein import Protein
from flexlib.corpora.simulated import as_simulated
from flexlib.elastic.classic import anm, gnm
from flexlib.models.intervals import LEAST_RMSF
from flexlib.models.springs.graph import build_graph
from flexlib.models.springs.inputs import RESIDUE_INPUTS
from flexlib.structures.chain import Chain

_TREE_INPUTS = [name for name in RESIDUE_INPUTS if name != "atomic_contacts_by_row"]
_AVERAGED_NEIGHBOURS = 10

# These have no unit, so only their correlation means anything.
UNSCALED: dict[str, Callable[[Chain], np.ndarray]] = {
    "GNM": lambda chain: gnm(chain.ca),
    "ANM": lambda chain: np.sqrt(anm(chain.ca).variance()),
}


def _tree_inputs(protein: Protein) -> np.ndarray:
    """Every input of the spring model, with its averages along the chain and in space."""
    simulated = as_simulated(protein)
    graph, _ = build_graph(simulated.molecule, _TREE_INPUTS, ["log_distance"])
    along_chain = graph.nodes[graph.bonded].mean(axis=1)
    in_space = graph.nodes[graph.neighbours[:, :_AVERAGED_NEIGHBOURS]].mean(axis=1)
    return np.hstack([graph.nodes, along_chain, in_space])[simulated.resolved]


def boosted_trees(proteins: Sequence[Protein]) -> Callable[[Protein], np.ndarray]:
    """Fit gradient-boosted trees to log RMSF. The result predicts a protein's resolved residues."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    x = np.vstack([_tree_inputs(protein) for protein in proteins])
    y = np.log(np.concatenate([protein.rmsf for protein in proteins]).clip(LEAST_RMSF))
    known = np.isfinite(y)
    trees = HistGradientBoostingRegressor(
        max_iter=300, learning_rate=0.06, max_features=0.3, early_stopping=False, random_state=0
    )
    # On a busy machine its threads spin, and take many times longer than one would.
    threads = ThreadpoolController()
    with threads.limit(limits=1):
        trees.fit(x[known], y[known])

    def predict(protein: Protein) -> np.ndarray:
        with threads.limit(limits=1):
            return np.exp(trees.predict(_tree_inputs(protein)))

    return predict
