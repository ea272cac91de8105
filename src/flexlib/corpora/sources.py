"""One protein of a corpus, from ATLAS, from an NMR entry or from a user's simulation."""

import json
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from flexlib.io.download import open_remote
from flexlib.io.errors import FlexlibError, wrap_errors
from flexlib.io.files import read_limited, write_bytes
from flexlib.io.ids import pdb_entry, service_url
from flexlib.io.tables import read_sheet
from flexlib.structures.chain import MIN_RESIDUES, Chain, join
from flexlib.structures.checks import check_geometry
from flexlib.structures.reader import read_models, read_structure
from flexlib.structures.sequences import match_residues
from flexlib.trajectories.fluctuation import average_replicas, run_rmsf
from flexlib.trajectories.runs import open_run

_LEAST_MEAN_RMSF = 0.2  # Å; no protein is this still at room temperature, but in nm all are
_ANGSTROM_PER_NM = 10
_CATALOGUE_TOLERANCE = 0.1  # how far a chain's mean RMSF may be from the catalogue's, as a share
_LONGEST_MESSAGE = 2000  # bytes
_LARGEST_MEMBER = 1_000_000_000  # bytes; a trajectory of ATLAS is some tens of MB
_ATLAS_REPLICAS = 1, 2, 3
_ATLAS_COLUMNS = {
    "resolution": "pdb_resolution",
    "cath_class": "cath_class",
    "name": "protein_name",
}


@dataclass(frozen=True)
class Entry:
    """Models numbered by position, RMSF by position, and facts for ``proteins.tsv``."""

    models: list[Chain]
    sequence: str
    rmsf: np.ndarray | None
    facts: dict[str, object]


def _renumber(chain: Chain, places: np.ndarray) -> Chain:
    """As chain A, numbered by position: `places` counts from 0, and positions from 1."""
    blank = np.full(len(chain), "")
    return replace(chain, label=np.full(len(chain), "A"), resnum=places + 1, icode=blank)


def _map_onto_simulation(structure: Chain, simulated: Chain, source: object) -> Chain:
    """The residues of `structure` that were simulated, numbered by their place in the run."""
    places, rows = match_residues(simulated, structure)
    if len(places) < len(simulated) / 2:
        raise FlexlibError(f"{source}: its sequence does not match the simulated one")
    mapped = _renumber(structure[rows], places)
    check_geometry(mapped, str(source))
    return mapped


def _bfactor_origin(chain: Chain) -> str:
    return "own" if chain.crystallographic else "none"


@contextmanager
def _open_archive(url: str) -> Iterator[zipfile.ZipFile]:
    with open_remote(url) as remote:
        if not zipfile.is_zipfile(remote):  # ATLAS reports errors as JSON, with status 200
            remote.seek(0)
            with wrap_errors(url, "did not send an archive", ValueError, KeyError, TypeError):
                message = json.loads(remote.read(_LONGEST_MESSAGE))["message"]
            raise FlexlibError(f"{url}: ATLAS says: {message}")
        kinds = zipfile.BadZipFile, zlib.error, EOFError, KeyError
        with wrap_errors(url, "the archive is damaged or incomplete", *kinds):
            yield zipfile.ZipFile(remote)


def _extract(archive: zipfile.ZipFile, ending: str, folder: str) -> Path:
    """Save the member whose name ends so, under that ending alone."""
    name = next((name for name in archive.namelist() if name.endswith(ending)), ending)
    path = Path(folder) / ending
    with archive.open(name) as member:
        write_bytes(path, read_limited(member, ending, _LARGEST_MEMBER))
    return path


def atlas_catalogue() -> pd.DataFrame:
    """ATLAS's table of all its chains, by id."""
    with tempfile.TemporaryDirectory() as folder:
        with _open_archive(f"{service_url('ATLAS')}/api/parsable?dataset=ATLAS") as archive:
            path = _extract(archive, "_ATLAS_info.tsv", folder)
        return read_sheet(path, ["pdb", "avg_rmsf"]).drop_duplicates("pdb").set_index("pdb")


