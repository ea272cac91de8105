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
from flexlib.io.ids import pdb_entry, service_url
from flexlib.io.tables import read_sheet
from flexlib.structures.bodies import check_geometry
from flexlib.structures.chain import MIN_RESIDUES, Chain, join
from flexlib.structures.reader import read_models, read_structure
from flexlib.structures.sequences import match_residues
from flexlib.trajectories.fluctuation import run_rmsf
from flexlib.trajectories.runs import open_run

_STILLEST = 0.2  # Å; no protein's mean RMSF is this low at room temperature, but in nm all are


@dataclass(frozen=True)
class Entry:
    """Models numbered by position, RMSF by position, and facts for ``proteins.tsv``."""

    models: list[Chain]
    sequence: str
    rmsf: np.ndarray | None
    facts: dict[str, object]


def _numbered(chain: Chain, position: np.ndarray) -> Chain:
    blank = np.full(len(chain), "")
    return replace(chain, label=np.full(len(chain), "A"), resnum=position + 1, icode=blank)


def _placed(simulated: Chain, structure: Chain, source: object) -> Chain:
    """The residues of `structure` that were simulated, numbered by their place in the run."""
    ours, theirs = match_residues(simulated, structure)
    if len(ours) < len(simulated) / 2:
        raise FlexlibError(f"{source}: its sequence does not match the simulated one")
    placed = _numbered(structure[theirs], ours)
    check_geometry(placed, str(source))
    return placed


def _own_b(chain: Chain) -> str:
    return "own" if chain.crystallographic else "none"


@contextmanager
def _archive(url: str) -> Iterator[zipfile.ZipFile]:
    with open_remote(url) as remote:
        if not zipfile.is_zipfile(remote):  # ATLAS reports errors as JSON, with status 200
            remote.seek(0)
            with wrap_errors(url, "did not send an archive", ValueError, KeyError, TypeError):
                raise FlexlibError(f"{url}: ATLAS says: {json.loads(remote.read(2000))['message']}")
        kinds = zipfile.BadZipFile, zlib.error, EOFError, KeyError
        with wrap_errors(url, "the archive is damaged or incomplete", *kinds):
            yield zipfile.ZipFile(remote)


def _extract(archive: zipfile.ZipFile, ending: str, folder: str) -> Path:
    """Save the member whose name ends so, under that ending alone."""
    name = next((name for name in archive.namelist() if name.endswith(ending)), ending)
    path = Path(folder) / ending
    path.write_bytes(archive.read(name))
    return path


def atlas_catalogue() -> pd.DataFrame:
    """ATLAS's table of all its chains, by id."""
    with tempfile.TemporaryDirectory() as folder:
        with _archive(f"{service_url('ATLAS')}/api/parsable?dataset=ATLAS") as archive:
            path = _extract(archive, "_ATLAS_info.tsv", folder)
        return read_sheet(path, ["pdb", "avg_rmsf"]).drop_duplicates("pdb").set_index("pdb")


def from_atlas(name: str, listed: Mapping[str, str], definition: int) -> Entry:
    """ATLAS's RMSF (or Eq. 2 on its three runs) with the deposited entry's chain."""
    code, _, label = name.partition("_")
    deposited = join(read_structure(pdb_entry(code)).select(label))
    with tempfile.TemporaryDirectory() as folder:
        with _archive(f"{service_url('ATLAS')}/api/ATLAS/analysis/{name}") as archive:
            start = _extract(archive, f"{name}.pdb", folder)
            table = _extract(archive, f"{name}_RMSF.tsv", folder)
            wanted = (1, 2, 3) if definition == 2 else ()
            runs = [_extract(archive, f"{name}_R{n}.xtc", folder) for n in wanted]
        simulated = join(read_structure(start).chains)
        with wrap_errors(name, "ATLAS's RMSF table is unreadable", ValueError):
            columns = ["rmsf_r1", "rmsf_r2", "rmsf_r3"]
            rmsf = read_sheet(table, columns)[columns].astype(float).mean(axis=1).to_numpy()
            ratio = float(listed["avg_rmsf"]) / rmsf.mean()
        rmsf = rmsf * (10 if 9 < ratio < 11 else 1)  # older copies are in nm
        if len(rmsf) != len(simulated) or not (0.9 < ratio < 1.1 or 9 < ratio < 11):
            raise FlexlibError(
                f"{name}: ATLAS's RMSF disagrees with its own catalogue or structure"
            )
        placed = _placed(simulated, deposited, name)
        if runs:
            rmsf = np.mean([run_rmsf(open_run(start, [run]), 2, deposited) for run in runs], axis=0)
    facts = {"origin": "same_entry", "bfactors": _own_b(placed)}
    renamed = {"resolution": "pdb_resolution", "cath_class": "cath_class", "name": "protein_name"}
    facts |= {ours: listed.get(theirs, "") for ours, theirs in renamed.items()}
    return Entry([placed], simulated.sequence, rmsf, dict(facts))


def from_nmr(code: str) -> Entry:
    """The first protein chain of every model of an entry."""
    path = pdb_entry(code)
    models = [model[model.part == model.part[0]] for model, _ in read_models(path)]
    if len(models) < 2 or len({model.sequence for model in models}) > 1:
        raise FlexlibError(f"{code}: not an ensemble of two or more models with the same residues")
    numbered = [_numbered(model, np.arange(len(model))) for model in models]
    check_geometry(numbered[0], code)
    return Entry(numbered, models[0].sequence, None, {"models": len(models)})


def from_simulation(
    topology: Path, replicas: Sequence[Path], structure: str | Path | None, definition: int
) -> Entry:
    """RMSF averaged over replicas, with a structure to predict from: by default, the start."""
    runs = [open_run(topology, [replica]) for replica in replicas] or [open_run(topology)]
    chain = runs[0].chain
    if (np.bincount(chain.part) >= MIN_RESIDUES).sum() > 1:
        raise FlexlibError(f"{topology}: several chains were simulated; a corpus holds single ones")
    static = simulated = replace(chain, part=np.zeros_like(chain.part))
    runs = [replace(run, chain=simulated) for run in runs]
    if structure:
        static = join(read_structure(structure).chains)
    placed = _placed(simulated, static, structure or topology)
    rmsf = np.mean([run_rmsf(run, definition, static) for run in runs], axis=0)
    if np.nanmean(rmsf) < _STILLEST:
        raise FlexlibError(f"{topology}: mean RMSF is {np.nanmean(rmsf):.2f} Å; is it in nm?")
    return Entry([placed], simulated.sequence, rmsf, {"bfactors": _own_b(placed)})
