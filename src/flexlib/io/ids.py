"""An id works wherever a path does: PDB entries from RCSB, UniProt accessions from AlphaFold DB."""

import os
import re
from pathlib import Path

from flexlib.io.errors import FlexlibError, printable
from flexlib.io.files import PathLike, as_path, open_text, write_bytes, write_text

_PDB = re.compile(r"(?:pdb_0000)?([1-9][a-z0-9]{3})|(pdb_[0-9][a-z0-9]{7})", re.IGNORECASE)
_ACCESSION = r"(?:[OPQ]\d[A-Z0-9]{3}\d|[A-NR-Z]\d(?:[A-Z][A-Z0-9]{2}\d){1,2})(?:-\d+)?"
_UNIPROT = re.compile(_ACCESSION)
# AF-P69905-F1, or AF- and 16 digits; also the name of the entry's file, without its suffix.
_ALPHAFOLD = re.compile(
    rf"(?P<entry>AF-(?:(?P<accession>{_ACCESSION})-F\d+|\d{{16}}))(?:-MODEL_V\d+)?"
)
_NOTE = "# flexlib: "  # starts the first line of a download that has a note
_LONGEST_NOTE = 2000  # characters
_ADDRESSES = {
    "RCSB": "https://files.rcsb.org",
    "ALPHAFOLD": "https://alphafold.ebi.ac.uk",
    "ATLAS": "https://www.dsimb.inserm.fr/ATLAS",
}


def service_url(service: str) -> str:
    """A service's base address; ``FLEXLIB_<SERVICE>_URL`` points it at a mirror."""
    return os.environ.get(f"FLEXLIB_{service}_URL", _ADDRESSES[service]).rstrip("/")


def cache_folder() -> Path:
    """Where downloads and finished folds are kept: ``FLEXLIB_CACHE``, or the user's cache."""
    import platformdirs

    return as_path(os.environ.get("FLEXLIB_CACHE") or platformdirs.user_cache_dir("flexlib"))


def resolve_source(source: PathLike) -> Path:
    """The file that a path or an id stands for. An existing file wins over an id."""
    if isinstance(source, int | float):
        raise FlexlibError(
            f"{source!r} is not a path or an id; papermill's -p reads 1e10 as a number, so use -r"
        )
    path, text = as_path(source), os.fspath(source).strip().upper()
    if os.path.exists(path) and not path.is_dir():
        return path
    if entry := _PDB.fullmatch(text):
        return pdb_entry(entry[1] or entry[2])
    if _UNIPROT.fullmatch(text):
        return _alphafold_model(text)
    if found := _ALPHAFOLD.fullmatch(text):
        return _alphafold_model(found["accession"] or found["entry"], found["entry"])
    raise FlexlibError(f"{source}: {'is a folder' if os.path.isdir(path) else 'no such file'}")


def pdb_entry(code: str) -> Path:
    """A deposited entry as mmCIF, downloaded once."""
    path = cache_folder() / "structures" / f"{code.lower()}.cif.gz"
    if not path.exists():
        from flexlib.io.archives import fetch_pdb_entry

        write_bytes(path, fetch_pdb_entry(service_url("RCSB"), code))
    return path


def _alphafold_model(query: str, entry: str | None = None) -> Path:
    """An entry of AlphaFold DB, or an accession's longest, downloaded once."""
    path = cache_folder() / "alphafold" / f"{entry or query}.cif"
    if not path.exists():
        from flexlib.io.archives import fetch_alphafold_model

        text, note = fetch_alphafold_model(service_url("ALPHAFOLD"), query, entry)
        write_text(path, f"{_NOTE}{printable(note)}\n{text}" if note else text)
    return path


def download_notes(path: Path) -> list[str]:
    """What to tell the user of a file from `resolve_source`: that it covers part of a protein."""
    if path.parent.name != "alphafold":
        return []
    with open_text(path) as file:
        line = file.readline(_LONGEST_NOTE).strip()
    return [line.removeprefix(_NOTE)] if line.startswith(_NOTE) else []
