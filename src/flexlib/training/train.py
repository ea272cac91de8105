"""Training either model on a corpus, with the cross-validation that calibrates its intervals."""

import hashlib
import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from flexlib import __version__
from flexlib.corpora.corpus import Corpus, Protein, open_corpus
from flexlib.corpora.curation import curate, folds, usable
from flexlib.descriptors.registry import compute_features, feature_matrix
from flexlib.descriptors.sets import SETS
from flexlib.elastic.threads import single_thread
from flexlib.evaluation.metrics import score_each, summary
from flexlib.io.errors import FlexlibError, log, wrap_errors
from flexlib.io.files import PathLike, check_output
from flexlib.io.ids import cache_folder
from flexlib.io.progress import progress
from flexlib.models.intervals import calibrate, interval_bounds
from flexlib.models.model import DEFAULT, KINDS, Model
from flexlib.models.store import read_model, save_model
from flexlib.models.svr import fit_svr
from flexlib.training.settings import Recipe, SvrRecipe

AnyRecipe = Recipe | SvrRecipe
_NONCOMMERCIAL = "Derived from ATLAS (Vander Meersche et al., 2024), which is CC BY-NC 4.0"


def _fit(proteins: Sequence[Protein], recipe: AnyRecipe) -> Model:
    """Fit a model's weights. It has no calibration yet."""
    lengths = [len(p.chain) for p in proteins]
    card = {
        "flexlib": __version__,
        "settings": asdict(recipe),
        "ids": [p.id for p in proteins],
        "lengths": [min(lengths), max(lengths)],
    }
    if isinstance(recipe, Recipe):
        with wrap_errors("training the springs model", "needs the 'train' extra", ImportError):
            from flexlib.training.descent import fit_ensemble
        with single_thread():
            members = fit_ensemble(proteins, recipe)
        return Model("springs", {f"member{i}": m for i, m in enumerate(members)}, card)
    machines = {}
    for number, able in (15, [p for p in proteins if p.chain.crystallographic]), (16, proteins):
        if len(able) >= len(proteins) / 4:  # a handful with B-factors would fit worse than none
            x = np.vstack(
                [
                    feature_matrix(compute_features(p.chain, SETS[number]), SETS[number])
                    for p in able
                ]
            )
            y = np.concatenate([p.rmsf for p in able])
            machines[f"set{number}"] = fit_svr(x, y, **asdict(recipe))
    return Model("flexpred", machines, card)


def fit(proteins: Sequence[Protein], recipe: AnyRecipe, cache: Path) -> Model:
    """Fit, unless `cache` holds the same fit: that is what makes training resumable."""
    digest = hashlib.sha256(repr((__version__, recipe)).encode())
    for p in proteins:
        for part in p.chain.atoms, p.chain.kind, p.chain.bcolumn * p.chain.crystallographic, p.rmsf:
            digest.update(part.tobytes())
    path = cache / f"{digest.hexdigest()[:24]}.npz"
    if not path.exists():
        save_model(_fit(proteins, recipe), path)
    return read_model(path)


def fit_all(tasks: Sequence[tuple[Sequence[Protein], AnyRecipe]], jobs: int) -> list[Model]:
    """Several fits, in parallel."""
    calls = (delayed(fit)(*task, cache_folder() / "fits") for task in tasks)
    with warnings.catch_warnings():  # joblib takes JAX's compiled code for a memory leak
        warnings.filterwarnings("ignore", "A worker stopped")
        return list(
            progress(Parallel(jobs or -1, return_as="generator")(calls), "Fitting", len(tasks))
        )


@dataclass(frozen=True)
class Split:
    """A corpus's training proteins, and the fold of each."""

    proteins: list[Protein]
    fold: pd.Series

    @classmethod
    def of(cls, corpus: Corpus) -> "Split":
        """Sound train and validation chains, in five folds of whole clusters."""
        table = usable(curate(corpus))
        if table["cluster"].nunique() < 2:
            raise FlexlibError(
                f"{corpus.path}: training needs two or more sound, unrelated proteins"
            )
        return cls([corpus.protein(name) for name in table.index], folds(table["cluster"]))

    @property
    def count(self) -> int:
        """How many folds there are; fewer than five if there are fewer clusters."""
        return int(self.fold.max()) + 1

    def inside(self, fold: int) -> list[Protein]:
        """The proteins that a fold holds out."""
        return [p for p in self.proteins if self.fold[p.id] == fold]

    def outside(self, fold: int) -> list[Protein]:
        """The proteins that a fold trains on."""
        return [p for p in self.proteins if self.fold[p.id] != fold]


