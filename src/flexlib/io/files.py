"""Reading text, and writing files whole or not at all."""

import gzip
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from flexlib.io.errors import FlexlibError, wrap_errors

PathLike = str | os.PathLike[str]
MAX_TEXT = 300_000_000
EXAMPLE_FOLDERS = ("ubiquitin", "protease")

# A wheel carries the example and the report; a checkout has them at its top level.
_PACKAGE = Path(__file__).parents[1]
BUNDLE = _PACKAGE / "bundle" if (_PACKAGE / "bundle").is_dir() else _PACKAGE.parents[1]


def example(name: str = "1ubi.pdb") -> Path:
    """Path of an embedded example file.

    Ubiquitin has ``1ubi.pdb`` (crystal), ``2k39_ca.pdb.gz`` (NMR), and ``md.pdb`` with ``md.xtc``
    (MD). HIV-1 protease has ``1hvr.pdb`` (crystal), ``dimer_ca.pdb`` with ``dimer.xtc``, and
    ``monomer_ca.pdb`` with ``monomer.xtc``.
    """
    examples = {
        path.name: path
        for folder in EXAMPLE_FOLDERS
        for path in sorted((BUNDLE / "data" / folder).iterdir())
        if path.suffix != ".md"
    }
    if name not in examples:
        raise FlexlibError(f"no example {name!r}; there are {', '.join(examples)}")
    return examples[name]


def is_gzip(path: PathLike) -> bool:
    """Whether the name ends in .gz."""
    return Path(path).suffix.lower() == ".gz"


def _ungzipped(path: PathLike) -> Path:
    return Path(Path(path).stem if is_gzip(path) else Path(path).name)


def suffix(path: PathLike) -> str:
    """The suffix that tells the format, in lower case.

    >>> suffix("runs/1UBI.PDB.GZ")
    '.pdb'
    """
    return _ungzipped(path).suffix.lower()


def stem(path: PathLike) -> str:
    """The name without its format suffix and .gz."""
    return _ungzipped(path).stem


@contextmanager
def open_text(path: PathLike) -> Iterator[TextIO]:
    """Open a text file, gzipped or not."""
    opener: Any = gzip.open if is_gzip(path) else open
    with (
        wrap_errors(path, "truncated or cannot be read", OSError, EOFError, zlib.error),
        opener(path, "rt", encoding="utf-8-sig", errors="replace") as file,
    ):
        yield file


def read_text(path: PathLike) -> str:
    """A text file's content, unless it is absurdly large."""
    blocks = []
    with open_text(path) as file:
        while block := file.read(1 << 20):
            blocks.append(block)
            if len(blocks) << 20 > MAX_TEXT:
                raise FlexlibError(f"{path}: past the limit of {MAX_TEXT // 10**6} MB of text")
    return "".join(blocks)


def write_text(path: PathLike, text: str) -> None:
    """Write a text file whole, gzipped if its name says so."""
    data = text.encode(errors="replace")
    with atomic_write(path) as draft:
        draft.write_bytes(gzip.compress(data, mtime=0) if is_gzip(path) else data)


def check_output(path: PathLike, inputs: Iterable[object] = ()) -> None:
    """Refuse, before any work is done, an output that is a folder or one of the inputs."""
    path = Path(path)
    if path.is_dir():
        raise FlexlibError(f"{path}: is a folder; name a file to write")
    paths = (Path(item) for item in inputs if isinstance(item, str | os.PathLike))
    if path.exists() and any(other.exists() and other.samefile(path) for other in paths):
        raise FlexlibError(f"{path}: is also an input, and would be overwritten")


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a draft's path, which takes the place of `path` only if the block succeeds."""
    path = Path(os.path.realpath(path))
    draft = path.with_name(f".{os.urandom(4).hex()}.part")
    with wrap_errors(path, "cannot be written", OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            if path.is_file():
                shutil.copymode(path, draft)  # a private file stays private
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
