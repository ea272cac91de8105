"""Many structures into one table: streamed, in parallel, and resumable after a kill."""

import os
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from flexlib.io.cache import cache_key, file_stamp, load_arrays, read_stored, save_arrays, store
from flexlib.io.errors import FlexlibError, log, one_line, wrap_errors
from flexlib.io.files import PathLike, as_path, atomic_write, check_output, files_within, stem
from flexlib.io.progress import progress
from flexlib.io.tables import Columns, check_suffix, concat_tables, write_tables
from flexlib.models.model import DEFAULT, Model
from flexlib.prediction.options import Options
from flexlib.prediction.structure import predict_profile
from flexlib.structures.writer import is_structure

# A worker takes a chunk of structures at a time. Small batches get small chunks, to share them out.
_LARGEST_CHUNK, _FEWEST_CHUNKS = 25, 16
_SCHEDULER_TIMEOUT = 10  # seconds


class Item(NamedTuple):
    """A path or an id, and its name in the table."""

    source: str
    name: str


class Message(NamedTuple):
    """A row of the log. Its kind is "error" or "note"."""

    source: str
    kind: str
    message: str


@dataclass(frozen=True)
class Job:
    """What to do with every structure."""

    model: PathLike | Model = DEFAULT
    options: Options = Options()


@dataclass(frozen=True)
class _Outcome:
    """One structure's table and notes or, with an empty table, its error."""

    table: Columns
    notes: list[str]
    error: str = ""


def list_structures(inputs: PathLike | Iterable[PathLike]) -> list[Item]:
    """Expand folders and drop repeats. Files that would share a name are named by their paths."""
    if isinstance(inputs, str | bytes) or not isinstance(inputs, Iterable):
        inputs = [inputs]
    by_real_path: dict[str, str] = {}
    for given in inputs:
        for source in _sources_in(given):
            by_real_path.setdefault(os.path.realpath(source), source)
    if not by_real_path:
        raise FlexlibError("no structures were given")
    sources = by_real_path.values()
    uses = Counter(map(stem, sources))
    return [Item(source, stem(source) if uses[stem(source)] == 1 else source) for source in sources]


def _sources_in(given: PathLike) -> list[str]:
    path = as_path(given)
    if not os.path.isdir(path):
        return [os.path.expanduser(given)]  # otherwise as typed, since errors are keyed on it
    sources = sorted(str(file) for file in files_within(path) if is_structure(file))
    if not sources:
        raise FlexlibError(f"{given}: no PDB or mmCIF files in this folder")
    return sources


def _predict_item(item: Item, model: Model, options: Options, folder: str) -> _Outcome:
    """A relative path starts at `folder`, on whichever machine this runs."""
    path = os.path.join(folder, item.source)
    try:
        structure = options.read(path if os.path.exists(path) else item.source)
        profile = predict_profile(replace(structure, name=item.name), model, options)
    except Exception as error:  # whatever one file does, the others go on
        cause = str(error).removeprefix(f"{path}: ").removeprefix(f"{item.source}: ")
        return _Outcome({}, [], one_line(cause or error))
    return _Outcome(profile.table, profile.notes)


def _predict_chunk(
    items: list[Item], model: Model, options: Options, folder: str
) -> list[_Outcome]:
    return [_predict_item(item, model, options, folder) for item in items]


