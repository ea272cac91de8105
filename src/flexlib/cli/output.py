"""Where a per-residue table goes: the terminal, a table file or a B column."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from flexlib.io.errors import FlexlibError
from flexlib.io.files import check_output

if TYPE_CHECKING:
    from flexlib.io.tables import Columns
    from flexlib.structures.chain import Chain


def check_table_output(output: Path | None, inputs: Iterable[object]) -> None:
    from flexlib.io.tables import TABLE_SUFFIXES, check_suffix
    from flexlib.structures.writer import STRUCTURE_SUFFIXES

    if output:
        check_suffix(output, TABLE_SUFFIXES + STRUCTURE_SUFFIXES)
        check_output(output, inputs)


def write_output(table: "Columns", chain: "Chain", column: str, output: Path | None) -> None:
    from flexlib.io.tables import print_table, write_tables
    from flexlib.structures.writer import is_structure, write_structure

    if output is None:
        print_table(table)
    elif not is_structure(output):
        write_tables([table], output)
    elif column not in table or table[column].dtype.kind not in "if":
        raise FlexlibError(f"{output}: name a numeric feature for the B column with --column")
    else:
        write_structure(chain, table[column], output)
