"""``flexlib features``."""

from typing import Annotated

from typer import Option

import flexlib
from flexlib.cli.options import Bfactors, Chains, Output, Source, Together
from flexlib.cli.output import write_output


def features(
    structure: Source,
    chain: Chains = None,
    cutoff: Annotated[list[float] | None, Option(help="Another contact cutoff in Å.")] = None,
    together: Together = False,
    bfactors: Bfactors = False,
    column: Annotated[str, Option(help="The feature for a structure's B column.")] = "gnm",
    output: Output = None,
) -> None:
    """Compute the FlexPred paper's structural features."""
    from flexlib.descriptors.table import describe_structure
    from flexlib.io.tables import log_notes
    from flexlib.structures.output import check_output_name

    check_output_name(output, [structure])
    read = flexlib.read_structure(structure, bfactors)
    result = describe_structure(read, chain, cutoff or (), together)
    write_output(result.table, result.chain, column, output, read)
    log_notes(read.source, result.notes)
