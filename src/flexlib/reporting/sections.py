"""The sections of the per-protein report."""

import io

import numpy as np
import pandas as pd

from flexlib.evaluation.metrics import score
from flexlib.io.tables import as_columns, write_delimited
from flexlib.models.store import load_model
from flexlib.plotting import page, plots, views
from flexlib.plotting.page import code, escape_text, show_figure, show_markdown, show_table
from flexlib.prediction.motions import collective_motion
from flexlib.prediction.solved import SolvedMolecule, solve
from flexlib.reporting.comparison import Comparison
from flexlib.reporting.data import UNITLESS, ReportData
from flexlib.structures.chain import Chain, short_list
from flexlib.structures.writer import fits_pdb, structure_text

_MOST_PROFILES = 12
_MOST_MAP_RESIDUES = 600
_EVIDENCE_MEANING = {
    "MD": "Your simulation, superposed as the prediction is. Runs shorter than 100 ns move less",
    "B-factor": "Crystallographic B-factors in Å. They understate large motions",
    "NMR": "Spread of the ensemble's models, which is not strictly motion",
    "pLDDT": "Confidence of the predicted fold. Expect a negative r",
    "GNM": "A network of springs with no training and no unit. It knows of no partner",
    "SVR": "The FlexPred paper's method. It knows of no partner",
}
_FIT_MEANING = {
    "default": "the ordered residues",
    "all": "every residue",
    "chain": "each chain",
    "domain": "each rigid domain",
}


def _chain_name(chain: Chain, rows: np.ndarray) -> str:
    first = rows.argmax()
    return f"chain {chain.label[first] or chain.part[first] + 1}"


def _chain_names(chain: Chain, masks: list[np.ndarray]) -> str:
    return escape_text(short_list([_chain_name(chain, rows) for rows in masks], _MOST_PROFILES))


def _as_sentence(note: str) -> str:
    return escape_text(note if note.startswith("pLDDT") else note[0].upper() + note[1:]) + "."


def _describe_molecule(solved: SolvedMolecule) -> str:
    """Such as "chain A, chain B, with a bound ligand or nucleic acid"."""
    molecule = solved.molecule
    parts = molecule.chain.parts()
    own = [rows for rows in parts if not molecule.copy[rows].any()]
    company = []
    if copies := len(parts) - len(own):
        company.append(f"{copies} symmetry {'copy' if copies == 1 else 'copies'}")
    if len(molecule.beads):
        company.append("the ligands or nucleic acids that it binds")
    names = _chain_names(molecule.chain, own)
    if company:
        return f"{names}, with {' and '.join(company)}"
    return f"{names}, as one body" if len(own) > 1 else f"{names} by itself"


def _describe_fit(data: ReportData) -> str:
    task = data.main.task
    if task.fit_name == "selection":
        return code(data.options.fit)
    chosen = " of the chosen chains" if data.options.chain and not task.scope.all() else ""
    return _FIT_MEANING[task.fit_name] + (chosen if task.fit_name in ("default", "all") else "")


def summary(data: ReportData) -> None:
    """What was read, which molecule it stands for, what moves most and least, and the notes."""
    read = data.protein.structure
    title = f", titled {code(read.title)}" if read.title else ""
    unstated = "a predicted model" if read.bcolumn == "plddt" else "not stated"
    show_markdown(
        f"Read {data.resolved.sum():,} residues in {_chain_names(data.chain, data.chain.parts())} "
        f"of {code(read.name)}{title}. Method: {escape_text(read.method.lower()) or unstated}."
    )
    several = len(data.main.molecule.rows) < len(data.chain)
    which = "Of several molecules, that with the largest chain" if several else "The molecule"
    show_markdown(
        f"{which} is **{_describe_molecule(data.main)}**. Motion is measured after superposing on "
        f"{_describe_fit(data)}, and predicted by the {code(data.model.kind)} model."
    )
    mobile = [f"{escape_text(span)} (up to {peak:.1f} Å)" for span, peak in data.mobile_segments()]
    rigid = [f"{escape_text(span)} ({mean:.1f} Å)" for span, mean in data.rigid_segments()]
    typical = np.nanmedian(data.rmsf)
    show_markdown(
        f"A typical residue is predicted to move **{typical:.1f} Å** in 100 ns at 300 K.\n\n"
        f"- **Most mobile:** {'; '.join(mobile)}.\n- **Most rigid:** {'; '.join(rigid)}."
    )
    if data.model.context:
        limits = "The model learned from single chains in water, and knows of no membrane."
    else:
        limits = "This model knows single chains in water: no ligand, partner or membrane."
    notes = "\n".join(f"- {note}" for note in [*map(_as_sentence, data.notes), limits])
    show_markdown(f"**What was taken and left out, and reasons for doubt**\n\n{notes}")


def _drawn_chains(data: ReportData) -> list[np.ndarray]:
    parts = data.chain.parts()
    if len(parts) > _MOST_PROFILES:
        show_markdown(
            f"The first {_MOST_PROFILES} of {len(parts)} chains are drawn; the downloads have all."
        )
    return parts[:_MOST_PROFILES]


def profiles(data: ReportData) -> None:
    """Each chain's profile with its interval and its secondary structure."""
    for rows in _drawn_chains(data):
        own = data.table[rows]
        series, band = {"flexlib": own["rmsf"]}, (own["low"], own["high"])
        show_figure(
            plots.profile(data.chain[rows], series, band, data.secondary[rows]),
            f"Predicted fluctuation of {_chain_name(data.chain, rows)}, in the file's numbering.",
            "A line of RMSF along the chain inside a shaded interval.",
        )
    if not (data.secondary != "").any():
        show_markdown("The file lacks the backbone atoms that secondary structure needs.")