def _atlas_rmsf(table: Path, listed_mean: str, length: int, name: str) -> np.ndarray:
    """The mean over ATLAS's replicas, in Å. Older copies are in nm, as its catalogue shows."""
    columns = [f"rmsf_r{replica}" for replica in _ATLAS_REPLICAS]
    with wrap_errors(name, "ATLAS's RMSF table is unreadable", ValueError):
        rmsf, _ = average_replicas(read_sheet(table, columns)[columns].to_numpy(float).T)
        expected = float(listed_mean)
    for scale in 1, _ANGSTROM_PER_NM:
        if len(rmsf) == length and np.isclose(expected, scale * rmsf.mean(), _CATALOGUE_TOLERANCE):
            return scale * rmsf
    raise FlexlibError(f"{name}: ATLAS's RMSF disagrees with its own catalogue or structure")


def from_atlas(name: str, listed: Mapping[str, str], definition: int) -> Entry:
    """ATLAS's RMSF (or Eq. 2 on its three runs) with the deposited entry's chain."""
    code, _, label = name.partition("_")
    deposited = join(read_structure(pdb_entry(code)).select(label))
    # Windows cannot delete a trajectory that a reader still holds open.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with _open_archive(f"{service_url('ATLAS')}/api/ATLAS/analysis/{name}") as archive:
            start = _extract(archive, f"{name}.pdb", folder)
            table = _extract(archive, f"{name}_RMSF.tsv", folder)
            replicas = _ATLAS_REPLICAS if definition == 2 else ()
            trajectories = [_extract(archive, f"{name}_R{n}.xtc", folder) for n in replicas]
        simulated = join(read_structure(start).chains)
        rmsf = _atlas_rmsf(table, listed["avg_rmsf"], len(simulated), name)
        mapped = _map_onto_simulation(deposited, simulated, name)
        if trajectories:
            runs = (open_run(start, [trajectory]) for trajectory in trajectories)
            rmsf, _ = average_replicas(run_rmsf(run, definition, deposited) for run in runs)
    facts: dict[str, object] = {"origin": "same_entry", "bfactors": _bfactor_origin(mapped)}
    facts |= {ours: listed.get(theirs, "") for ours, theirs in _ATLAS_COLUMNS.items()}
    return Entry([mapped], simulated.sequence, rmsf, facts)


def from_nmr(code: str) -> Entry:
    """The first protein chain of every model of an entry."""
    models = [model[model.parts()[0]] for model, _ in read_models(pdb_entry(code))]
    if len(models) < 2 or len({model.sequence for model in models}) > 1:
        raise FlexlibError(f"{code}: not an ensemble of two or more models with the same residues")
    numbered = [_renumber(model, np.arange(len(model))) for model in models]
    check_geometry(numbered[0], code)
    return Entry(numbered, models[0].sequence, None, {"models": len(models)})


def from_simulation(
    topology: Path, replicas: Sequence[Path], structure: str | Path | None, definition: int
) -> Entry:
    """RMSF averaged over replicas, with a structure to predict from: by default, the start."""
    runs = [open_run(topology, [replica]) for replica in replicas] or [open_run(topology)]
    chain = runs[0].chain
    part_lengths = np.bincount(chain.part)
    if (part_lengths >= MIN_RESIDUES).sum() > 1:
        raise FlexlibError(f"{topology}: several chains were simulated; a corpus holds single ones")
    simulated = replace(chain, part=np.zeros_like(chain.part))
    runs = [replace(run, chain=simulated) for run in runs]
    static = join(read_structure(structure).chains) if structure else simulated
    mapped = _map_onto_simulation(static, simulated, structure or topology)
    rmsf, _ = average_replicas(run_rmsf(run, definition, static) for run in runs)
    if np.nanmean(rmsf) < _LEAST_MEAN_RMSF:
        raise FlexlibError(f"{topology}: mean RMSF is {np.nanmean(rmsf):.2f} Å; is it in nm?")
    return Entry([mapped], simulated.sequence, rmsf, {"bfactors": _bfactor_origin(mapped)})
