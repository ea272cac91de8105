"""Tables in and out. Inside flexlib a table is a dict of columns; pandas loads only if asked."""

import csv
import gzip
import io
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np

from flexlib.io.errors import FlexlibError, log, wrap_errors
from flexlib.io.files import PathLike, atomic_write, is_gzip, read_text, suffix

if TYPE_CHECKING:
    import pandas as pd

Columns = dict[str, np.ndarray]
TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".parquet")
TABLE_FORMAT = 1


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
    columns = ([v if v == v else None for v in column.tolist()] for column in table.values())
    return zip(*columns, strict=True)


def _inert(value: object) -> object:
    """Keep text from being run as a formula by a spreadsheet."""
    risky = isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r"))
    return f"'{value}" if risky else value


def write_delimited(tables: Iterable[Columns], file: TextIO, delimiter: str = ",") -> None:
    """Stream tables as one CSV or TSV text."""
    writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
    for index, table in enumerate(tables):
        if index == 0:
            writer.writerow(table)
        writer.writerows(map(_inert, row) for row in plain_rows(table))


def print_table(table: Columns) -> None:
    """To standard output: aligned for a person at a terminal, else CSV."""
    if not sys.stdout.isatty():
        write_delimited([table], sys.stdout)
        return
    cells = [
        list(table),
        *(
            [f"{v:.3f}" if isinstance(v, float) else "" if v is None else str(v) for v in row]
            for row in plain_rows(table)
        ),
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        print(*map(str.rjust, line, widths), sep="  ")


def _write_json(tables: Iterable[Columns], file: TextIO) -> None:
    records = (dict(zip(table, row, strict=True)) for table in tables for row in plain_rows(table))
    file.write("[")
    for index, record in enumerate(records):
        file.write(("," if index else "") + "\n" + json.dumps(record))
    file.write("\n]\n")


def _write_parquet(tables: Iterable[Columns], path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    stream = (pa.table(table, metadata={"flexlib_format": str(TABLE_FORMAT)}) for table in tables)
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
        writers: dict[str, Any] = {
            ".csv": write_delimited,
            ".tsv": partial(write_delimited, delimiter="\t"),
            ".json": _write_json,
        }
        opener: Any = gzip.open if is_gzip(path) else open
        with opener(draft, "wt", encoding="utf-8", errors="replace", newline="") as file:
            writers[suffix(path)](tables, file)


def read_sheet(path: PathLike, required: Sequence[str]) -> "pd.DataFrame":
    """Read CSV or TSV as a spreadsheet saves it, every cell as text.

    The header is the first line that names the required columns, in any letter case, and it
    decides the separator. Titles above it, empty rows and padding are ignored.
    """
    import pandas as pd

    lines = read_text(path).split("\n")
    with wrap_errors(path, "is not a readable table", csv.Error):
        for number, line in enumerate(lines[:50]):
            for delimiter in "\t,;|":
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                header = [cell.strip().lower() for cell in cells]
                if set(required) <= set(header) and (len(header) > 1 or delimiter == "|"):
                    body = io.StringIO("\n".join(lines[number + 1 :]))
                    reader = csv.reader(
                        body, delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t"
                    )
                    records = _records(reader, header, f"{path}: line", number + 1)
                    return pd.DataFrame(records, columns=header, dtype=str).drop(
                        columns="", errors="ignore"
                    )
    raise FlexlibError(
        f"{path}: no header row with the columns {', '.join(required)} (save as UTF-8 CSV or TSV)"
    )


def _records(reader: Any, header: list[str], where: str, offset: int) -> list[list[str]]:
    if twice := {name for name in header if name and header.count(name) > 1}:
        raise FlexlibError(f"{where} {offset} names the column {min(twice)!r} twice")
    records = []
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells[len(header) :]):
            raise FlexlibError(f"{where} {reader.line_num + offset} has more cells than the header")
        if any(cells):
            records.append((cells + [""] * len(header))[: len(header)])
    return records
