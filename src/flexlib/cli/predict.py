"""``flexlib predict``."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from flexlib.cli.options import (
    STRUCTURE_HELP,
    Alone,
    Assembly,
    Bfactors,
    Chains,
    Jobs,
    Missing,
    ModelName,
    Output,
    Plddt,
    Select,
    Superposition,
    Together,
)
from flexlib.io.errors import log

if TYPE_CHECKING:
    from flexlib.prediction.options import Options


def predict(
    structures: Annotated[list[str], Argument(help=f"{STRUCTURE_HELP} Or several, or folders.")],
    chain: Chains = None,
    model: ModelName = "springs",
    together: Together = False,
    alone: Alone = False,
    assembly: Assembly = None,
    select: Select = None,
    fit: Superposition = None,
    missing: Missing = False,
    plddt: Plddt = None,
    bfactors: Bfactors = False,
    output: Output = None,
    jobs: Jobs = 1,
    scheduler: Annotated[str | None, Option(help="Address of a Dask scheduler.")] = None,
) -> None:
    """Predict each residue's RMSF in Å, with a 90% interval."""
    from flexlib.io.tables import log_notes, print_table
    from flexlib.prediction.options import Options
    from flexlib.prediction.structure import is_batch, predict_one

    options = Options(
        chain=chain,
        together=together,
        alone=alone,
        assembly=assembly,
        select=select,
        fit=fit,
        missing=missing,
        plddt=plddt,
        bfactors=bfactors,
    )
    if len(structures) > 1 or is_batch(structures[0], scheduler):
        failures = _predict_batch(structures, model, options, output, jobs, scheduler)
        raise typer.Exit(1 if failures else 0)
    read, profile = predict_one(structures[0], model, options, output)
    if output is None:
        print_table(profile.table)
    log_notes(read.source, profile.notes)


def _predict_batch(
    structures: list[str],
    model: str,
    options: "Options",
    output: Path | None,
    jobs: int,
    scheduler: str | None,
) -> int:
    """Stream the table to a file or to standard output, and count the structures that failed."""
    from flexlib.io.tables import log_notes, print_tables
    from flexlib.prediction.batch import Job, Message, list_structures, predict_many, stream

    if output:
        failed = predict_many(
            structures, output, model=model, jobs=jobs, scheduler=scheduler, **asdict(options)
        )
        log.info("wrote %s; notes and errors are in %s.log.tsv", output, output)
        return len(failed)
    items, messages = list_structures(structures), list[Message]()
    print_tables(stream(items, Job(model, options), messages, jobs, scheduler))
    for row in messages:
        if row.kind == "note":
            log_notes(row.source, [row.message])
    return sum(row.kind == "error" for row in messages)
