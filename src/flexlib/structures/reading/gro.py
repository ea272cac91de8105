"""GROMACS's GRO format. MDAnalysis reads it too, but takes longer to import than a short run."""

from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from flexlib.io.errors import FlexlibError, wrap_errors
from flexlib.io.files import MAX_TEXT, open_text
from flexlib.structures.atoms import Atoms, Contents, Header, Model, as_numbers, as_text
from flexlib.structures.checks import ANGSTROM_PER_NM

# The columns of an atom's line, counted from 0. The coordinates may have any one width.
_RESNUM, _RESNAME, _NAME, _XYZ_START = slice(0, 5), slice(5, 10), slice(10, 15), 20
_LONGEST_LINE = 200
_LONGEST_TITLE = 10_000
_MOST_ATOMS = MAX_TEXT // 45  # bytes in the usual line
# The box's line lists the diagonal first, and the rest only if the box is not rectangular.
_BOX_ROWS, _BOX_COLUMNS = [0, 1, 2, 0, 0, 1, 1, 2, 2], [0, 1, 2, 1, 2, 0, 2, 0, 1]


def read_gro(path: Path, source: str) -> Contents:
    """The first frame of a file."""
    with open_text(path) as file, wrap_errors(source, "truncated or not a GRO file", ValueError):
        file.readline(_LONGEST_TITLE)
        lines = iter(partial(file.readline, _LONGEST_LINE), "")
        count = int(next(lines, "0"))
        if not 0 < count <= _MOST_ATOMS:
            cause = f"past the limit of {_MOST_ATOMS:,} atoms" if count > 0 else "the file is empty"
            raise FlexlibError(f"{source}: {cause}")
        records, box_line = list(islice(lines, count)), next(lines, "")
        if len(records) < count:
            raise FlexlibError(f"{source}: truncated: {len(records):,} lines for {count:,} atoms")
        model = Model(read_atoms(records), read_box(box_line))
        has_more = bool(file.read(_LONGEST_LINE).strip())
    notes = ("used the first of several frames",) if has_more else ()
    return Contents(Header(), iter([model]), notes=notes)


def read_atoms(records: list[str]) -> Atoms:
    """The atoms on some lines of a frame. Raises ValueError for an unreadable one."""
    first_point = records[0].index(".", _XYZ_START)
    width = records[0].index(".", first_point + 1) - first_point
    lines = [record.encode("ascii", "replace") for record in records]
    columns = np.array(lines, f"S{_XYZ_START + 3 * width}").view(np.uint8).reshape(len(lines), -1)
    xyz = as_numbers(columns[:, _XYZ_START:].reshape(-1, width)).reshape(-1, 3)
    resnum = as_numbers(columns[:, _RESNUM])
    readable = np.isfinite(xyz).all(axis=1) & np.isfinite(resnum)
    if not readable.all():
        raise ValueError(f"atom {readable.argmin() + 1} has NaN or unreadable numbers")
    return Atoms.of(
        name=as_text(columns[:, _NAME]),
        resname=as_text(columns[:, _RESNAME]),
        resnum=resnum.astype(int),
        xyz=xyz * ANGSTROM_PER_NM,
    )


def read_box(line: str) -> np.ndarray:
    """Box vectors in Å, as rows, from the last line of a frame."""
    numbers = [float(word) for word in line.split()]
    if len(numbers) not in (3, 9):
        raise ValueError("the atoms are not followed by a box")
    box = np.zeros((3, 3))
    box[_BOX_ROWS[: len(numbers)], _BOX_COLUMNS[: len(numbers)]] = numbers
    return box * ANGSTROM_PER_NM
