"""``flexlib corpus``."""

from typing import Annotated

import typer
from typer import Argument, Option

import flexlib
from flexlib.cli.options import Required
from flexlib.io.errors import log


def corpus(
    source: Annotated[str, Argument(help="atlas, nmr, or a CSV or TSV table of your runs.")],
    output: Required,
    ids: Annotated[list[str] | None, Argument(help="Take only these entries.")] = None,
    chains: Annotated[str, Option(help="For ATLAS: book, class (30 chains) or all.")] = "book",
    definition: Annotated[int, Option(min=1, max=2, help="Eq. 1 or Eq. 2.")] = 1,
) -> None:
    """Build a corpus of proteins with known fluctuations. Run it again to resume."""
    from flexlib.io.tables import read_sheet

    built = flexlib.corpus(source, output, ids, chains=chains, definition=definition)
    failed = len(read_sheet(built.path / "failed.tsv", ["id"]))
    log.info("built %d proteins in %s; %d failed (failed.tsv)", len(built.proteins), output, failed)
    raise typer.Exit(1 if failed else 0)
