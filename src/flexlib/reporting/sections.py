"""The sections of the per-protein report."""

import io

import numpy as np
import pandas as pd

from flexlib.evaluation.metrics import score
from flexlib.io.files import PathLike
from flexlib.io.tables import as_columns, write_delimited
from flexlib.models.store import load_model
from flexlib.plotting import page, plots, views
from flexlib.plotting.page import code, plain, show, show_markdown, table
from flexlib.prediction.motions import motions
from flexlib.reporting.evidence import UNITLESS, ReportData, map_by_sequence
from flexlib.structures.chain import short_list
from flexlib.structures.writer import fits_pdb, structure_text

_MOST_PROFILES = 12
_MEANING = {
    "MD": "Your simulation, about its mean. Runs shorter than 100 ns move less",
    "B-factor": "Crystallographic B-factors in Å. They understate large motions",
    "NMR": "Spread of the ensemble's models, which is not strictly motion",
    "pLDDT": "Confidence of the predicted fold. Expect a negative r",
    "GNM": "A network of springs with no training and no unit",
    "SVR": "The FlexPred paper's method",
}


def _chain_name(protein: ReportData, rows: np.ndarray) -> str:
    first = rows.argmax()
    return f"chain {protein.chain.label[first] or protein.chain.part[first] + 1}"


def summary(protein: ReportData) -> None:
    """What was read and left out, what moves most and least, and reasons for doubt."""
    read, rmsf, parts = protein.subject.structure, protein.table["rmsf"], protein.chain.parts()
    title = f", titled {code(read.title)}" if read.title else ""
    method = plain(read.method.lower()) or (
        "a predicted model" if read.bcolumn == "plddt" else "not stated"
    )
    names = plain(short_list([_chain_name(protein, rows) for rows in parts], 12))
    show_markdown(
        f"Read {len(rmsf):,} residues in {names} of {code(read.name)}{title}. Method: {method}. "
        "Water, hydrogens and anything else that is not protein play no part."
    )
    mobile = [f"{plain(span)} (up to {value:.1f} Å)" for span, value in protein.segments(True)]
    rigid = [f"{plain(span)} ({value:.1f} Å)" for span, value in protein.segments(False)]
    show_markdown(
        f"A typical residue is predicted to move **{rmsf.median():.1f} Å** in 100 ns at 300 K.\n\n"
        f"- **Most mobile:** {'; '.join(mobile)}.\n- **Most rigid:** {'; '.join(rigid)}."
    )
    notes = [
        f"- {plain(note if note.startswith('pLDDT') else note[0].upper() + note[1:])}."
        for note in protein.notes
    ]
    notes.append("- The model knows single chains in water: no ligand, partner or membrane.")
    show_markdown("**Left out, and reasons for doubt**\n\n" + "\n".join(notes))


def _drawn(protein: ReportData) -> list[np.ndarray]:
    parts = protein.chain.parts()
    if len(parts) > _MOST_PROFILES:
        show_markdown(
            f"The first {_MOST_PROFILES} of {len(parts)} chains are drawn; the downloads have all."
        )
    return parts[:_MOST_PROFILES]


def profiles(protein: ReportData) -> None:
    """Each chain's profile with its interval and its secondary structure."""
    for rows in _drawn(protein):
        own = protein.table[rows]
        series, band = {"flexlib": own["rmsf"]}, (own["low"], own["high"])
        show(
            plots.profile(protein.chain[rows], series, band, protein.secondary[rows]),
            f"Predicted fluctuation of {_chain_name(protein, rows)}, in the file's numbering.",
            "A line of RMSF along the chain inside a shaded interval.",
        )
    if not (protein.secondary != "").any():
        show_markdown("The file lacks the backbone atoms that secondary structure needs.")


def structure_view(protein: ReportData) -> None:
    """The structure, coloured and thickened by fluctuation."""
    views.view(
        protein.chain,
        protein.table["rmsf"].to_numpy(),
        "Thick and red is mobile; thin and blue is rigid.",
    )


