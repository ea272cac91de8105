"""``flexlib train``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import flexlib
from flexlib.cli.options import Jobs, Required
from flexlib.io.errors import log


def train(
    corpus: Annotated[Path, Argument(help="A corpus folder.")],
    output: Required,
    model: Annotated[str, Option(help="springs or flexpred.")] = "springs",
    seed: Annotated[int, Option(min=0, help="The same seed gives the same weights.")] = 0,
    epochs: Annotated[
        int | None, Option(min=1, help="For springs: passes over the corpus.")
    ] = None,
    jobs: Jobs = -1,
) -> None:
    """Fit a model on a corpus, with five-fold cross-validation. Run it again to resume."""
    trained = flexlib.train(corpus, output, model, jobs=jobs, seed=seed, epochs=epochs)
    scores = trained.card["scores"]
    log.info("wrote %s: cross-validated r %.3f, RMS %.2f Å", output, scores["r"], scores["rms"])
