"""Fills the manual's tables from data/results, so that no figure is typed in by hand."""

import pandas as pd

from flexlib.chapters.results import PUBLISHED, results


def markdown_table(table):
    rows = [table.columns, ["---"] * table.shape[1], *table.fillna("").to_numpy()]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)


def agreement():
    found = pd.read_csv(PUBLISHED / "agreement.tsv", sep="\t")
    checks = [
        ("GNM, 16 Å cutoff", "ProDy", "Largest difference", "gnm_16"),
        ("GNM, no cutoff", "ProDy", "Largest difference", "gnm"),
        ("Half-sphere exposure, all four", "Biopython", "Share equal", "hse"),
        ("Accessible area", "mkdssp", "r", "asa"),
        ("Secondary structure", "mkdssp", "Share equal", "secondary"),
        ("Depth, residue mean", "Biopython with MSMS", "r", "depth_mean"),
        ("Depth, C-alpha", "Biopython with MSMS", "r", "depth_ca"),
    ]
    rows = []
    for feature, reference, measure, column in checks:
        values = found[column]
        if measure == "Largest difference":
            mean, worst = f"{values.mean():.0e}", f"{values.max():.0e}"
        else:
            mean, worst = f"{values.mean():.3f}", f"{values.min():.3f}"
        rows.append([feature, reference, measure, mean, worst])
    columns = ["Feature", "Reference", "Measure", "Mean", "Worst chain"]
    return {
        "agreement": markdown_table(pd.DataFrame(rows, columns=columns)),
        "agreement_chains": len(found),
    }


def speed():
    tables = {
        f"speed_{p.stem}": pd.read_csv(p, sep="\t", dtype=str)
        for p in PUBLISHED.glob("speed/*.tsv")
    }
    return {name: markdown_table(table) for name, table in tables.items()}


def dimer():
    rows = results("motion")["dimers"].round(2)
    names = {"chain": "Chain", "how": "Predicted", "r": "r", "rms": "RMS (Å)"}
    names |= {"mean_predicted": "Mean predicted (Å)", "mean_true": "Mean in MD (Å)"}
    return {"dimer": markdown_table(rows[list(names)].rename(columns=names))}


def drop_thebe(app, page, template, context, doctree):
    """jupyter-book adds its unused live-code launcher twice, which is a script error."""
    scripts = context["script_files"]
    scripts[:] = [s for s in scripts if "thebe" not in f"{s.filename}{s.attributes}".lower()]


def add_tables(app, config):
    config.myst_substitutions.update(agreement() | speed() | dimer())


def setup(app):
    app.connect("html-page-context", drop_thebe, priority=900)
    app.connect("config-inited", add_tables)
    return {"parallel_read_safe": True}
