"""The model's covariance, and its view of a dimer, against real trajectories."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from flexlib.chapters.inputs import StudyData, Tables
from flexlib.corpora.curation import curate, homologues
from flexlib.elastic.classic import anm, gnm_network
from flexlib.elastic.modes import cross_correlation, slowest_modes, to_correlation
from flexlib.elastic.solver import Network
from flexlib.elastic.threads import single_thread
from flexlib.evaluation.metrics import score
from flexlib.models.model import Model
from flexlib.structures.chain import Chain
from flexlib.structures.geometry import superpose
from flexlib.structures.molecule import Molecule
from flexlib.training.crossval import TrainingSet
from flexlib.training.fitting import fit_models
from flexlib.training.settings import Recipe
from flexlib.trajectories.fluctuation import rmsf_about_mean, superposed_frames

SETTINGS = asdict(Recipe())
_MODES = 10
_LEAST_SEPARATION = 5  # closer residues of a chain agree trivially
_SHORTEST_SUBUNIT = 30

Rows = list[dict[str, object]]


def observed_motion(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cross-correlations and the first principal components of superposed frames."""
    moves = frames - frames.mean(axis=0)
    flat = moves.reshape(len(moves), -1)
    _, ascending = np.linalg.eigh(flat.T @ flat)
    covariance = np.tensordot(moves, moves, ((0, 2), (0, 2)))
    return to_correlation(covariance), ascending.T[::-1][:_MODES]


def _agreement(
    network: Network, correlation: np.ndarray, components: np.ndarray
) -> dict[str, float]:
    far = np.triu_indices(network.n, _LEAST_SEPARATION)
    row = {"map_r": score(correlation[far], cross_correlation(network)[far])["r"]}
    if network.dims == 3:
        _, modes = slowest_modes(network, _MODES)
        overlap = modes.reshape(_MODES, -1) @ components.T
        row |= {"overlap": abs(overlap[0, 0]), "rmsip": np.sqrt((overlap**2).sum() / _MODES)}
    return row


def _against_run(chain: Chain, frames: np.ndarray, model: Model) -> tuple[Rows, Rows]:
    """Three networks against the run; and each subunit, predicted alone and in the complex."""
    truth, observed = rmsf_about_mean(frames), observed_motion(frames)
    solution = model.solve(Molecule.bare(chain))
    assert solution.network is not None
    ours = solution.uncalibrated().rmsf
    networks = {"GNM": gnm_network(chain.ca), "ANM": anm(chain.ca), "flexlib": solution.network}
    methods: Rows = []
    for method, network in networks.items():
        profile = ours if method == "flexlib" else np.sqrt(network.variance())
        r = score(truth, profile)["r"]
        methods.append({"method": method, "r": r, **_agreement(network, *observed)})

    subunits: Rows = []
    parts = chain.parts()
    if len(parts) > 1 and min(own.sum() for own in parts) >= _SHORTEST_SUBUNIT:
        for own in parts:
            alone = model.solve(Molecule.bare(chain[own])).uncalibrated().rmsf
            for how, values in ("alone", alone), ("together", ours[own]):
                subunits.append(
                    {"chain": chain.label[own][0], "how": how, **score(truth[own], values)}
                )
    return methods, subunits


def motion(data: StudyData) -> Tables:
    """Each run is predicted by a fold's model that saw no homologue of it."""
    runs, training = data.runs(), TrainingSet.of(data.md, Recipe())
    models = fit_models(training.fold_tasks(Recipe()), data.jobs)
    seen = curate(data.md).loc[training.folds.fold.index]
    scores: Rows = []
    dimers: Rows = []
    for name, run in runs.items():
        sequences = [run.chain[own].sequence for own in run.chain.parts()]
        related_folds = set(training.folds.fold[homologues(seen, sequences)])
        if len(related_folds) > 1:
            continue  # every fold's model saw one
        model = models[min(related_folds, default=0)]
        with single_thread():
            frames = superpose(superposed_frames(run), run.chain.ca)
            methods, subunits = _against_run(run.chain, frames, model)
        scores += [{"run": name, **row} for row in methods]
        dimers += [{"run": name, **row} for row in subunits]
    columns = ["run", "chain", "how", "r", "rms", "mean_true", "mean_predicted"]
    return {"scores": pd.DataFrame(scores), "dimers": pd.DataFrame(dimers, columns=columns)}
