"""What each ingredient is worth: one change at a time to a quicker recipe, on two of the folds."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from flexlib.chapters.inputs import StudyData, Tables
from flexlib.corpora.simulated import with_missing
from flexlib.elastic.superposition import Fit
from flexlib.io.files import example
from flexlib.models.model import Model
from flexlib.structures.chain import Chain
from flexlib.structures.reader import read_structure
from flexlib.training.crossval import TrainingSet, cross_validate, score_proteins
from flexlib.training.fitting import fit_models
from flexlib.training.settings import Recipe

QUICK = Recipe(members=1, epochs=6, long_chain=200)
SETTINGS = asdict(QUICK)
FOLDS = (0, 1)
ABLATIONS = {
    "Nothing": QUICK,
    "Another seed": replace(QUICK, seed=1),
    "Missing residues left out": replace(QUICK, context=False),
    "Springs that see the whole body": replace(
        QUICK, residue_inputs=(*QUICK.residue_inputs, "whole_body", "solved_gnm"), pooling=True
    ),
    "No spring solver": replace(QUICK, solver=False),
    "No second target": replace(QUICK, bfactor_weight=0.0),
    "No noise or hidden atoms": replace(QUICK, noise=0.0, hide_atoms=0.0),
}
TAIL = 60  # residues
_CORE = slice(0, 70)  # of ubiquitin


def _core_rmsf(model: Model, chain: Chain, tail: int) -> float:
    """The median RMSF of a chain's core, fitted on itself, when its last residue grows a tail."""
    rows = np.arange(len(chain) + tail)
    missing = rows >= len(chain)
    molecule = with_missing(chain[rows.clip(max=len(chain) - 1)], missing, np.zeros_like(missing))
    solution = model.solve(molecule)
    core = np.isin(rows, rows[_CORE])
    variance = solution.network.superposed(Fit.on(core)).variance() if solution.network else None
    return float(np.median(solution.uncalibrated(variance).rmsf[core]))


def ablation(data: StudyData) -> Tables:
    """Scores on the resolved residues, and how much a tail changes ubiquitin's core."""
    training = TrainingSet.of(data.md, QUICK)
    tasks = [task for recipe in ABLATIONS.values() for task in training.fold_tasks(recipe, FOLDS)]
    first_fold_models = fit_models(tasks, data.jobs)[:: len(FOLDS)]
    scores = []
    for change, recipe in ABLATIONS.items():
        residues = cross_validate(training, recipe, only=FOLDS)
        scores.append(score_proteins(residues.query("resolved"), change=change))

    ubiquitin = read_structure(example()).chains[0]
    tails = [
        (change, _core_rmsf(model, ubiquitin, 0), _core_rmsf(model, ubiquitin, TAIL))
        for change, model in zip(ABLATIONS, first_fold_models, strict=True)
        if model.context
    ]
    return {
        "scores": pd.concat(scores)[["change", "id", "r", "rms"]],
        "tail": pd.DataFrame(tails, columns=["change", "core", "core_with_tail"]),
    }
