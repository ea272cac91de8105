"""Recomputing the results behind the book."""

from collections.abc import Sequence

import pandas as pd

from flexlib.chapters.inputs import MissingInputError, open_study_data
from flexlib.chapters.results import compute, find_step, write_results
from flexlib.chapters.steps import STEPS
from flexlib.io.errors import FlexlibError, log, wrap_errors
from flexlib.io.files import PathLike, as_path, atomic_write
from flexlib.io.progress import progress


def study(
    corpora: PathLike,
    output: PathLike,
    *,
    step: str | Sequence[str] | None = None,
    slow: bool = False,
    jobs: int = -1,
) -> pd.DataFrame:
    """Recompute the results behind the book. Fits are cached, so a second run resumes.

    Parameters
    ----------
    corpora
        A corpus, or a folder with ``atlas/``, ``nmr/`` and ``mdcath/`` in it.
    output
        A folder. Each step writes its tables and figures into a folder of its own there.
    step
        Run only this step, or these.
    slow
        Run the slow steps, which retrain or test the default model, and not the others.
    jobs
        Fits to run at once; -1 for one per core.

    Returns
    -------
    pandas.DataFrame
        A row for each step asked for: its ``chapter``, whether it was ``recomputed``, and the
        ``reason`` if it was not. Those reasons are logged too.
    """
    with wrap_errors("the study", "needs the 'book' extra for its figures", ImportError):
        from flexlib.chapters.figures import FIGURES, picture

    asked = [step] if isinstance(step, str) else list(step or [])
    names = asked or [name for name in STEPS if STEPS[name].slow == slow]
    chapters = {name: find_step(name).chapter for name in names}
    output = as_path(output)
    if output.is_file():
        raise FlexlibError(f"{output}: is a file; name a folder for the results")
    open_study_data(corpora)  # a wrong path is refused before any step

    rows = []
    for name, chapter in progress(chapters.items(), "Study", len(chapters)):
        try:
            results = compute(name, corpora, jobs or -1)
        except MissingInputError as missing:
            rows.append((name, chapter, False, f"the corpus has no {missing}"))
            continue
        for figure in FIGURES:
            if f"_{figure}" in results.tables:
                with atomic_write(output / name / f"{figure}.png") as draft:
                    draft.write_bytes(picture(results, figure))
        write_results(results, output / name)
        rows.append((name, chapter, True, ""))
        log.info("%s: done", name)

    outcome = pd.DataFrame(rows, columns=["step", "chapter", "recomputed", "reason"])
    for row in outcome.query("not recomputed").itertuples():
        log.warning("%s (chapter %d): not recomputed, since %s", row.step, row.chapter, row.reason)
    if not asked and not slow:
        slow_steps = ", ".join(name for name in STEPS if STEPS[name].slow)
        log.info("%s: not recomputed, since they are slow and run only with --slow", slow_steps)
    return outcome
