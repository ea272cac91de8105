"""The model's covariance, and its view of a dimer, against real trajectories."""

import numpy as np
import pandas as pd

from flexlib.chapters.crossval_steps import fold_models
from flexlib.chapters.inputs import Inputs, Tables, homologues
from flexlib.corpora.curation import curate, usable
from flexlib.elastic.classic import anm, gnm_network
from flexlib.elastic.modes import cross_correlation, slowest_modes, to_correlation
from flexlib.elastic.solver import Network
from flexlib.evaluation.metrics import score
from flexlib.models.model import Model
from flexlib.structures.chain import Chain
from flexlib.structures.geometry import superpose
from flexlib.training.settings import Recipe
from flexlib.training.train import Split
from flexlib.trajectories.fluctuation import rmsf_about_mean, superposed_frames

_MODES = 10


def observed_motion(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cross-correlations and the first principal components of superposed frames."""
    moves = frames - frames.mean(axis=0)
    flat = moves.reshape(len(moves), -1)
    components = np.linalg.eigh(flat.T @ flat)[1].T[::-1][:_MODES]
    return to_correlation(np.tensordot(moves, moves, ((0, 2), (0, 2)))), components


def _agreement(
    network: Network, correlation: np.ndarray, components: np.ndarray
) -> dict[str, float]:
    far = np.triu_indices(network.n, 5)  # neighbours in the chain agree trivially
    row = {"map_r": score(correlation[far], cross_correlation(network)[far])["r"]}
    if network.dims == 3:
        overlap = slowest_modes(network, _MODES)[1].reshape(_MODES, -1) @ components.T
        row |= {"overlap": abs(overlap[0, 0]), "rmsip": np.sqrt((overlap**2).sum() / _MODES)}
    return row


def _dimer(
    chain: Chain, truth: np.ndarray, together: np.ndarray, model: Model
) -> list[dict[str, object]]:
    """Each chain predicted alone and in the complex, against its motion in the complex."""
    rows = []
    for own in chain.parts():
        for how, values in ("alone", model.estimate(chain[own]).rmsf), ("together", together[own]):
            rows.append({"chain": chain.label[own][0], "how": how} | score(truth[own], values))
    return rows


def motion(inputs: Inputs) -> Tables:
    """Each run is predicted by a fold's model that saw no homologue of it."""
    runs, split = inputs.runs(), Split.of(inputs.md)
    models, training = fold_models(split, Recipe()), usable(curate(inputs.md))
    rows, dimers = [], []
    for name, run in runs.items():
        frames, chain = superposed_frames(run), run.chain
        parts = [chain[own] for own in chain.parts()]
        related = homologues([part.sequence for part in parts], training)
        taken = {split.fold[protein] for found in related for protein in found}
        if len(taken) > 1:
            continue
        model = models[taken.pop() if taken else 0]
        frames = superpose(frames, chain.ca)
        observed, estimate = observed_motion(frames), model.estimate(chain)
        networks = {"GNM": gnm_network(chain.ca), "ANM": anm(chain.ca), "flexlib": estimate.network}
        truth = rmsf_about_mean(frames)
        for method, network in networks.items():
            assert network is not None
            profile = estimate.rmsf if method == "flexlib" else network.variance() ** 0.5
            row = {"run": name, "method": method, "r": score(truth, profile)["r"]}
            rows.append(row | _agreement(network, *observed))
        if len(parts) > 1 and min(map(len, parts)) >= 30:
            dimers += [{"run": name} | row for row in _dimer(chain, truth, estimate.rmsf, model)]
    columns = ["run", "chain", "how", "r", "rms", "mean_true", "mean_predicted"]
    return {"scores": pd.DataFrame(rows), "dimers": pd.DataFrame(dimers, columns=columns)}
