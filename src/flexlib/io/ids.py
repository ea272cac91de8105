"""An id works wherever a path does: PDB entries from RCSB, UniProt accessions from AlphaFold DB."""

import gzip
import json
import os
import re
import zlib
from pathlib import Path

import gemmi

from flexlib.io.errors import FlexlibError, wrap_errors
from flexlib.io.files import PathLike, as_path

_PDB = re.compile(r"(?:pdb_0000)?([1-9][a-z0-9]{3})|(pdb_[0-9][a-z0-9]{7})", re.IGNORECASE)
_UNIPROT = re.compile(
    r"([OPQ]\d[A-Z0-9]{3}\d|[A-NR-Z]\d([A-Z][A-Z0-9]{2}\d){1,2})(-\d+)?", re.IGNORECASE
)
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
    path, text = as_path(source), os.fspath(source).strip()
    if os.path.exists(path) and not path.is_dir():
        return path
    if entry := _PDB.fullmatch(text):
        return pdb_entry(entry[1] or entry[2])
    if _UNIPROT.fullmatch(text):
        return _alphafold(text.upper())
    raise FlexlibError(f"{source}: {'is a folder' if os.path.isdir(path) else 'no such file'}")


def pdb_entry(code: str) -> Path:
    """A deposited entry as mmCIF, downloaded once."""
    path = cache_folder() / "structures" / f"{code.lower()}.cif.gz"
    name = code.upper() if len(code) == 4 else code.lower()
    return path if path.exists() else _save(f"{service_url('RCSB')}/download/{name}.cif.gz", path)


def _alphafold(accession: str) -> Path:
    path = cache_folder() / "structures" / f"{accession}.cif"
    if path.exists():
        return path
    from flexlib.io.download import get

    url = f"{service_url('ALPHAFOLD')}/api/prediction/{accession}"
    with wrap_errors(url, "did not answer with a list of models", ValueError, TypeError, KeyError):
        links = [m["cifUrl"] for m in json.loads(get(url)) if m["uniprotAccession"] == accession]
    if not links:
        raise FlexlibError(f"{accession}: AlphaFold DB has no model of exactly this accession")
    return _save(str(links[0]), path)


def _save(url: str, path: Path) -> Path:
    from flexlib.io.download import save

    def check(content: bytes) -> None:
        kinds = OSError, EOFError, zlib.error, ValueError, RuntimeError, IndexError
        with wrap_errors(url, "did not send a structure", *kinds):
            text = gzip.decompress(content) if path.suffix == ".gz" else content
            structure = gemmi.make_structure_from_block(gemmi.cif.read_string(text)[0])
            if not structure[0].count_atom_sites():
                raise ValueError("no atoms")

    return save(url, path, check)
