"""One protein's prediction, and whatever evidence there is to set beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from flexlib.descriptors.secondary import secondary_structure
from flexlib.elastic.classic import gnm
from flexlib.io.errors import FlexlibError
from flexlib.io.files import PathLike, example, stem, suffix
from flexlib.io.ids import resolve_source
from flexlib.models.model import DEFAULT
from flexlib.models.store import load_model
from flexlib.prediction.structure import plddt, predict_structure
from flexlib.structures.bodies import select_chains
from flexlib.structures.chain import MAX_RESIDUES, Chain, Structure
from flexlib.structures.geometry import superpose
from flexlib.structures.reader import read_structure
from flexlib.structures.sequences import match_residues
from flexlib.trajectories.fluctuation import as_paths, rmsf_about_mean, run_rmsf
from flexlib.trajectories.runs import Run, open_run

UNITLESS = ("GNM", "pLDDT")
_TOPOLOGIES = (".gro", ".pcz", ".tpr", ".crd", ".pqr", ".mol2")


def from_bfactor(b: np.ndarray) -> np.ndarray:
    """Eq. 8: the RMSF in Å that a B-factor in Å² implies.

    >>> float(from_bfactor(np.array(8 * np.pi**2 / 3)))
    1.0
    """
    return np.sqrt(3 * b.clip(0) / (8 * np.pi**2))


def read_any(source: PathLike, bfactors: bool = False) -> Structure:
    """A structure file or id, or the starting coordinates of a simulation."""
    if suffix(resolve_source(source)) not in _TOPOLOGIES:
        return read_structure(source, bfactors)
    body = open_run(source).chain
    chains = tuple(body[rows] for rows in body.parts())
    return Structure(stem(source), str(source), chains)


def map_by_sequence(
    values: np.ndarray, theirs: Chain, ours: Chain, least_identity: float = 0.8
) -> np.ndarray:
    """Move per-residue values from one structure to another by sequence; NaN where unmatched."""
    rows, other = match_residues(ours, theirs, least_identity)
    carried = np.full(len(ours), np.nan)
    carried[rows] = values[other]
    return carried


@dataclass(frozen=True)
class LoadedProtein:
    """The reader's protein: the chosen residues, and the MD runs and the ensemble, if any."""

    structure: Structure
    chain: Chain
    runs: list[Run]
    ensemble: Run | None

    @property
    def name(self) -> str:
        """The file's name without its suffixes."""
        return self.structure.name

    def md(self) -> np.ndarray | None:
        """Eq. 1 averaged over the runs, for the residues of `chain`."""
        if not self.runs:
            return None
        values = np.mean(
            [map_by_sequence(run_rmsf(r), r.chain, self.chain) for r in self.runs], axis=0
        )
        if np.isnan(values).all():
            raise FlexlibError(f"{self.runs[0].source}: its sequence does not match {self.name}")
        return values

    def models(self, body: Chain) -> np.ndarray | None:
        """The ensemble's models fitted onto `body`, shape (m, n, 3); NaN where unmatched."""
        if self.ensemble is None:
            return None
        rows, theirs = match_residues(body, self.ensemble.chain)
        if len(rows) < 3:
            raise FlexlibError(f"{self.ensemble.source}: its sequence does not match {self.name}")
        frames = np.concatenate(list(self.ensemble.chunks()))[:, theirs]
        fitted = np.full((len(frames), len(body), 3), np.nan)
        fitted[:, rows] = superpose(frames, body.ca[rows])
        return fitted if len(frames) > 1 else None

    def nmr(self, body: Chain) -> np.ndarray | None:
        """Eq. 1 over the ensemble's models, for the residues of `body`."""
        if (models := self.models(body)) is None:
            return None
        known, values = ~np.isnan(models[0, :, 0]), np.full(len(body), np.nan)
        values[known] = rmsf_about_mean(models[:, known])
        return values


