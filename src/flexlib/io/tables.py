"""Tables in and out. Inside flexlib a table is a dict of columns; pandas loads only if asked."""

import csv
import gzip
import io
import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np

from flexlib.io.errors import FlexlibError, log, wrap_errors, writing_standard_output
from flexlib.io.files import PathLike, atomic_write, is_gzip, read_bytes, suffix

if TYPE_CHECKING:
    import pandas as pd

Columns = dict[str, np.ndarray]
TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".parquet")
TABLE_FORMAT = 1
MAX_SHEET = 50_000_000  # bytes in a table that is read
_BYTES_PER_CELL = 5  # so that short rows under a wide header cannot fill the memory
_HEADER_LINES = 50  # how far down the header may be
_DELIMITERS = "\t,;|"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def concat_tables(tables: Sequence[Columns]) -> Columns:
    """Put tables with the same columns one below another."""
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def log_notes(source: object, notes: Iterable[str]) -> None:
    """Send notes about a file to the "flexlib" logger, which is standard error by default."""
    for note in notes:
        log.warning("%s: %s", source, note)


def to_dataframe(columns: Columns, source: object, notes: Sequence[str]) -> "pd.DataFrame":
    """The table that users get, with its notes logged and kept in ``attrs["notes"]``."""
    import pandas as pd

    log_notes(source, notes)
    table = pd.DataFrame(columns)
    table.attrs["notes"] = list(notes)
    return table


def as_columns(table: "pd.DataFrame") -> Columns:
    """The columns of a DataFrame."""
    return {str(name): column.to_numpy() for name, column in table.items()}


def plain_rows(table: Columns) -> Iterator[tuple[Any, ...]]:
    """Rows of plain Python values, with None for NaN."""
    return zip(*map(_plain_values, table.values()), strict=True)


def _plain_values(column: np.ndarray) -> list[Any]:
    is_nan = column != column  # np.isnan refuses columns that hold text
    values = column.astype(object)
    values[is_nan] = None
    return values.tolist()


def _escape_formula(value: object) -> object:
    """Keep text from being run as a formula by a spreadsheet."""
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value


def write_delimited(tables: Iterable[Columns], file: TextIO, delimiter: str = ",") -> None:
    """Stream tables as one CSV or TSV text."""
    writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
    for index, table in enumerate(tables):
        if index == 0:
            writer.writerow(table)
        writer.writerows(map(_escape_formula, row) for row in plain_rows(table))


def print_tables(tables: Iterable[Columns]) -> None:
    """Stream tables to standard output as one CSV text."""
    with writing_standard_output():
        write_delimited(tables, sys.stdout)
        sys.stdout.flush()


def print_table(table: Columns) -> None:
    """To standard output: aligned for a person at a terminal, else CSV."""
    if sys.stdout.isatty():
        import pandas as pd

        print(pd.DataFrame(table).to_string(index=False, na_rep="", float_format="{:.3f}".format))
    else:
        print_tables([table])


def _write_json(tables: Iterable[Columns], file: TextIO) -> None:
    file.write("[")
    separator = "\n"
    for table in tables:
        for row in plain_rows(table):
            file.write(separator + json.dumps(dict(zip(table, row, strict=True))))
            separator = ",\n"
    file.write("\n]\n")


def _write_parquet(tables: Iterable[Columns], path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def to_arrow(table: Columns) -> pa.Table:
        columns = {name: pa.array(column, from_pandas=True) for name, column in table.items()}
        return pa.table(columns, metadata={"flexlib_format": str(TABLE_FORMAT)})  # NaN is null

    stream = map(to_arrow, tables)
    first = next(stream)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in stream:
            writer.write_table(table)


def check_suffix(path: PathLike, allowed: Sequence[str] = TABLE_SUFFIXES) -> None:
    """Refuse an output whose name does not say a format that we write."""
    if suffix(path) not in allowed or (is_gzip(path) and suffix(path) == ".parquet"):
        raise FlexlibError(f"{path}: unknown output format; end the name in {', '.join(allowed)}")


def write_tables(tables: Iterable[Columns], path: PathLike) -> None:
    """Stream tables into one file, whole or not at all, in the format that its suffix names."""
    check_suffix(path)
    with atomic_write(path) as draft:
        if suffix(path) == ".parquet":
            _write_parquet(tables, draft)
            return
        opener: Any = gzip.open if is_gzip(path) else open
        with opener(draft, "wt", encoding="utf-8", errors="replace", newline="") as file:
            if suffix(path) == ".json":
                _write_json(tables, file)
            else:
                write_delimited(tables, file, "\t" if suffix(path) == ".tsv" else ",")


def read_sheet(path: PathLike, required: Sequence[str], limit: int = MAX_SHEET) -> "pd.DataFrame":
    """Read CSV or TSV as a spreadsheet saves it, every cell as text.

    The header is the first line that names the required columns, in any letter case, and it
    decides the separator. Titles above it, empty rows and padding are ignored.
    """
    import pandas as pd
    from bs4.dammit import UnicodeDammit

    content = read_bytes(path, limit)
    most_cells = limit // _BYTES_PER_CELL
    text = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup
    lines = io.StringIO(text if content else "", newline=None)
    with wrap_errors(path, "is not a readable table", csv.Error):
        header, delimiter, header_line = _find_header(lines, required, path)
        reader = csv.reader(
            lines, delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t"
        )
        rows = []
        for row in filter(any, reader):
            cells = [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                line = header_line + reader.line_num
                raise FlexlibError(f"{path}: line {line} has more cells than the header")
            if any(cells):
                cells += [""] * (len(header) - len(cells))
                rows.append([cell for name, cell in zip(header, cells, strict=False) if name])
            if len(rows) * len(header) > most_cells:
                raise FlexlibError(f"{path}: past the limit of {most_cells:,} cells")
    return pd.DataFrame(rows, columns=[name for name in header if name], dtype=str)


def _find_header(
    lines: TextIO, required: Sequence[str], path: PathLike
) -> tuple[list[str], str, int]:
    """Read as far as the header. Gives its names in lower case, its separator and its line."""
    for number, line in enumerate(islice(lines, _HEADER_LINES), 1):
        splits = {delimiter: _column_names(line, delimiter) for delimiter in _DELIMITERS}
        fitting = [d for d, names in splits.items() if set(required) <= set(names)]
        if not fitting:
            continue
        # With one column nothing shows the separator, and its cells may hold commas.
        delimiter = next((d for d in fitting if len(splits[d]) > 1), "|")
        header = splits[delimiter]
        for name, count in Counter(header).items():
            if name and count > 1:
                raise FlexlibError(f"{path}: line {number} names the column {name!r} twice")
        return header, delimiter, number
    raise FlexlibError(
        f"{path}: no header row with the columns {', '.join(required)} (save as CSV or TSV)"
    )


def _column_names(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip().lower() for cell in cells]
