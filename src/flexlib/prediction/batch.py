"""Many structures into one table: streamed, in parallel, and resumable after a kill."""

import hashlib
import json
import os
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from flexlib import __version__
from flexlib.io.errors import FlexlibError, log, one_line, wrap_errors
from flexlib.io.files import PathLike, atomic_write, check_output, stem
from flexlib.io.progress import progress
from flexlib.io.tables import Columns, check_suffix, concat_tables, write_tables
from flexlib.models.model import DEFAULT, Model
from flexlib.models.store import load_model
from flexlib.prediction.structure import predict_structure
from flexlib.structures.reader import read_structure
from flexlib.structures.writer import is_structure

Item = tuple[str, str]  # a source, and its name in the table
Message = tuple[str, str, str]  # a source, "error" or "note", and the text


@dataclass(frozen=True)
class Job:
    """What to do with every structure."""

    chain: str | None = None
    model: PathLike = DEFAULT
    together: bool = False
    bfactors: bool = False


def list_structures(inputs: Sequence[PathLike]) -> list[Item]:
    """Expand folders and drop repeats. Files that would share a name are named by their paths."""
    found: dict[str, str] = {}
    for given in map(str, inputs):
        sources = [given]
        if os.path.isdir(given):
            files = (p for p in Path(given).rglob("*") if is_structure(p) and p.name[0] != ".")
            if not (sources := sorted(map(str, files))):
                raise FlexlibError(f"{given}: no PDB or mmCIF files in this folder")
        for source in sources:
            found.setdefault(os.path.realpath(source), source)
    counts = Counter(map(stem, found.values()))
    return [(s, stem(s) if counts[stem(s)] == 1 else s) for s in found.values()]


def _work(items: list[Item], job: Job, model: Model, folder: str) -> tuple[Columns, list[Message]]:
    """Predict a few structures. Relative paths start at `folder`, wherever this runs."""
    tables, messages = [], list[Message]()
    for source, name in items:
        path = os.path.join(folder, source)
        try:
            read = read_structure(path if os.path.exists(path) else source, job.bfactors)
            result = predict_structure(replace(read, name=name), job.chain, model, job.together)
        except Exception as error:  # whatever one file does, the others go on
            cause = one_line(error).removeprefix(f"{path}: ").removeprefix(f"{source}: ")
            messages.append((source, "error", cause))
        else:
            tables.append(result.table)
            messages += [(source, "note", note) for note in result.notes]
    return concat_tables(tables) if tables else {}, messages


def _part_name(items: list[Item], job: Job, model: Model) -> str:
    """Changes whenever the result could: with the files, the options, the model or flexlib."""
    stamps: list[object] = [__version__, items, job, model.digest]
    for source, _ in items:
        with suppress(OSError):
            stamps.append(((status := os.stat(source)).st_size, status.st_mtime_ns))
    return hashlib.sha256(repr(stamps).encode()).hexdigest()[:24] + ".npz"


def _parallel(stack_: ExitStack, jobs: int, scheduler: str | None) -> Any:
    import joblib

    if scheduler:
        with wrap_errors("--scheduler", "needs the 'cluster' extra", ImportError):
            from distributed import Client
        with wrap_errors(scheduler, "no Dask scheduler answers there", OSError, ValueError):
            stack_.enter_context(Client(scheduler, timeout=10))
        stack_.enter_context(joblib.parallel_config(backend="dask"))
    return joblib.Parallel(-1 if scheduler else jobs or -1, return_as="generator", batch_size=1)


def stream(
    items: list[Item],
    job: Job,
    messages: list[Message],
    jobs: int = 1,
    scheduler: str | None = None,
    parts: Path | None = None,
) -> Iterator[Columns]:
    """Yield tables in the order of `items`, and add to `messages`.

    Finished work is kept in the folder `parts`, and not done again.
    """
    from joblib import delayed

    model, size = load_model(job.model), min(25, len(items) // 16 + 1)
    chunks = [items[start : start + size] for start in range(0, len(items), size)]
    paths = [parts / _part_name(chunk, job, model) if parts else None for chunk in chunks]
    done = [bool(path and path.exists()) for path in paths]
    if any(done):
        log.info("resuming: %d of %d parts are done", sum(done), len(done))
    empty = True
    with ExitStack() as context:
        due = (chunk for chunk, skip in zip(chunks, done, strict=True) if not skip)
        tasks = (delayed(_work)(chunk, job, model, os.getcwd()) for chunk in due)
        fresh = _parallel(context, jobs, scheduler)(tasks)
        for path, skip in progress(zip(paths, done, strict=True), "Predicting", len(chunks)):
            table, said = _restore(path) if path and skip else next(fresh)
            failures = [(source, text) for source, kind, text in said if kind == "error"]
            for failure in failures:
                log.error("%s: %s", *failure)
            # A download that failed may work next time.
            if path and not skip and all(os.path.exists(source) for source, _ in failures):
                with atomic_write(path) as draft, draft.open("wb") as file:
                    np.savez(file, allow_pickle=False, messages=json.dumps(said), **table)
            messages += said
            if table:
                empty = False
                yield table
        next(fresh, None)  # lets joblib finish
    if empty:
        raise FlexlibError(f"none of the {len(items)} structures could be predicted")


def _restore(path: Path) -> tuple[Columns, list[Message]]:
    with np.load(path, allow_pickle=False) as file:
        table = dict(file)
    return table, [tuple(message) for message in json.loads(table.pop("messages").item())]


def predict_many(
    structures: PathLike | Sequence[PathLike],
    output: PathLike,
    chain: str | None = None,
    model: PathLike = DEFAULT,
    *,
    together: bool = False,
    bfactors: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
) -> dict[str, str]:
    """Predict files, folders or ids into one table, in memory that does not grow with them.

    A bad file is recorded and passed over. Errors and notes go to ``<output>.log.tsv``. After an
    interruption the same call resumes from ``<output>.parts``, with no row lost or doubled.

    Parameters
    ----------
    output
        A .parquet, .csv, .tsv or .json file.
    jobs
        Worker processes; -1 for one per core.
    scheduler
        Address of a Dask scheduler whose workers see the same files.

    Returns
    -------
    dict
        The reason for each structure that failed.
    """
    items = list_structures(
        [structures] if isinstance(structures, str | os.PathLike) else structures
    )
    check_suffix(output)
    check_output(output, [model, *(source for source, _ in items)])
    messages, parts = list[Message](), Path(f"{output}.parts")
    job = Job(chain, model, together, bfactors)
    draft = parts / Path(output).name  # so that a kill leaves nothing outside that folder
    try:
        write_tables(stream(items, job, messages, jobs, scheduler, parts), draft)
        with atomic_write(output) as final:
            shutil.move(draft, final)
    finally:
        with suppress(OSError):
            parts.rmdir()  # only if there is nothing to resume from
        if messages or Path(output).exists():
            columns = zip(
                ("source", "kind", "message"),
                np.array(messages, object).reshape(-1, 3).T,
                strict=True,
            )
            write_tables([dict(columns)], f"{output}.log.tsv")
    shutil.rmtree(parts, ignore_errors=True)
    return {source: text for source, kind, text in messages if kind == "error"}
