"""The methods that the default model is compared with."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from threadpoolctl import ThreadpoolController

from flexlib.corpora.corpus import Protein
from flexlib.elastic.classic import anm, gnm
from flexlib.models.springs.graph import build_graph
from flexlib.structures.chain import Chain

Predictor = Callable[[Chain], np.ndarray]


def _tree_inputs(chain: Chain) -> np.ndarray:
    """The default model's own inputs, with their averages along the chain and in space."""
    graph = build_graph(chain)[0]
    around = graph.nodes[graph.bonded], graph.nodes[graph.neighbours[:, :10]]
    return np.hstack([graph.nodes, *(values.mean(axis=1) for values in around)])


def boosted_trees(proteins: Sequence[Protein]) -> Predictor:
    """Gradient-boosted trees on log RMSF."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    x = np.vstack([_tree_inputs(protein.chain) for protein in proteins])
    y = np.log(np.concatenate([protein.rmsf for protein in proteins]).clip(0.05))
    trees = HistGradientBoostingRegressor(
        max_iter=300, learning_rate=0.06, max_features=0.3, early_stopping=False, random_state=0
    )
    # On a busy machine its threads spin, and take many times longer than one would.
    alone = partial(ThreadpoolController().limit, limits=1, user_api="openmp")
    with alone():
        trees.fit(x[np.isfinite(y)], y[np.isfinite(y)])

    def predict(chain: Chain) -> np.ndarray:
        with alone():
            return np.exp(trees.predict(_tree_inputs(chain)))

    return predict


# These have no unit, so only their correlation means anything.
UNSCALED: dict[str, Predictor] = {
    "GNM": lambda chain: gnm(chain.ca),
    "ANM": lambda chain: np.sqrt(anm(chain.ca).variance()),
}
