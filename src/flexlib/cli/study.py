"""``flexlib study``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flexlib.cli.options import Jobs, Required


def study(
    corpora: Annotated[Path, Argument(help="A corpus, or a folder with atlas/ and nmr/ in it.")],
    output: Required,
    step: Annotated[list[str] | None, Option(help="Only this step; may be repeated.")] = None,
    slow: Annotated[
        bool, Option("--slow", help="Retrain and test the default model instead.")
    ] = False,
    jobs: Jobs = -1,
) -> None:
    """Recompute the results behind the book. Run it again to resume."""
    from flexlib.chapters.study import study

    study(corpora, output, step=step, slow=slow, jobs=jobs)