def structure_view(data: ReportData) -> None:
    """The residues that have coordinates, coloured and thickened by fluctuation."""
    caption = "Thick and red is mobile; thin and blue is rigid."
    views.view(data.chain[data.resolved], data.rmsf[data.resolved], caption)


def collective(data: ReportData) -> None:
    """The cross-correlation map and the slowest motion."""
    solved = data.main
    if solved.solution.network is None:
        show_markdown("The chosen model has no covariance, so this section uses the default one.")
        solved = solve(solved.task, load_model())
    moving = collective_motion(solved, _MOST_MAP_RESIDUES)
    if len(moving.chain) < np.isfinite(data.rmsf).sum():
        span = escape_text(moving.chain.spans(np.ones(len(moving.chain), bool), 3))
        show_markdown(f"Shown for one molecule, {span}. Choose another with `--chain`.")
    plot, ax = plots.figure(height=4.6)
    plots.residue_map(ax, moving.chain[moving.rows], moving.correlation)
    show_figure(
        plot,
        "Red pairs of ordered residues move together, and blue pairs against each other. The model "
        "learned sizes of motion, not directions, so read this as a hypothesis.",
        "A square map of correlation between all pairs of residues.",
    )
    caption = f"The slowest motion, {moving.share:.0%} of the variance. It is not drawn to scale."
    index = solved.molecule.row_index
    resolved = ~solved.molecule.missing[index[index >= 0]]  # a built coil would pass for a helix
    views.animate_mode(moving.chain[resolved], moving.mode[resolved], caption)


def evidence(data: ReportData) -> None:
    """Whatever else is known, beside the prediction."""
    names = [name for name in _EVIDENCE_MEANING if name in data.evidence]
    records = []
    for rows in _drawn_chains(data):
        known = data.evidence.loc[rows, names].dropna(axis=1, how="all")
        chain_name = _chain_name(data.chain, rows)
        for name in known:
            found = score(known[name].to_numpy(), data.rmsf[rows])
            rms = np.nan if name in UNITLESS else found["rms"]
            records.append((chain_name, name, found["n"], found["r"], rms))
        show_figure(
            _evidence_figure(data.chain[rows], data.rmsf[rows], known),
            f"Evidence for {chain_name}. GNM is scaled to the same mean.",
            "Several profiles along the chain, one for each source of evidence.",
        )
    columns = ["Chain", "Evidence", "Residues", "r", "RMS (Å)"]
    show_table(pd.DataFrame(records, columns=columns), "Agreement with the prediction.", digits=2)
    show_markdown("\n".join(f"- **{name}.** {_EVIDENCE_MEANING[name]}." for name in names))


def _evidence_figure(chain: Chain, rmsf: np.ndarray, known: pd.DataFrame) -> plots.Plot:
    """One chain's profiles in Å, and below them its pLDDT if it has one."""
    series = {"flexlib": rmsf} | {str(name): values.to_numpy() for name, values in known.items()}
    plddt = series.pop("pLDDT", None)
    if "GNM" in series:
        gnm = series["GNM"]
        series["GNM"] = gnm * rmsf[np.isfinite(gnm)].mean() / np.nanmean(gnm)
    if plddt is None:
        return plots.profile(chain, series)
    plot, (upper, lower) = plots.figure(2, height=4.8)
    plots.profile(chain, series, ax=upper)
    plots.profile(chain, {"pLDDT": plddt}, ylabel="pLDDT", ax=lower)
    plots.legend(upper)
    return plot


def comparison(data: ReportData, other: Comparison) -> None:
    """A second structure beside the first, matched by sequence."""
    show_markdown(f"## Beside {code(other.name)}")
    matched = np.isfinite(other.rmsf)
    if other.profile is None or not matched.any():
        show_markdown("The two sequences are unrelated, so no residues could be matched.")
        return
    differing = ""
    if other.changed.any():
        differing = f"They differ in type at {escape_text(data.chain.spans(other.changed))}."
    found = score(data.rmsf, other.rmsf)
    show_markdown(
        f"{matched.sum():,} residues match by sequence. {differing} The two predictions agree at "
        f"r = {found['r']:.2f}, with an RMS difference of {found['rms']:.2f} Å.\n\n"
        "**The effect of a point mutation has not been validated.** Two crystals of one protein "
        "also differ, so treat a small change as noise."
    )
    notes = [f"- {code(other.name)}: {escape_text(note)}." for note in other.profile.notes]
    show_markdown("\n".join(notes))
    for rows in _drawn_chains(data):
        if not matched[rows].any():
            continue
        series = {"flexlib": data.rmsf[rows], "other": other.rmsf[rows]}
        band = data.table["low"][rows], data.table["high"][rows]
        show_figure(
            plots.profile(data.chain[rows], series, band),
            f"{data.protein.name} (flexlib) and {other.name} (other), numbered as "
            f"{_chain_name(data.chain, rows)}.",
            "Two predicted profiles along the chain.",
        )
    caption = f"{other.name}, on its own colour scale."
    views.view(other.profile.chain, other.profile.table["rmsf"], caption)


def downloads(data: ReportData) -> None:
    """The table, and the structure with the values in its B column."""
    table = io.StringIO()
    write_delimited([as_columns(data.table)], table)
    chain = data.chain[data.resolved]
    mmcif = not fits_pdb(chain)
    structure = structure_text(
        [chain], data.rmsf[data.resolved], mmcif, "rmsf", data.protein.structure
    )
    name, extension = f"{data.protein.name}_rmsf", "cif" if mmcif else "pdb"
    page.show_downloads({f"{name}.csv": table.getvalue(), f"{name}.{extension}": structure})