def held_out(split: Split, models: Sequence[Model]) -> pd.DataFrame:
    """A row per residue, predicted by the model that did not see its fold.

    `chosen` marks what a user would get; set 16 is also run on chains with B-factors, for its
    calibration. A fold's interval is calibrated on the errors of the other folds only.
    """
    frames = []
    for fold, model in enumerate(models):
        for p in split.inside(fold):
            bare = replace(p.chain, crystallographic=False)
            for chain in [p.chain, bare] if model.kind == "flexpred" else [p.chain]:
                with single_thread():
                    rmsf, doubt, part, _ = model.estimate(chain)
                labels = {"id": p.id, "fold": fold, "part": part, "chosen": chain is p.chain}
                frames.append(
                    pd.DataFrame(labels | {"truth": p.rmsf, "rmsf": rmsf, "doubt": doubt})
                )
                if part != "set15":
                    break
    table = pd.concat(frames, ignore_index=True)
    for (fold_, part_), rows in table.groupby(["fold", "part"]):
        others = table[table["fold"] != fold_]
        alike = others[others["part"] == part_]
        ends = interval_bounds(
            _calibration(alike if len(alike) else others), *rows[["rmsf", "doubt"]].to_numpy().T
        )
        table.loc[rows.index, ["low", "high"]] = ends.T
    return table


def _calibration(rows: pd.DataFrame) -> np.ndarray:
    return calibrate(*rows[["truth", "rmsf", "doubt"]].to_numpy().T)


def scores_of(residues: pd.DataFrame, **labels: object) -> pd.DataFrame:
    """Per-protein scores of a table like `held_out`'s."""
    groups = {str(name): rows for name, rows in residues.groupby("id", sort=False)}
    truth, rmsf = ({n: rows[c].to_numpy() for n, rows in groups.items()} for c in ("truth", "rmsf"))
    return score_each(truth, rmsf, **labels)


def covered(residues: pd.DataFrame) -> pd.Series:
    """Whether each residue with a known value lies inside its interval."""
    known = residues.dropna(subset="truth")
    return known["truth"].between(known["low"], known["high"])


def train(
    corpus: PathLike | Corpus,
    output: PathLike | None = None,
    model: str = DEFAULT,
    *,
    jobs: int = -1,
    **settings: Any,
) -> Model:
    """Fit a model on a corpus's train and validation chains.

    Five folds by homology cluster are fitted too; their errors give the intervals and the scores
    in the model's card. Finished fits are cached, so an interrupted run resumes.

    Parameters
    ----------
    output
        Where to write the model file (.npz).
    model
        "springs" (needs the ``train`` extra) or "flexpred".
    jobs
        Fits to run at once; -1 for one per core.
    settings
        Changes to the recipe, such as ``seed=1`` or ``epochs=10``.
    """
    if model not in KINDS:
        raise FlexlibError(f"no kind of model {model!r}; there are {', '.join(KINDS)}")
    with wrap_errors(model, "has no such setting", TypeError):
        recipe = (Recipe if model == "springs" else SvrRecipe)(**settings)
    corpus = open_corpus(corpus)
    if output is not None:
        check_output(output, corpus.path.glob("*.tsv*"))
    split = Split.of(corpus)
    log.info("training on %d of %d chains", len(split.proteins), len(corpus.proteins))
    sets = [split.proteins, *map(split.outside, range(split.count))]
    final, *models = fit_all([(proteins, recipe) for proteins in sets], jobs)

    residues = held_out(split, models)
    calibration = {str(part): _calibration(rows) for part, rows in residues.groupby("part")}
    arrays = {g: a for g, a in final.arrays.items() if g in calibration or g.startswith("member")}
    chosen = residues[residues["chosen"]]
    scores = summary(scores_of(chosen)) | {"coverage": covered(chosen).mean()}
    atlas = corpus.about.get("source", corpus.path.name) == "atlas"
    card = {
        "corpus": {"name": corpus.path.name, "fingerprint": corpus.fingerprint, **corpus.about},
        "scores": {name: round(float(v), 4) for name, v in scores.items() if np.isfinite(v)},
        "licence": _NONCOMMERCIAL if atlas else "That of the corpus",
    }
    trained = Model(final.kind, arrays | {"calibration": calibration}, {**final.card, **card})
    if output is not None:
        save_model(trained, output)
    return trained
