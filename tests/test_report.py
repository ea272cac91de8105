import io
import json
import sys
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from browser import changes, chromium, drag, drawn_views, opened
from helpers import ATOMS, UBIQUITIN, XRAY, cli, copy, number, put

import flexlib
from flexlib import example
from flexlib.plotting import plots
from flexlib.reporting.evidence import load_protein, report_data

MD = {"trajectory": example("md.xtc"), "topology": example("md.pdb")}


def test_a_report_works_offline_and_users_text_stays_text(save, tmp_path):
    title = "<script>x=1</script> <b>$a$ *b* [c](d) `e` {{f}}"
    lines = [f"TITLE     {title}", XRAY, *ATOMS, *copy("<", (60, 0, 0))]
    path = save(lines, '=<img src=x onerror="x=1">\'$\\frac$.pdb')
    mutant = save(
        [put(x, 17, "ALA") if number(x) == 44 else x for x in ATOMS if number(x) > 2], "<i>.pdb"
    )
    output = flexlib.report(path, tmp_path / "report.html", compare=mutant, **MD)
    assert str(tmp_path) not in output.read_text()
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
    assert asked == {json.loads(extension.read_text())["version"]}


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
    found = report_data(load_protein(path, **MD))
    np.testing.assert_allclose(
        found.evidence.MD, flexlib.rmsf(MD["topology"], MD["trajectory"]).rmsf_mean[5:], atol=1e-4
    )
    assert found.evidence["B-factor"][0] == pytest.approx(
        np.sqrt(3 * found.chain.bcolumn[0] / 8) / np.pi
    )
    assert found.segments(mobile=True)[0][0].endswith("A:176")


def test_gaps_are_drawn_as_gaps_in_the_authors_numbering(save):
    chain = load_protein(
        save([put(x, 22, f"{number(x) + 100:4}") for x in ATOMS if not 45 <= number(x) <= 49])
    ).chain
    ax = plots.profile(chain, {"MD": np.ones(71)}).axes[0]
    assert np.flatnonzero(np.isnan(ax.lines[0].get_ydata())).tolist() == [44]
    assert [
        (x, int(t.get_text())) for x, t in zip(ax.get_xticks(), ax.get_xticklabels(), strict=True)
    ] == [(n - 101, n) for n in range(110, 171, 10)]