def load_protein(
    structure: PathLike | None = None,
    chain: str | None = None,
    trajectory: PathLike | Sequence[PathLike] | None = None,
    topology: PathLike | None = None,
    ensemble: PathLike | None = None,
    bfactors: bool = False,
) -> LoadedProtein:
    """A notebook's parameters as one object, holding the first chosen chain.

    With none of them set it is ubiquitin, with its MD run and its NMR ensemble. A structure of
    several models is its own ensemble, and a PCZ file its own trajectory.
    """
    if not (structure or trajectory or topology or ensemble):
        files = "1ubi.pdb", "md.xtc", "md.pdb", "2k39_ca.pdb.gz"
        structure, trajectory, topology, ensemble = map(example, files)
    structure = structure or topology or ensemble or example("md.pdb")
    read = read_any(structure, bfactors)
    runs = [open_run(topology or structure, [path]) for path in as_paths(trajectory)]
    if not runs and suffix(structure) == ".pcz":
        runs = [open_run(structure)]
    if not ensemble and read.models > 1 and not read.method.startswith(("X-RAY", "ELECTRON")):
        ensemble = structure
    first = select_chains(read, None if chain is None else str(chain))[0][0]
    return LoadedProtein(read, first, runs, open_run(ensemble) if ensemble else None)


@dataclass(frozen=True)
class ReportData:
    """Everything that a report shows.

    Attributes
    ----------
    table
        The prediction, as from :func:`flexlib.predict`.
    evidence
        Columns in the rows of `table`, by name; all in Å but for those in `UNITLESS`.
    """

    subject: LoadedProtein
    table: pd.DataFrame
    evidence: pd.DataFrame
    secondary: np.ndarray
    notes: list[str]

    @property
    def chain(self) -> Chain:
        """All the predicted residues."""
        return self.subject.chain

    def segments(self, mobile: bool, count: int = 3) -> list[tuple[str, float]]:
        """The highest runs in the top 15% with their peaks, or the longest in the lowest 25%."""
        rmsf = self.table["rmsf"].to_numpy()
        chosen = rmsf >= np.quantile(rmsf, 0.85) if mobile else rmsf <= np.quantile(rmsf, 0.25)
        run = np.cumsum(np.r_[True, (np.diff(chosen) != 0) | ~self.chain.linked])
        masks = [run == index for index in np.unique(run[chosen])]
        masks.sort(key=lambda mask: -rmsf[mask].max() if mobile else -mask.sum())
        value = np.max if mobile else np.mean
        return [(self.chain.spans(mask), float(value(rmsf[mask]))) for mask in masks[:count]]


def report_data(
    about: LoadedProtein,
    chain: str | None = None,
    model: PathLike = DEFAULT,
    together: bool = False,
) -> ReportData:
    """Predict every chosen chain of a subject, and gather its evidence."""
    read, chain = about.structure, None if chain is None else str(chain)
    if sum(map(len, read.select(chain))) > MAX_RESIDUES:
        raise FlexlibError(f"{read.source}: past a report's limit of {MAX_RESIDUES:,} residues")
    result = predict_structure(read, chain, load_model(model), together)
    about, notes = replace(about, chain=result.chain), list(result.notes)
    chosen, evidence = select_chains(read, chain, together)[0], {}
    if any(body.crystallographic for body in chosen):
        implied = [from_bfactor(b.bcolumn) * (1 if b.crystallographic else np.nan) for b in chosen]
        evidence["B-factor"] = np.concatenate(implied)
    try:
        spreads = [about.nmr(body) for body in chosen]
    except FlexlibError as error:
        spreads = []
        notes.append(f"no ensemble spread: {str(error).partition(': ')[2]}")
    if spreads and all(values is not None for values in spreads):
        evidence["NMR"] = np.concatenate([values for values in spreads if values is not None])
    if read.bcolumn == "plddt":
        evidence["pLDDT"] = plddt(result.chain)
    if (md := about.md()) is not None:
        evidence["MD"] = md
        notes += dict.fromkeys(note for run in about.runs for note in run.notes)
        if len(set(about.runs[0].chain.part)) > 1 and not together:
            notes.append(
                "the MD is of a complex, but each chain was predicted alone; see --together"
            )
    evidence["GNM"] = np.concatenate([gnm(body.ca) for body in chosen])
    evidence["SVR"] = predict_structure(read, chain, load_model("flexpred"), together).table["rmsf"]
    secondary = np.concatenate([secondary_structure(body) for body in chosen])
    return ReportData(about, pd.DataFrame(result.table), pd.DataFrame(evidence), secondary, notes)
