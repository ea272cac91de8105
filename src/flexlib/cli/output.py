"""Where a per-residue table goes: the terminal, a table file or a B column."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flexlib.io.tables import Columns
    from flexlib.structures.chain import Chain, Structure


def write_output(
    table: "Columns",
    chain: "Chain",
    column: str,
    output: Path | None,
    source: "Structure | None" = None,
) -> None:
    """Print the table, or write it to `output` and log what that took."""
    from flexlib.io.tables import log_notes, print_table
    from flexlib.structures.chain import Profile
    from flexlib.structures.output import write_profile

    if output is None:
        print_table(table)
    else:
        log_notes(output, write_profile(Profile(chain, table, []), output, column, source))
