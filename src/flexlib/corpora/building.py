"""Building a corpus folder, one protein at a time, resumably."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from flexlib.corpora import sources
from flexlib.corpora.corpus import CORPUS_FORMAT, Corpus, check_ids, open_corpus
from flexlib.corpora.simulations import FACTS, Simulation, read_simulations
from flexlib.io.cache import cache_key, compute_unless_stored, file_stamp
from flexlib.io.download import OfflineError
from flexlib.io.errors import FlexlibError, WriteError, log, one_line
from flexlib.io.files import BUNDLE, PathLike, as_path, read_text, write_text
from flexlib.io.progress import progress
from flexlib.io.tables import as_columns, read_sheet, write_tables
from flexlib.structures.writer import structure_text

LISTS = BUNDLE / "data" / "lists"
CLASS_SIZE = 30
CLASS_LENGTHS = 50, 150  # residues
_PDB_CODE_LENGTH = 4

Record = dict[str, Any]  # a built protein's "facts" and "rmsf", as JSON holds them


@dataclass(frozen=True)
class Task:
    """How to make one protein, what is known of it beforehand, and what `make` depends on."""

    make: Callable[[], sources.Entry]
    facts: dict[str, str]
    inputs: object = None


def _book_list(name: str) -> pd.DataFrame:
    return read_sheet(LISTS / f"{name}.tsv", ["id"]).set_index("id")


def _listed_facts(listing: pd.DataFrame, name: str) -> dict[str, str]:
    row = listing.loc[name].to_dict() if name in listing.index else {}
    return {column: row[column] for column in FACTS if row.get(column)}


def _class_chains(book: pd.DataFrame) -> list[str]:
    """Short, unrelated training chains, spread evenly through the book's list."""
    is_short = book["length"].astype(int).between(*CLASS_LENGTHS)
    unrelated = book[is_short & (book["split"] != "test")].drop_duplicates("cluster")
    step = len(unrelated) // CLASS_SIZE
    return list(unrelated.index[::step][:CLASS_SIZE])


def _atlas_tasks(chains: str, ids: list[str], definition: int) -> dict[str, Task]:
    catalogue, book = sources.atlas_catalogue(), _book_list("atlas")
    if ids:  # the entry's code is in lower case, but the case of a chain id matters
        names = [name[:_PDB_CODE_LENGTH].lower() + name[_PDB_CODE_LENGTH:] for name in ids]
    elif chains == "class":
        names = _class_chains(book)
    else:
        names = list(book.index if chains == "book" else catalogue.index)

    def make(name: str) -> sources.Entry:
        if name not in catalogue.index:
            raise FlexlibError("not in ATLAS's catalogue")
        return sources.from_atlas(name, catalogue.loc[name].to_dict(), definition)

    return {name: Task(partial(make, name), _listed_facts(book, name)) for name in names}


def _nmr_tasks(ids: list[str]) -> dict[str, Task]:
    book = _book_list("nmr")
    codes = [code.lower() for code in ids] or list(book.index)
    return {
        code: Task(partial(sources.from_nmr, code), _listed_facts(book, code)) for code in codes
    }


def _simulation_task(simulation: Simulation, definition: int) -> Task:
    topology, replicas, structure = simulation.topology, simulation.replicas, simulation.structure

    def make() -> sources.Entry:
        if topology is None:
            raise FlexlibError("its rows name no file")
        return sources.from_simulation(topology, replicas, structure, definition)

    return Task(make, simulation.facts, [_stamp(file) for file in (topology, structure, *replicas)])


def _stamp(file: Path | str | None) -> object:
    return (str(file.resolve()), file_stamp(file)) if isinstance(file, Path) else file


def _table_tasks(path: Path, ids: list[str], definition: int) -> dict[str, Task]:
    simulations = read_simulations(path)
    check_ids(list(simulations), path)
    by_lower_case = {name.lower(): name for name in simulations}
    for name in ids:
        if name.lower() not in by_lower_case:
            raise FlexlibError(f"{path}: no row has the id {name!r}")
    names = [by_lower_case[name.lower()] for name in ids] or list(simulations)
    return {name: _simulation_task(simulations[name], definition) for name in names}


def _build_protein(name: str, task: Task, folder: Path) -> Record:
    """Write a protein's structure and give its record, unless both are there and up to date."""
    structure = folder / "structures" / f"{name}.pdb.gz"
    path = folder / ".records" / name / f"{cache_key(task.inputs, code=[__name__])}.json"

    def make() -> Record:
        entry = task.make()
        chain = entry.models[0]
        for outdated in path.parent.glob("*.json"):  # they describe the structure that goes now
            outdated.unlink()
        bfactors = chain.bcolumn if chain.crystallographic else np.zeros(len(chain))
        write_text(structure, structure_text(entry.models, bfactors, column="bfactor"))
        sizes = {"length": len(entry.sequence), "resolved": len(chain), "sequence": entry.sequence}
        rmsf = [] if entry.rmsf is None else entry.rmsf.round(3).tolist()
        return {"facts": entry.facts | sizes, "rmsf": rmsf}

    if not structure.exists():
        path.unlink(missing_ok=True)
    return compute_unless_stored(path, make, _save_record, _load_record)


