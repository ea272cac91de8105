"""Training either model on a corpus, with the cross-validation that calibrates its intervals."""

from typing import Any

import numpy as np
import pandas as pd

from flexlib.corpora.corpus import Corpus, open_corpus
from flexlib.evaluation.metrics import coverage, summary
from flexlib.io.errors import FlexlibError, log, wrap_errors
from flexlib.io.files import PathLike, check_output
from flexlib.models.model import DEFAULT, KINDS, Model
from flexlib.models.store import save_model
from flexlib.training.crossval import (
    TrainingSet,
    calibration_of,
    cross_validate,
    score_proteins,
    with_intervals,
)
from flexlib.training.fitting import Task, fit_models
from flexlib.training.settings import Recipe, SvrRecipe

_NONCOMMERCIAL = "Derived from ATLAS (Vander Meersche et al., 2024), which is CC BY-NC 4.0"


def _card_scores(residues: pd.DataFrame) -> dict[str, float]:
    """The protocol's figures, on the resolved residues of what a user would get."""
    rows = with_intervals(residues).query("chosen and resolved")
    scores = summary(score_proteins(rows))
    scores["coverage"] = coverage(rows["truth"], rows["low"], rows["high"])
    return {name: round(float(value), 4) for name, value in scores.items() if np.isfinite(value)}


def _calibrated(fitted: Model, residues: pd.DataFrame, corpus: Corpus) -> Model:
    calibration = {str(name): calibration_of(rows) for name, rows in residues.groupby("variant")}
    # A machine that no fold could try has no intervals, and is left out.
    arrays = {
        name: group
        for name, group in fitted.arrays.items()
        if name in calibration or fitted.kind == "springs"
    }
    from_atlas = corpus.about.get("source", corpus.path.name) == "atlas"
    card = {
        **fitted.card,
        "corpus": {"name": corpus.path.name, "fingerprint": corpus.fingerprint, **corpus.about},
        "scores": _card_scores(residues),
        "licence": _NONCOMMERCIAL if from_atlas else "That of the corpus",
    }
    return Model(fitted.kind, arrays | {"calibration": calibration}, card)


def train(
    corpus: PathLike | Corpus,
    output: PathLike | None = None,
    model: str = DEFAULT,
    *,
    seed: int = 0,
    epochs: int | None = None,
    jobs: int = -1,
    **settings: Any,
) -> Model:
    """Fit a model on a corpus's train and validation chains.

    Five folds by homology cluster are fitted too; their errors give the intervals and the scores
    in the model's card. Finished fits are cached, so an interrupted run resumes.

    Parameters
    ----------
    corpus
        A corpus folder.
    output
        Where to write the model file (.npz).
    model
        "springs" (needs the ``train`` extra) or "flexpred".
    seed
        The same seed gives the same weights.
    epochs
        For springs: passes over the corpus.
    jobs
        Fits to run at once; -1 for one per core.
    settings
        Any other change to the recipe. A model's ``card["settings"]`` lists them all.
    """
    if model not in KINDS:
        raise FlexlibError(f"no kind of model {model!r}; there are {', '.join(KINDS)}")
    settings["seed"] = seed
    if epochs is not None:
        settings["epochs"] = epochs
    with wrap_errors(model, "has no such setting", TypeError):
        recipe = Recipe(**settings) if model == "springs" else SvrRecipe(**settings)
    corpus = open_corpus(corpus)
    if output is not None:
        check_output(output, corpus.path.glob("*.tsv*"))
    training = TrainingSet.of(corpus, recipe)
    log.info("training on %d of %d chains", len(training.proteins), len(corpus.proteins))

    fitted, *_ = fit_models([Task(training.proteins, recipe), *training.fold_tasks(recipe)], jobs)
    trained = _calibrated(fitted, cross_validate(training, recipe, jobs=1), corpus)
    if output is not None:
        save_model(trained, output)
    return trained
