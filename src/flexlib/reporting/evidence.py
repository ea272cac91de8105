"""A reader's own protein, with the simulations and ensembles that show how it really moves."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from flexlib.elastic.superposition import Fit
from flexlib.io.errors import FlexlibError
from flexlib.io.files import PathLike, example, suffix
from flexlib.structures.chain import Chain, Structure
from flexlib.structures.choosing import select_chains
from flexlib.structures.geometry import superpose
from flexlib.structures.reader import read_structure
from flexlib.structures.sequences import match_residues
from flexlib.trajectories.fits import FEWEST_FITTED
from flexlib.trajectories.fits import Fit as RunFit
from flexlib.trajectories.fluctuation import as_paths, average_replicas, rmsf_about_mean, run_rmsf
from flexlib.trajectories.runs import Run, open_run


def from_bfactor(b: np.ndarray) -> np.ndarray:
    """Eq. 8: the RMSF in Å that a B-factor in Å² implies.

    >>> float(from_bfactor(np.array(8 * np.pi**2 / 3)))
    1.0
    """
    return np.sqrt(3 * b.clip(0) / (8 * np.pi**2))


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

    def md(self, fit: Fit | None = None) -> np.ndarray | None:
        """Eq. 1 averaged over the runs, for the residues of `chain`.

        The frames are superposed as `fit` says of those residues; by default, on all of them.
        """
        if not self.runs:
            return None
        simulated = self.runs[0].chain  # the runs share one topology
        rows, theirs = match_residues(self.chain, simulated)
        if len(rows) < FEWEST_FITTED:
            raise FlexlibError(f"{self.runs[0].source}: its sequence does not match {self.name}")
        fit = fit or Fit.on(np.ones(len(self.chain), bool))
        body, fitted = np.full(len(simulated), -1), np.zeros(len(simulated), bool)
        body[theirs] = np.unique(fit.group[rows], return_inverse=True)[1]
        fitted[theirs] = fit.fitted[rows]
        run_fit = RunFit(body, fitted, shown=body >= 0)
        mean, _ = average_replicas(run_rmsf(run, fit=run_fit) for run in self.runs)
        values = np.full(len(self.chain), np.nan)
        values[rows] = mean[theirs]
        return values

    @cached_property
    def _ensemble_frames(self) -> np.ndarray:
        assert self.ensemble is not None
        return np.concatenate(list(self.ensemble.chunks()))

    def models(self, body: Chain) -> np.ndarray | None:
        """The ensemble's models fitted onto `body`, shape (m, n, 3); NaN where unmatched."""
        if self.ensemble is None:
            return None
        rows, theirs = match_residues(body, self.ensemble.chain)
        if len(rows) < FEWEST_FITTED:
            raise FlexlibError(f"{self.ensemble.source}: its sequence does not match {self.name}")
        frames = self._ensemble_frames[:, theirs]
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


class InputFiles(NamedTuple):
    """The files that a notebook's parameters name."""

    structure: PathLike
    trajectories: list[PathLike]
    topology: PathLike | None
    ensemble: PathLike | None

    @classmethod
    def of(
        cls,
        structure: PathLike | None,
        trajectory: PathLike | Sequence[PathLike] | None,
        topology: PathLike | None,
        ensemble: PathLike | None,
    ) -> "InputFiles":
        """With none of them set it is ubiquitin, with its MD run and its NMR ensemble."""
        if not (structure or trajectory or topology or ensemble):
            files = "1ubi.pdb", "md.xtc", "md.pdb", "2k39_ca.pdb.gz"
            structure, trajectory, topology, ensemble = map(example, files)
        structure = structure or topology or ensemble or example("md.pdb")
        return cls(structure, as_paths(trajectory), topology, ensemble)

    def load(self, read: Structure, chain: Chain) -> LoadedProtein:
        """Open the runs and the ensemble, for some residues of the structure that was `read`.

        A structure of several models is its own ensemble, and a PCZ file its own trajectory.
        """
        runs = [open_run(self.topology or self.structure, [path]) for path in self.trajectories]
        if not runs and suffix(self.structure) == ".pcz":
            runs = [open_run(self.structure)]
        ensemble = self.ensemble
        if not ensemble and read.models > 1 and not read.method.startswith(("X-RAY", "ELECTRON")):
            ensemble = self.structure
        return LoadedProtein(read, chain, runs, open_run(ensemble) if ensemble else None)


def load_protein(
    structure: PathLike | None = None,
    chain: str | None = None,
    trajectory: PathLike | Sequence[PathLike] | None = None,
    topology: PathLike | None = None,
    ensemble: PathLike | None = None,
    bfactors: bool = False,
) -> LoadedProtein:
    """A notebook's parameters as one object, holding the first chosen chain as it stands.

    With none of them set it is ubiquitin, with its MD run and its NMR ensemble.
    """
    files = InputFiles.of(structure, trajectory, topology, ensemble)
    read = read_structure(files.structure, bfactors)
    chains, _ = select_chains(read, None if chain is None else str(chain))
    return files.load(read, chains[0])
