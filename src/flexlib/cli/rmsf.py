"""``flexlib rmsf``."""

from typing import Annotated

from typer import Argument, Option

from flexlib.cli.options import Output
from flexlib.cli.output import check_table_output, write_output


def rmsf(
    topology: Annotated[str, Argument(help="A topology; or, alone, an ensemble or a PCZ file.")],
    trajectories: Annotated[list[str] | None, Argument(help="Parts of one run.")] = None,
    reference: Annotated[str | None, Option(help="The structure for Eq. 2.")] = None,
    column: Annotated[str, Option(help="The value for a structure's B column.")] = "rmsf_mean",
    output: Output = None,
) -> None:
    """Measure RMSF on a trajectory or an ensemble: about the mean, and from a reference."""
    from flexlib.io.tables import log_notes
    from flexlib.trajectories.fluctuation import measure_files

    check_table_output(output, [topology, reference, *(trajectories or ())])
    result = measure_files(topology, trajectories or (), reference)
    write_output(result.table, result.chain, column, output)
    log_notes(topology, result.notes)
