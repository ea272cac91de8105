"""``flexlib predict``."""

import os
from typing import Annotated

import typer
from typer import Argument, Option

import flexlib
from flexlib.cli.options import STRUCTURE_HELP, Bfactors, Chains, Jobs, ModelName, Output, Together
from flexlib.cli.output import check_table_output, write_output
from flexlib.io.errors import log


def predict(
    structures: Annotated[list[str], Argument(help=f"{STRUCTURE_HELP} Or several, or folders.")],
    chain: Chains = None,
    model: ModelName = "springs",
    together: Together = False,
    bfactors: Bfactors = False,
    output: Output = None,
    jobs: Jobs = 1,
    scheduler: Annotated[str | None, Option(help="Address of a Dask scheduler.")] = None,
) -> None:
    """Predict each residue's RMSF in Å, with a 90% interval."""
    from flexlib.io.tables import log_notes, print_tables
    from flexlib.prediction.structure import predict_structure

    if len(structures) == 1 and not os.path.isdir(structures[0]) and not scheduler:
        check_table_output(output, [*structures, model])
        loaded, read = flexlib.load_model(model), flexlib.read_structure(structures[0], bfactors)
        result = predict_structure(read, chain, loaded, together)
        write_output(result.table, result.chain, "rmsf", output)
        log_notes(read.source, result.notes)
        return

    from flexlib.prediction.batch import Job, Message, list_structures, stream
    from flexlib.prediction.options import Options

    if output:
        failed = len(
            flexlib.predict_many(
                structures, output, chain, model,
                together=together, bfactors=bfactors, jobs=jobs, scheduler=scheduler,
            )
        )  # fmt: skip
        log.info("wrote %s; notes and errors are in %s.log.tsv", output, output)
    else:
        messages = list[Message]()
        job = Job(model, Options(chain=chain, together=together, bfactors=bfactors))
        print_tables(stream(list_structures(structures), job, messages, jobs, scheduler))
        notes = [(source, text) for source, kind, text in messages if kind == "note"]
        for source, text in notes:
            log_notes(source, [text])
        failed = len(messages) - len(notes)
    raise typer.Exit(1 if failed else 0)
