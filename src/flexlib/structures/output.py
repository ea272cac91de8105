"""Writing a per-residue result: as a table or in a structure's B column, by the file's suffix."""

from collections.abc import Iterable

from flexlib.io.errors import FlexlibError
from flexlib.io.files import PathLike, check_output
from flexlib.io.tables import TABLE_SUFFIXES, check_suffix, write_tables
from flexlib.structures.chain import Profile, Structure
from flexlib.structures.reader import source_name
from flexlib.structures.writer import STRUCTURE_SUFFIXES, is_structure, write_models


def check_output_name(output: PathLike | None, inputs: Iterable[object]) -> None:
    """Refuse, before any work is done, an unknown format or a name that is one of the inputs."""
    if output is None:
        return
    check_suffix(output, TABLE_SUFFIXES + STRUCTURE_SUFFIXES)
    check_output(output, map(source_name, inputs))


def write_profile(
    profile: Profile, output: PathLike, column: str, source: Structure | None = None
) -> list[str]:
    """Write the whole table, or one column of it as B values. Returns notes for the user.

    A structure keeps the records and the ligands of `source`, the one that was read.
    """
    if not is_structure(output):
        write_tables([profile.table], output)
        return []
    if column not in profile.table or profile.table[column].dtype.kind not in "if":
        raise FlexlibError(f"{output}: name a numeric feature for the B column with --column")
    return write_models([profile.chain], profile.table[column], output, column, source)
