"""``flexlib study``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flexlib.cli.options import Required
from flexlib.io.errors import wrap_errors


def study(
    corpora: Annotated[Path, Argument(help="A corpus, or a folder with atlas/ and nmr/ in it.")],
    output: Required,
    step: Annotated[list[str] | None, Option(help="Only these steps.")] = None,
    slow: Annotated[
        bool, Option("--slow", help="Cross-validate the default model instead.")
    ] = False,
) -> None:
    """Recompute the results behind the book. Run it again to resume."""
    with wrap_errors("the study", "needs the 'book' extra for its figures", ImportError):
        from flexlib.chapters.study import publish_steps
    from flexlib.chapters.results import SLOW_STEPS, STEPS

    publish_steps(step or list(SLOW_STEPS if slow else STEPS), corpora, output)
