"""A user's table of simulations: which files make each protein, and what is known of it."""

import os
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from flexlib.corpora.corpus import SPLITS, parse_resolution
from flexlib.io.errors import FlexlibError
from flexlib.io.files import as_path, stem, suffix
from flexlib.io.tables import read_sheet

FACTS = ["split", "cluster", "cath_class", "name", "resolution"]  # copied into the corpus
_FILE_COLUMNS = ["topology", "structure", "trajectory"]


@dataclass(frozen=True)
class Simulation:
    """The replicas of one protein. Its `structure` is a file, an id, or None for the topology."""

    topology: Path | None  # None if its rows name no file
    replicas: list[Path]
    structure: Path | str | None
    facts: dict[str, str]


def read_simulations(path: Path) -> dict[str, Simulation]:
    """The simulations by id. The rows of one id are replicas, as are several files in one cell."""
    table = read_sheet(path, ["trajectory"])
    table = table.reindex(columns=["id", *_FILE_COLUMNS, *FACTS], fill_value="")
    table["split"] = table["split"].str.lower()
    # macOS writes é as two characters.
    table["id"] = [unicodedata.normalize("NFC", name) for name in _fill_ids(table, path)]
    simulations = {}
    for name, rows in table.groupby("id", sort=False):
        where = f"{path}: {name}"
        if len(rows[["topology", "structure"]].drop_duplicates()) > 1:
            raise FlexlibError(
                f"{where}: its rows differ in topology or structure; give each protein its own id"
            )
        simulations[str(name)] = _simulation(rows, path.parent, _agreed_facts(rows, where))
    return simulations


def _fill_ids(table: pd.DataFrame, path: Path) -> list[str]:
    """A row with no id is named after its first file."""
    named = table[table["id"] != ""]
    id_of_topology = dict(zip(named["topology"], named["id"], strict=True))
    ids = []
    for row in table.to_dict("records"):
        if row["id"]:
            ids.append(row["id"])
            continue
        files = [row[column] for column in _FILE_COLUMNS if row[column]]
        if not files:
            raise FlexlibError(f"{path}: a row has no id and no file")
        name = stem(files[0].replace("\\", "/"))
        # As a protein of its own, a replica of a test chain would be trained on.
        if row["topology"] and id_of_topology.get(row["topology"], name) != name:
            other = id_of_topology[row["topology"]]
            raise FlexlibError(f"{path}: a row has the topology of {other} but no id; give it one")
        ids.append(name)
    return ids


def _agreed_facts(rows: pd.DataFrame, where: str) -> dict[str, str]:
    """A fact may stand in any of a protein's rows, but two rows must not contradict each other."""
    facts = {}
    for column in FACTS:
        cells = [cell for cell in rows[column] if cell]
        if column == "resolution":
            cells = [_resolution(cell, where) for cell in cells if re.search(r"\d", cell)]
        values = list(dict.fromkeys(cells))
        if len(values) > 1 and column != "name":  # replicas are often named "run 1", "run 2"
            raise FlexlibError(
                f"{where}: its rows disagree on {column}: {values[0]!r} and {values[1]!r}"
            )
        if values:
            facts[column] = values[0]
    if facts.get("split", "train") not in SPLITS:
        raise FlexlibError(f"{where}: split {facts['split']!r} is not one of {', '.join(SPLITS)}")
    return facts


def _resolution(cell: str, where: str) -> str:
    value = parse_resolution(cell)
    if pd.isna(value):
        raise FlexlibError(f"{where}: resolution {cell!r} is not a number of Å, such as 1.8")
    return str(value)


def _locate(cell: str, folder: Path) -> Path:
    """Paths start from the table's folder, and may have been typed on Windows."""
    return folder / as_path(cell.strip().replace("\\", "/"))


def _replicas(cell: str, folder: Path) -> list[Path]:
    is_one_file = os.path.isfile(folder / cell)
    names = [cell] if is_one_file else re.split("[;|]", cell)
    return [_locate(name, folder) for name in names if name.strip()]


def _simulation(rows: pd.DataFrame, folder: Path, facts: dict[str, str]) -> Simulation:
    topology_cell, structure_cell = rows["topology"].iloc[0], rows["structure"].iloc[0]
    replicas = [path for cell in rows["trajectory"] for path in _replicas(cell, folder)]

    structure: Path | str | None = None
    if structure_cell:
        file = _locate(structure_cell, folder)
        structure = file if os.path.exists(file) or "." in structure_cell else structure_cell

    topology: Path | None
    if topology_cell:
        topology = _locate(topology_cell, folder)
    elif structure_cell and not (replicas and suffix(replicas[0]) == ".pcz"):
        topology = _locate(structure_cell, folder)
    else:  # PCZ and multi-model files name their own atoms
        topology = replicas[0] if replicas else None
    return Simulation(topology, replicas, structure, facts)
