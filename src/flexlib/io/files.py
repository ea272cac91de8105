"""Reading text, and writing files whole or not at all."""

import gzip
import io
import os
import reprlib
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TextIO

from flexlib.io.errors import FlexlibError, WriteError, log, one_line, wrap_errors

PathLike = str | os.PathLike[str]
MAX_TEXT = 300_000_000  # bytes, after decompression
MAX_PATH, MAX_NAME = 4096, 255  # the longest path and file name that systems allow
_BLOCK = 2**20
EXAMPLE_FOLDERS = ("ubiquitin", "protease")

# A wheel carries the example and the report; a checkout has them at its top level.
_PACKAGE = Path(__file__).parents[1]
BUNDLE = _PACKAGE / "bundle" if (_PACKAGE / "bundle").is_dir() else _PACKAGE.parents[1]


def as_path(value: object) -> Path:
    """A path as a user gave it, with ``~`` expanded. Anything else gets a short error."""
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str):
        raise FlexlibError(f"expected a path, not a value of the type {type(value).__name__}")
    path = Path(os.path.expanduser(text))
    if "\n" in text.strip() and not os.path.exists(path):
        raise FlexlibError(f"{reprlib.repr(text)} is a file's content; save it and give its path")
    too_long = len(text) > MAX_PATH or any(len(name) > MAX_NAME for name in path.parts)
    if too_long or "\0" in text or not text:
        raise FlexlibError(f"{reprlib.repr(text)} is not a path")
    return path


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
    if str(name) not in examples:
        raise FlexlibError(f"no example {name!r:.40}; there are {', '.join(examples)}")
    return examples[str(name)]


def is_gzip(path: PathLike) -> bool:
    """Whether the name ends in .gz."""
    return as_path(path).suffix.lower() == ".gz"


def _ungzipped(path: PathLike) -> Path:
    path = as_path(path)
    return Path(path.stem if path.suffix.lower() == ".gz" else path.name)


def suffix(path: PathLike) -> str:
    """The suffix that tells the format, in lower case.

    >>> suffix("runs/1UBI.PDB.GZ")
    '.pdb'
    """
    return _ungzipped(path).suffix.lower()


def stem(path: PathLike) -> str:
    """The name without its format suffix and .gz."""
    return _ungzipped(path).stem


def files_within(folder: Path) -> Iterator[Path]:
    """The files at every depth. Links are followed, and hidden files and folders are skipped.

    A folder is entered once, however many links lead to it. A link to a folder above `folder` is
    not followed, since it would bring in everything beside it.
    """

    def warn(error: OSError) -> None:
        log.warning("%s: skipped, as it cannot be listed (%s)", error.filename, one_line(error))

    visited = set(folder.resolve().parents)
    for parent, subfolders, names in os.walk(folder, onerror=warn, followlinks=True):
        real = Path(parent).resolve()
        if real in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        yield from (Path(parent, name) for name in names if not name.startswith("."))


@contextmanager
def open_binary(path: PathLike) -> Iterator[io.BufferedIOBase]:
    """Open a file for reading, gzipped or not."""
    location = as_path(path)
    with (
        wrap_errors(path, "truncated or cannot be read", OSError, EOFError, zlib.error),
        gzip.open(location) if is_gzip(location) else location.open("rb") as file,
    ):
        yield file


@contextmanager
def open_text(path: PathLike) -> Iterator[TextIO]:
    """Open a text file of any size, gzipped or not. Give `readline` a size: a line has no limit."""
    with open_binary(path) as file, _as_text(file) as text:
        yield text


def _as_text(file: Any) -> TextIO:
    return io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace")


def read_limited(file: IO[bytes] | io.BufferedIOBase, source: object, limit: int) -> bytes:
    """All of an open file, unless it is over `limit` bytes, as a small archive's may be."""
    content = io.BytesIO()
    while block := file.read(_BLOCK):
        content.write(block)
        if content.tell() > limit:
            raise FlexlibError(f"{source}: past the limit of {limit // 10**6:,} MB")
    return content.getvalue()


def read_bytes(path: PathLike, limit: int) -> bytes:
    """A file's content, gzipped or not, unless it is over `limit` bytes."""
    with open_binary(path) as file:
        return read_limited(file, path, limit)


def read_text(path: PathLike) -> str:
    """A text file's content, unless it is over `MAX_TEXT`."""
    return _as_text(io.BytesIO(read_bytes(path, MAX_TEXT))).read()


def write_text(path: PathLike, text: str) -> None:
    """Write a text file whole, gzipped if its name says so."""
    data = text.encode(errors="replace")
    write_bytes(path, gzip.compress(data, mtime=0) if is_gzip(path) else data)


def write_bytes(path: PathLike, content: bytes) -> None:
    """Write a file whole, exactly as given."""
    with atomic_write(path) as draft:
        draft.write_bytes(content)


def check_output(path: PathLike, inputs: Iterable[object] = ()) -> None:
    """Refuse, before any work is done, an output that is a folder or one of the inputs."""
    path = as_path(path)
    if os.path.isdir(path):
        raise FlexlibError(f"{path}: is a folder; name a file to write")
    if not os.path.exists(path):
        return
    for item in inputs:
        other = os.path.expanduser(item) if isinstance(item, str | os.PathLike) else ""
        if os.path.exists(other) and path.samefile(other):
            raise FlexlibError(f"{path}: is also an input, and would be overwritten")


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a draft's path, which takes the place of `path` only if the block succeeds."""
    target = Path(os.path.realpath(as_path(path)))  # a link stays a link
    if os.path.exists(target) and not target.is_file():
        raise FlexlibError(f"{path}: is a folder or a device; name a file to write")
    draft = target.with_name(f".{os.urandom(4).hex()}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        if target.is_file():
            shutil.copymode(target, draft)  # a private file stays private
        draft.replace(target)
    except OSError as cause:
        raise WriteError(f"{path}: cannot be written ({one_line(cause)})") from cause
    finally:
        with suppress(OSError):
            draft.unlink()
