import io
import json
import sys
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from browser import changes, chromium, drag, drawn_views, opened
from helpers import ATOMS, CHAIN, UBIQUITIN, XRAY, cli, copy, hetero, number, put
from molecule_fixtures import UBIQUITIN_NAMES, residues, seqres

import flexlib
from flexlib import example
from flexlib.models.model import Model
from flexlib.plotting import plots
from flexlib.prediction.options import Options
from flexlib.reporting import sections
from flexlib.reporting.comparison import compare_with
from flexlib.reporting.data import report_data
from flexlib.reporting.evidence import load_protein

MD = {"trajectory": example("md.xtc"), "topology": example("md.pdb")}
DIMER = example("1hvr.pdb")
DIMER_MD = {"trajectory": example("dimer.xtc"), "topology": example("dimer_ca.pdb")}


def test_a_report_works_offline_and_users_text_stays_text(save, tmp_path):
    title = "<script>x=1</script> <b>$a$ *b* [c](d) `e` {{f}}"
    lines = [f"TITLE     {title}", XRAY, *ATOMS, *copy("<", (60, 0, 0))]
    path = save(lines, '=<img src=x onerror="x=1">\'$\\frac$.pdb')
    mutant = save(
        [put(x, 17, "ALA") if number(x) == 44 else x for x in ATOMS if number(x) > 2], "<i>.pdb"
    )
    output = flexlib.report(path, tmp_path / "report.html", compare=mutant, **MD)
    assert str(tmp_path) not in output.read_text(encoding="utf-8")
    with chromium() as browser, opened(browser, output) as page:
        canvases, text = drawn_views(page), page.inner_text("body")
        assert len(canvases) == 3
        assert changes(page, canvases[0], lambda box: drag(page, box)) > 0.005
        assert title in text and path.stem in text and page.evaluate("window.x") is None
        for phrase in (
            "B-factor",
            "MD",
            "GNM",
            "SVR",
            "differ in type at A:44",
            "not been validated",
        ):
            assert phrase in text
        with page.expect_download() as download:
            page.locator("a[download$='.csv']").click()
        table = pd.read_csv(io.StringIO(download.value.path().read_text()))
    np.testing.assert_allclose(table.rmsf, flexlib.predict(path).rmsf)
    assert table.structure[0].startswith("'=")


def test_the_executed_notebook_can_be_kept(tmp_path):
    assert cli("report", example("2k39_ca.pdb.gz"), "-o", tmp_path / "x.ipynb").returncode == 0
    notebook = nbformat.read(tmp_path / "x.ipynb", 4)
    assert "Spread of the ensemble" in str(notebook.cells)

    # JupyterLab draws a view only if the notebook asks for the script version that is installed.
    extension = Path(sys.prefix, "share/jupyter/labextensions/nglview-js-widgets/package.json")
    (saved,) = notebook.metadata.widgets.values()
    asked = {w.model_module_version for w in saved.state.values() if w.model_name == "NGLModel"}
    assert asked == {json.loads(extension.read_text(encoding="utf-8"))["version"]}


def test_bad_input_is_one_line_and_no_report(tmp_path):
    done = cli("report", UBIQUITIN, "--trajectory", example("md.xtc"), "-o", tmp_path / "x.html")
    assert (
        done.returncode == 1
        and done.stderr.count("\n") == 1
        and "atom counts differ" in done.stderr
    )
    assert not any(tmp_path.iterdir())


def test_evidence_is_matched_by_sequence(save):
    path = save([XRAY, *(put(x, 22, f"{number(x) + 100:4}") for x in ATOMS if number(x) > 5)])
    found = report_data(path, **MD)
    simulated = flexlib.rmsf(MD["topology"], MD["trajectory"], select="6-")
    np.testing.assert_allclose(found.evidence.MD, simulated.rmsf_mean, atol=1e-3)
    assert found.evidence["B-factor"][0] == pytest.approx(
        np.sqrt(3 * found.chain.bcolumn[0] / 8) / np.pi
    )
    assert found.mobile_segments()[0][0].endswith("A:176")


def test_gaps_are_drawn_as_gaps_in_the_authors_numbering(save):
    chain = load_protein(
        save([put(x, 22, f"{number(x) + 100:4}") for x in ATOMS if not 45 <= number(x) <= 49])
    ).chain
    ax = plots.profile(chain, {"MD": np.ones(71)}).axes[0]
    assert np.flatnonzero(np.isnan(ax.lines[0].get_ydata())).tolist() == [44]
    assert [
        (x, int(t.get_text())) for x, t in zip(ax.get_xticks(), ax.get_xticklabels(), strict=True)
    ] == [(n - 101, n) for n in range(110, 171, 10)]


@pytest.mark.parametrize(
    "options", [{}, {"chain": "B"}, {"fit": "chain"}, {"fit": "A:10-40"}, {"select": "A:5-90"}]
)
def test_md_is_superposed_as_the_prediction_is(options):
    found = report_data(DIMER, Options(**options), **DIMER_MD)
    simulated = flexlib.rmsf(DIMER_MD["topology"], DIMER_MD["trajectory"], **options)
    np.testing.assert_allclose(found.evidence.MD, simulated.rmsf_mean, atol=1e-3)
    np.testing.assert_array_equal(found.rmsf, flexlib.predict(DIMER, **options).rmsf)


@pytest.mark.parametrize(
    "options",
    [{"chain": "A", "together": True}, {"select": "B:10-80"}, {"fit": "A:1-40"}, {"alone": True}],
)
def test_a_structure_compared_with_itself_agrees_under_any_options(options):
    found = report_data(DIMER, Options(**options))
    other = compare_with(found, DIMER)
    np.testing.assert_array_equal(other.rmsf, found.rmsf)
    assert not other.changed.any()


def test_the_profile_and_the_motions_share_one_solution(monkeypatch):
    kinds, solve = [], Model.solve
    monkeypatch.setattr(Model, "solve", lambda m, x: kinds.append(m.kind) or solve(m, x))
    monkeypatch.setattr(sections.views, "animate_mode", lambda *arguments: None)
    sections.collective(report_data(DIMER))
    assert kinds.count("springs") == 1


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"missing": True, "fit": "all"}, "**chain A, with the ligands or nucleic acids"),
        ({"model": "flexpred"}, "**chain A by itself**"),
    ],
)
def test_a_report_says_which_molecule_it_shows(save, tmp_path, options, phrase):
    ligand = [hetero(f" C{i}", "LIG", 200, CHAIN.ca[43] + (3, 3, 1.5 * i)) for i in range(-3, 6)]
    lines = [*seqres(UBIQUITIN_NAMES + 50 * ["SER"]), *residues(ATOMS, 1, 74), *ligand, "END"]
    path = flexlib.report(save(lines), tmp_path / "x.ipynb", compare=UBIQUITIN, **options)
    assert phrase in str(nbformat.read(path, 4).cells)