def _save_record(record: Record, path: Path) -> None:
    path.write_text(json.dumps(record), encoding="utf-8")


def _load_record(path: Path) -> Record:
    return json.loads(path.read_bytes())


def _claim_folder(folder: Path, about: dict[str, object]) -> None:
    """Build only in an empty folder, or in one that holds this same build."""
    marker = folder / "corpus.json"
    if marker.exists():
        if read_text(marker) != json.dumps(about):
            raise FlexlibError(f"{folder}: holds a corpus from another source or definition")
    elif folder.is_file() or (folder.is_dir() and any(folder.iterdir())):
        raise FlexlibError(f"{folder}: is not empty; choose a new folder for the corpus")
    else:
        write_text(marker, json.dumps(about))


def _build_all(tasks: dict[str, Task], folder: Path) -> dict[str, Record]:
    """The records of the proteins that could be built. The others go in ``failed.tsv``."""
    records, failures = {}, []
    for name, task in progress(tasks.items(), "Building", len(tasks)):
        try:
            records[name] = _build_protein(name, task, folder)
        except (OfflineError, WriteError):  # no fault of this protein, and the next would fail too
            raise
        except FlexlibError as error:
            log.error("%s failed: %s", name, one_line(error))
            failures.append((name, one_line(error)))
    _write_rows(failures, ["id", "reason"], folder / "failed.tsv")
    return records


def _write_rows(rows: list[Any], columns: list[str] | None, path: Path) -> None:
    write_tables([as_columns(pd.DataFrame(rows, columns=columns))], path)


def _write_corpus(records: dict[str, Record], tasks: dict[str, Task], folder: Path) -> None:
    proteins, residues = [], []
    for name, record in records.items():
        proteins.append({"id": name} | record["facts"] | tasks[name].facts)
        sequence = record["facts"]["sequence"]
        for index, rmsf in enumerate(record["rmsf"]):  # none for an ensemble
            residues.append((name, index + 1, sequence[index], rmsf))
    _write_rows(residues, ["id", "position", "aa", "rmsf"], folder / "residues.tsv.gz")
    _write_rows(proteins, None, folder / "proteins.tsv")


def _as_ids(ids: object) -> list[str]:
    """One id, several or None, as a list. Ids with commas between them are taken apart."""
    if ids is None:
        return []
    given = ids if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
    names = []
    for text in given:
        if not isinstance(text, str):
            raise FlexlibError(f"an id must be text, not the {type(text).__name__} {text!r:.40}")
        names += [name.strip() for name in text.split(",") if name.strip()]
    return names


def corpus(
    source: PathLike,
    output: PathLike,
    ids: str | Iterable[str] | None = (),
    *,
    chains: str = "book",
    definition: int = 1,
) -> Corpus:
    """Build a corpus folder. Run it again to resume, or to retry the proteins that failed.

    Parameters
    ----------
    source
        "atlas", "nmr", or a CSV or TSV table of your own simulations.
    ids
        Take only these: ATLAS chains (``1k5n_A``), NMR entries, or ids of the table.
    chains
        For ATLAS: "book" (its list, with the split), "class" (30 short chains) or "all".
    definition
        1 for RMSF about the mean; 2 for RMSF from the structure, the paper's own target. For
        ATLAS, 2 downloads the trajectories.

    Returns
    -------
    Corpus
        The proteins that were built. ``failed.tsv`` in the folder gives each failure's reason.
    """
    kind = source if isinstance(source, str) and source in ("atlas", "nmr") else "table"
    if definition not in (1, 2) or (kind == "nmr" and definition != 1):
        raise FlexlibError("the definition is 1 (Eq. 1) or, for MD, 2 (Eq. 2)")
    if chains not in ("book", "class", "all"):
        raise FlexlibError(f"no set of chains {chains!r:.40}; there are book, class and all")
    folder, names = as_path(output), _as_ids(ids)
    if kind == "atlas":
        tasks = _atlas_tasks(chains, names, definition)
    elif kind == "nmr":
        tasks = _nmr_tasks(names)
    else:
        tasks = _table_tasks(as_path(source), names, definition)
    check_ids(list(tasks), source)
    _claim_folder(folder, {"format": CORPUS_FORMAT, "source": kind, "definition": int(definition)})

    records = _build_all(tasks, folder)
    if not records:
        raise FlexlibError(f"{source}: none of the {len(tasks)} proteins could be built")
    _write_corpus(records, tasks, folder)
    return open_corpus(folder)