def collective(protein: ReportData, chain: str | None, model: PathLike, together: bool) -> None:
    """The cross-correlation map and the slowest motion."""
    if load_model(model).kind != "springs":
        show_markdown("The chosen model has no covariance, so this section uses the default one.")
        model = "springs"
    moving = motions(protein.subject.structure, chain, model, together=together, most=600)
    if len(moving.chain) < len(protein.chain):
        span = plain(moving.chain.spans(np.ones(len(moving.chain), bool), 3))
        show_markdown(f"Shown for the largest body, {span}. Choose another with `--chain`.")
    plot, ax = plots.figure(height=4.6)
    plots.residue_map(ax, moving.chain[moving.rows], moving.correlation)
    show(
        plot,
        "Red pairs move together, and blue pairs against each other. The model learned sizes "
        "of motion, not directions, so read this as a hypothesis.",
        "A square map of correlation between all pairs of residues.",
    )
    caption = f"The slowest motion, {moving.share:.0%} of the variance. It is not drawn to scale."
    views.swing(moving.chain, moving.mode, caption)


def evidence(protein: ReportData) -> None:
    """Whatever else is known, beside the prediction."""
    rmsf, known, records = protein.table["rmsf"].to_numpy(), protein.evidence, []
    names = [name for name in _MEANING if name in known]
    for rows in _drawn(protein):
        series = {"flexlib": rmsf[rows]}
        for name in names:
            values = known[name].to_numpy()[rows]
            if np.isnan(values).all():
                continue
            found = score(values, rmsf[rows])
            rms = np.nan if name in UNITLESS else found["rms"]
            records.append((_chain_name(protein, rows), name, found["n"], found["r"], rms))
            if name != "pLDDT":
                series[name] = values * (rmsf[rows].mean() / values.mean() if name == "GNM" else 1)
        plot, axes = plots.figure(
            1 + ("pLDDT" in known), height=3.2 + 1.6 * ("pLDDT" in known), squeeze=False
        )
        plots.profile(protein.chain[rows], series, ax=axes[0, 0])
        if "pLDDT" in known:
            plots.profile(
                protein.chain[rows], {"pLDDT": known["pLDDT"][rows]}, ylabel="pLDDT", ax=axes[1, 0]
            )
        plots.legend(axes[0, 0])
        caption = f"Evidence for {_chain_name(protein, rows)}. GNM is scaled to the same mean."
        show(plot, caption, "Several profiles along the chain, one for each source of evidence.")
    columns = ["Chain", "Evidence", "Residues", "r", "RMS (Å)"]
    table(pd.DataFrame(records, columns=columns), "Agreement with the prediction.", digits=2)
    show_markdown("\n".join(f"- **{name}.** {_MEANING[name]}." for name in names))


def comparison(protein: ReportData, other: ReportData) -> None:
    """A second structure beside the first, matched by sequence."""
    first, second = protein.subject.name, other.subject.name
    show_markdown(f"## Beside {code(second)}")
    ours = protein.table["rmsf"].to_numpy()
    theirs, kinds = (
        map_by_sequence(v, other.chain, protein.chain, 0.2)
        for v in (other.table["rmsf"].to_numpy(), other.chain.kind)
    )
    matched = np.isfinite(theirs)
    if not matched.any():
        show_markdown("The two sequences are unrelated, so no residues could be matched.")
        return
    changed, found = matched & (kinds != protein.chain.kind), score(ours, theirs)
    differing = (
        f"They differ in type at {plain(protein.chain.spans(changed))}." if changed.any() else ""
    )
    show_markdown(
        f"{matched.sum():,} residues match by sequence. {differing} The two predictions agree at "
        f"r = {found['r']:.2f}, with an RMS difference of {found['rms']:.2f} Å.\n\n"
        "**The effect of a point mutation has not been validated.** Two crystals of one protein "
        "also differ, so treat a small change as noise."
    )
    show_markdown("\n".join(f"- {code(second)}: {plain(note)}." for note in other.notes))
    for rows in (rows for rows in _drawn(protein) if matched[rows].any()):
        band = protein.table["low"][rows], protein.table["high"][rows]
        show(
            plots.profile(
                protein.chain[rows], {"flexlib": ours[rows], "other": theirs[rows]}, band
            ),
            f"{first} (flexlib) and {second} (other), numbered as {_chain_name(protein, rows)}.",
            "Two predicted profiles along the chain.",
        )
    views.view(other.chain, other.table["rmsf"].to_numpy(), f"{second}, on its own colour scale.")


def downloads(protein: ReportData) -> None:
    """The table, and the structure with the values in its B column."""
    text, name, mmcif = io.StringIO(), f"{protein.subject.name}_rmsf", not fits_pdb(protein.chain)
    write_delimited([as_columns(protein.table)], text)
    structure = structure_text([protein.chain], protein.table["rmsf"].to_numpy(), mmcif)
    page.downloads(
        {f"{name}.csv": text.getvalue(), f"{name}.{'cif' if mmcif else 'pdb'}": structure}
    )