def _chunk_size(count: int) -> int:
    return min(_LARGEST_CHUNK, count // _FEWEST_CHUNKS + 1)


@contextmanager
def _workers(jobs: int, scheduler: str | None) -> Iterator[Any]:
    """A `joblib.Parallel` over local processes, or over a Dask cluster."""
    import joblib

    with ExitStack() as stack:
        if scheduler:
            with wrap_errors("--scheduler", "needs the 'cluster' extra", ImportError):
                from distributed import Client
            with wrap_errors(scheduler, "no Dask scheduler answers there", OSError, ValueError):
                stack.enter_context(Client(scheduler, timeout=_SCHEDULER_TIMEOUT))
            stack.enter_context(joblib.parallel_config(backend="dask"))
        every_core = scheduler or jobs == 0
        with wrap_errors("a worker process", "died; is there memory enough?", BrokenExecutor):
            yield joblib.Parallel(-1 if every_core else jobs, return_as="generator", batch_size=1)


def _predict_items(
    items: list[Item], model: Model, options: Options, jobs: int, scheduler: str | None
) -> Iterator[_Outcome]:
    """Outcomes in the order of `items`."""
    from joblib import delayed

    size = _chunk_size(len(items))
    chunks = (items[start : start + size] for start in range(0, len(items), size))
    calls = (delayed(_predict_chunk)(chunk, model, options, os.getcwd()) for chunk in chunks)
    with _workers(jobs, scheduler) as parallel:
        for outcomes in parallel(calls):
            yield from outcomes


def _save_part(outcome: _Outcome, path: Path) -> None:
    save_arrays(outcome.table | {"_notes": np.array(outcome.notes, str)}, path)


def _load_part(path: Path) -> _Outcome:
    table = load_arrays(path)
    notes = table.pop("_notes").tolist()
    return _Outcome(table, notes)


def _resume_items(
    items: list[Item], model: Model, options: Options, jobs: int, scheduler: str | None, parts: Path
) -> Iterator[_Outcome]:
    """As `_predict_items`, but each success is kept in the folder `parts` and not done again."""
    job_key = cache_key(model.digest, model.card, options, code=[__name__])
    paths = {}
    for item in items:
        key = cache_key(job_key, item, file_stamp(item.source), code=[])
        paths[item] = parts / f"{key}.npz"
    done = {item for item in items if paths[item].exists()}
    if done:
        log.info("resuming: %d of %d structures are done", len(done), len(items))

    due = [item for item in items if item not in done]
    fresh = _predict_items(due, model, options, jobs, scheduler)
    for item in items:
        if item in done:
            stored = read_stored(paths[item], _load_part)  # None if a power cut damaged it
            yield stored or _predict_item(item, model, options, os.getcwd())
            continue
        outcome = next(fresh)
        if not outcome.error:
            store(outcome, paths[item], _save_part)
        yield outcome
    next(fresh, None)  # lets the workers finish


def stream(
    items: list[Item],
    job: Job,
    messages: list[Message],
    jobs: int = 1,
    scheduler: str | None = None,
    parts: Path | None = None,
) -> Iterator[Columns]:
    """Yield tables in the order of `items`, and add errors and notes to `messages`.

    Finished work is kept in the folder `parts`, if one is given, and not done again.
    """
    if not isinstance(jobs, int | np.integer):
        raise FlexlibError(f"jobs must be a whole number, not a {type(jobs).__name__}")
    model = job.options.load(job.model)
    if parts:
        outcomes = _resume_items(items, model, job.options, jobs, scheduler, parts)
    else:
        outcomes = _predict_items(items, model, job.options, jobs, scheduler)

    tables, failed = [], 0
    for item, outcome in zip(items, progress(outcomes, "Predicting", len(items)), strict=True):
        if outcome.error:
            log.error("%s: %s", item.source, outcome.error)
            messages.append(Message(item.source, "error", outcome.error))
            failed += 1
            continue
        messages += [Message(item.source, "note", note) for note in outcome.notes]
        tables.append(outcome.table)
        if len(tables) == _chunk_size(len(items)):  # Parquet is slow with a group per structure
            yield concat_tables(tables)
            tables = []
    if tables:
        yield concat_tables(tables)
    if failed == len(items):
        raise FlexlibError(f"none of the {len(items)} structures could be predicted")


def _write_log(messages: list[Message], path: str) -> None:
    rows = np.array(messages, object).reshape(-1, len(Message._fields))
    write_tables([dict(zip(Message._fields, rows.T, strict=True))], path)


def predict_many(
    structures: PathLike | Iterable[PathLike],
    output: PathLike,
    chain: str | None = None,
    model: PathLike | Model = DEFAULT,
    *,
    together: bool = False,
    alone: bool = False,
    assembly: str | None = None,
    select: str | None = None,
    fit: str | None = None,
    missing: bool = False,
    plddt: bool | None = None,
    bfactors: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
) -> dict[str, str]:
    """Predict files, folders or ids into one table, in memory that does not grow with their rows.

    A bad file is recorded and passed over. Errors and notes go to ``<output>.log.tsv``. After an
    interruption the same call resumes from ``<output>.parts``. It tries the failed files again,
    and redoes whatever came from another file, model, option or version of the code.

    The options that are not listed here are those of :func:`flexlib.predict`.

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
    options = Options(
        chain=chain,
        together=together,
        alone=alone,
        assembly=assembly,
        select=select,
        fit=fit,
        missing=missing,
        plddt=plddt,
        bfactors=bfactors,
    )
    items, output = list_structures(structures), as_path(output)
    check_suffix(output)
    check_output(output, [model, *(item.source for item in items)])

    parts, log_path = Path(f"{output}.parts"), f"{output}.log.tsv"
    draft = parts / output.name  # so that a kill leaves nothing outside that folder
    messages: list[Message] = []
    try:
        write_tables(stream(items, Job(model, options), messages, jobs, scheduler, parts), draft)
    except BaseException:
        with suppress(OSError):
            parts.rmdir()  # succeeds only if there is nothing to resume from
        if len(_failures(messages)) == len(items):
            _write_log(messages, log_path)
        raise
    with atomic_write(output) as final:
        shutil.move(draft, final)
    _write_log(messages, log_path)
    shutil.rmtree(parts, ignore_errors=True)
    return _failures(messages)


def _failures(messages: list[Message]) -> dict[str, str]:
    return {row.source: row.message for row in messages if row.kind == "error"}
