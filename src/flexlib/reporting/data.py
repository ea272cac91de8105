"""Everything that one protein's report shows: the prediction, and the evidence beside it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from flexlib.descriptors.secondary import secondary_structure
from flexlib.elastic.classic import gnm
from flexlib.elastic.superposition import Fit
from flexlib.io.errors import FlexlibError
from flexlib.io.files import PathLike
from flexlib.models.model import DEFAULT, Model
from flexlib.models.store import load_model
from flexlib.prediction.options import Options
from flexlib.prediction.solved import SolvedMolecule
from flexlib.prediction.structure import predict_body, predict_molecules
from flexlib.reporting.evidence import InputFiles, LoadedProtein, from_bfactor
from flexlib.structures.chain import MAX_RESIDUES, MIN_RESIDUES, Chain

UNITLESS = ("GNM", "pLDDT")
_MOBILE_QUANTILE, _RIGID_QUANTILE = 0.85, 0.25


@dataclass(frozen=True)
class ReportData:
    """A prediction with its evidence.

    Attributes
    ----------
    protein
        The structure and its runs. Its `chain` holds the residues of `table`.
    table
        The prediction, as from :func:`flexlib.predict`.
    evidence
        Columns in the rows of `table`, by name; all in Å but for those in `UNITLESS`.
    secondary
        DSSP's letter for each row.
    main
        The solved molecule that holds the largest chosen chain.
    """

    protein: LoadedProtein
    model: Model
    options: Options
    table: pd.DataFrame
    evidence: pd.DataFrame
    secondary: np.ndarray
    notes: list[str]
    main: SolvedMolecule

    @property
    def chain(self) -> Chain:
        """The residues of `table`."""
        return self.protein.chain

    @property
    def rmsf(self) -> np.ndarray:
        """The predicted RMSF in Å; NaN for a missing residue that was not built."""
        return self.table["rmsf"].to_numpy()

    @property
    def resolved(self) -> np.ndarray:
        """Which rows have coordinates in the file."""
        return _has_coordinates(self.table["context"].to_numpy(str))

    def mobile_segments(self, count: int = 3) -> list[tuple[str, float]]:
        """The highest runs among the most mobile residues, each with its peak."""
        runs = self._runs(self.rmsf >= np.nanquantile(self.rmsf, _MOBILE_QUANTILE))
        runs.sort(key=lambda run: self.rmsf[run].max(), reverse=True)
        return [(self.chain.spans(run), float(self.rmsf[run].max())) for run in runs[:count]]

    def rigid_segments(self, count: int = 3) -> list[tuple[str, float]]:
        """The longest runs among the most rigid residues, each with its mean."""
        runs = self._runs(self.rmsf <= np.nanquantile(self.rmsf, _RIGID_QUANTILE))
        runs.sort(key=np.sum, reverse=True)
        return [(self.chain.spans(run), float(self.rmsf[run].mean())) for run in runs[:count]]

    def _runs(self, chosen: np.ndarray) -> list[np.ndarray]:
        """A mask for each bonded stretch of `chosen`."""
        starts = np.r_[True, np.diff(chosen) | ~self.chain.linked]
        run = np.cumsum(starts)
        return [run == index for index in np.unique(run[chosen])]


def _has_coordinates(context: np.ndarray) -> np.ndarray:
    """Which rows of a prediction are not missing residues, going by its ``context`` column."""
    return np.char.find(context, "missing") < 0


def report_data(
    structure: PathLike | None = None,
    options: Options | None = None,
    model: PathLike | Model = DEFAULT,
    trajectory: PathLike | Sequence[PathLike] | None = None,
    topology: PathLike | None = None,
) -> ReportData:
    """Read and predict a structure once, and gather its evidence. By default it is ubiquitin."""
    options = options or Options()
    files = InputFiles.of(structure, trajectory, topology, ensemble=None)
    loaded = options.load(model)
    read = options.read(files.structure)
    if sum(map(len, read.select(options.chain))) > MAX_RESIDUES:
        raise FlexlibError(f"{read.source}: past a report's limit of {MAX_RESIDUES:,} residues")
    profile, fit, main = predict_molecules(read, loaded, options)

    resolved = _has_coordinates(profile.table["context"])
    protein = files.load(read, profile.chain[resolved])
    columns, notes = _evidence(
        protein, Fit(fit.group[resolved], fit.fitted[resolved]), loaded, options
    )
    evidence = pd.DataFrame(columns, np.flatnonzero(resolved)).reindex(range(len(resolved)))
    return ReportData(
        protein=replace(protein, chain=profile.chain),
        model=loaded,
        options=options,
        table=pd.DataFrame(profile.table),
        evidence=evidence,
        secondary=np.concatenate([secondary_structure(c) for c in _chains(profile.chain)]),
        notes=profile.notes + notes,
        main=main,
    )


def _chains(body: Chain) -> list[Chain]:
    return [body[own] for own in body.parts()]


def _evidence(
    protein: LoadedProtein, fit: Fit, model: Model, options: Options
) -> tuple[dict[str, np.ndarray], list[str]]:
    """Each source's values for the residues of `protein`, and notes."""
    read, columns, notes = protein.structure, {}, []
    bodies = [protein.chain] if options.together else _chains(protein.chain)

    crystallographic = [chain.part[0] for chain in read.chains if chain.crystallographic]
    refined = np.isin(protein.chain.part, crystallographic)
    if refined.any():
        columns["B-factor"] = np.where(refined, from_bfactor(protein.chain.bcolumn), np.nan)
    if read.bcolumn == "plddt":
        columns["pLDDT"] = protein.chain.bcolumn
    if protein.ensemble is not None:
        try:
            columns["NMR"] = _for_each(bodies, protein.nmr)
        except FlexlibError as error:
            notes.append(f"no ensemble spread: {str(error).partition(': ')[2]}")
    if protein.runs and not fit.fitted.any():
        notes.append("the MD is not shown, since the fit is on a chain that --chain leaves out")
    elif (md := protein.md(fit)) is not None:
        columns["MD"] = md
        notes += dict.fromkeys(note for run in protein.runs for note in run.notes)
        each_alone = options.alone or not (model.context or options.together)
        if each_alone and len(protein.runs[0].chain.parts()) > 1:
            notes.append("the MD is of a complex, but each chain was predicted alone")

    columns["GNM"] = _for_each(bodies, lambda body: gnm(body.ca))
    if model.kind != "flexpred":
        svr = load_model("flexpred")
        bodies = [replace(b, crystallographic=b.part[0] in crystallographic) for b in bodies]
        columns["SVR"] = _for_each(bodies, lambda body: predict_body(body, svr)[0][0])
    return {name: values for name, values in columns.items() if np.isfinite(values).any()}, notes


def _for_each(bodies: list[Chain], profile: Callable[[Chain], np.ndarray | None]) -> np.ndarray:
    """The bodies' profiles end to end; NaN for a short peptide, or where there is none."""
    columns = []
    for body in bodies:
        values = profile(body) if len(body) >= MIN_RESIDUES else None
        columns.append(np.full(len(body), np.nan) if values is None else values)
    return np.concatenate(columns)
