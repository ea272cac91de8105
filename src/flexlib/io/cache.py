"""Results kept on disk, under a key made of their inputs and of the code that computes them.

A key is the same on any machine, Python version and checkout. It does not cover the versions of
other libraries.
"""

import ast
import dataclasses
import hashlib
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from flexlib.io.files import PathLike, atomic_write

T = TypeVar("T")
KEY_LENGTH = 24  # hexadecimal digits
SOURCE_ROOT = Path(__file__).parents[2]

# Nearly everything imports these, and no result depends on them.
_INERT_MODULES = {"flexlib.io.cache", "flexlib.io.errors", "flexlib.io.progress"}
_DAMAGED = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)


def cache_key(*inputs: object, code: Iterable[str]) -> str:
    """A name that changes when the inputs or the code do.

    Parameters
    ----------
    inputs
        Numbers, text, None, arrays and dataclasses, or lists, tuples, sets and mappings of them.
        A `Path` stands for the file's content; for a large file, pass its `file_stamp`.
    code
        The modules or packages that compute the result, such as ``["flexlib.models.svr"]``.
        Whatever they import from flexlib counts too. Comments, docstrings and layout do not.
    """
    digest = hashlib.sha256(_code_digest(*sorted(code)))
    for piece in _serialise(inputs):
        digest.update(piece)
    return digest.hexdigest()[:KEY_LENGTH]


def file_stamp(path: PathLike) -> tuple[int, int] | None:
    """A file's size and time of last change, which hold on one machine only; None if absent."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def save_arrays(arrays: Mapping[str, Any], path: Path) -> None:
    """Write named arrays to exactly this path."""
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    """Read what `save_arrays` wrote."""
    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        return dict(arrays)


def read_stored(path: Path, load: Callable[[Path], T]) -> T | None:
    """The result at `path`, or None if it is absent or damaged."""
    with suppress(*_DAMAGED):
        return load(path)
    return None


def store(result: T, path: Path, save: Callable[[T, Path], object]) -> None:
    """Keep a result, whole or not at all."""
    with atomic_write(path) as draft:
        save(result, draft)


def compute_unless_stored(
    path: Path,
    compute: Callable[[], T],
    save: Callable[[T, Path], object],
    load: Callable[[Path], T],
) -> T:
    """The result stored at `path`, which is computed first if it is absent or damaged.

    A new result is read back from its file, so that the first call and later ones agree exactly.
    """
    result = read_stored(path, load)
    if result is None:
        store(compute(), path, save)
        result = load(path)
    return result


def _serialise(value: object) -> Iterator[bytes]:
    """Bytes that differ for different values. Each container gives its length first."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str | bytes):
        yield f"{value!a};".encode()
    elif isinstance(value, np.ndarray):
        yield from _serialise_array(value)
    elif isinstance(value, Path):
        with value.open("rb") as file:
            yield b"file" + hashlib.file_digest(file, "sha256").digest()
    elif dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        yield from _serialise((type(value).__name__, fields))
    elif isinstance(value, Mapping):
        yield b"mapping"
        yield from _serialise([(name, value[name]) for name in sorted(value)])
    elif isinstance(value, set | frozenset):
        yield b"set"
        yield from _serialise(sorted(value))
    elif isinstance(value, list | tuple):
        yield f"[{len(value)}]".encode()
        for item in value:
            yield from _serialise(item)
    else:
        raise TypeError(f"a {type(value).__name__} cannot be part of a cache key")


def _serialise_array(array: np.ndarray) -> Iterator[bytes]:
    yield f"array{array.shape}".encode()
    if array.dtype.kind in "OSUT":  # text, whose bytes depend on padding or are pointers
        yield from _serialise(array.ravel().tolist())
        return
    if array.dtype.kind == "f":  # processors differ in the sign that they give to NaN
        array = np.where(np.isnan(array), np.nan, array)
    yield array.dtype.str.encode()
    yield array.tobytes()


@cache
def _code_digest(*names: str) -> bytes:
    digest = hashlib.sha256()
    for name, tree in sorted(_syntax_trees(names).items()):
        digest.update(f"{name}:{_outline(tree)}".encode())
    return digest.digest()


def _source_file(module: str) -> Path | None:
    location = SOURCE_ROOT.joinpath(*module.split("."))
    candidates = location / "__init__.py", location.with_suffix(".py")
    return next((path for path in candidates if path.is_file()), None)


def _modules_within(name: str) -> list[str]:
    """A module, or every module of a package."""
    if not _source_file(name):
        raise ValueError(f"{name} is not a module of flexlib")
    files = SOURCE_ROOT.joinpath(*name.split(".")).rglob("[!_]*.py")
    return [name, *(".".join(f.relative_to(SOURCE_ROOT).with_suffix("").parts) for f in files)]


def _syntax_trees(names: Iterable[str]) -> dict[str, ast.Module]:
    """The named modules and all that they import from flexlib, at any depth."""
    trees: dict[str, ast.Module] = {}
    pending = [module for name in names for module in _modules_within(name)]
    while pending:
        module = pending.pop()
        if module in trees or module in _INERT_MODULES or module.split(".")[0] != "flexlib":
            continue
        if path := _source_file(module):
            trees[module] = ast.parse(path.read_bytes())
            pending += _imports(trees[module])
    return trees


def _imports(tree: ast.Module) -> Iterator[str]:
    """Every name that may be an imported module, those inside functions included."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            if node.level:
                raise ValueError("cache keys follow absolute imports only")
            for alias in node.names:
                if alias.name != "__version__":  # the top module leads to all the others
                    yield str(node.module)
                if alias.name.islower():  # a class is no module, even where files ignore case
                    yield f"{node.module}.{alias.name}"


def _outline(node: object) -> str:
    """Like `ast.dump`, but without docstrings and the same in every version of Python."""
    if isinstance(node, list):
        return f"[{','.join(_outline(item) for item in node if not _is_docstring(item))}]"
    if isinstance(node, ast.JoinedStr):  # versions differ in the empty text that they keep
        pieces = [piece for piece in node.values if getattr(piece, "value", None) != ""]
        return f"f{_outline(pieces)}"
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = []
    for name, value in sorted(ast.iter_fields(node)):
        if value is not None and value != []:  # newer versions add fields that are empty
            fields.append(f"{name}={_outline(value)}")
    return f"{type(node).__name__}({','.join(fields)})"


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
