"""The built book in a browser, and its chapters rerun on other proteins."""

import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlparse

import nbformat
import pytest
import yaml
from browser import changes, chromium, drag, drawn_views, opened
from helpers import ATOMS, ROOT, name, toy_corpus

from flexlib.reporting.report import execute

HTML = ROOT / "_build/html"
TOC = yaml.safe_load((ROOT / "_toc.yml").read_text("utf-8"))
PAGES = [TOC["root"], *(chapter["file"] for part in TOC["parts"] for chapter in part["chapters"])]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
CHAPTERS = {int(path.stem[:2]): path for path in NOTEBOOKS if path.stem[:2].isdigit()}
ON_A_PROTEIN = [CHAPTERS[number] for number in (*range(1, 9), 10)]
WITH_VIEWS = ("index", "02", "03", "05", "06", "07", "08", "10", "your")
in_one_process = pytest.mark.xdist_group("book")


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        folders = "book", "notebooks", "data/results", "src"
        files = (
            f for folder in folders for f in (ROOT / folder).rglob("*.*") if f.suffix != ".pyc"
        )
        built = HTML / "searchindex.js"
        if not built.exists() or built.stat().st_mtime < max(f.stat().st_mtime for f in files):
            subprocess.run([sys.executable, ROOT / "book/build.py"], check=True)
        yield running


@in_one_process
@pytest.mark.parametrize("file", PAGES)
def test_every_page_is_whole_with_the_network_closed(browser, file):
    with opened(browser, HTML / f"{file}.html") as page:
        assert bool(drawn_views(page)) == Path(file).name.startswith(WITH_VIEWS)
        if page.locator("article .math").count():
            page.wait_for_function(
                "[...document.querySelectorAll('article .math')].every(m => m.querySelector('svg'))"
            )
        assert not page.locator(".stderr, .traceback, [data-mjx-error]").count()
        assert page.evaluate(
            "[...document.querySelectorAll('article img')].every(i => i.naturalWidth && i.alt)"
        )
        text = page.locator("article").first.text_content()
        assert str(ROOT) not in text and not re.search(
            r"\{\{|\bnan\b(?![(,)])", page.locator("article").first.inner_text()
        )
        for link in map(
            urlparse, page.evaluate("[...document.querySelectorAll('a[href]')].map(a => a.href)")
        ):
            if link.scheme == "file":
                content = Path(unquote(link.path)).read_text("utf-8")
                assert not link.fragment or f'id="{unquote(link.fragment)}"' in content, link
        page.set_viewport_size({"width": 390, "height": 800})
        page.wait_for_function("document.documentElement.scrollWidth <= innerWidth")


@in_one_process
def test_the_molecule_turns_when_dragged_and_the_maths_is_typeset(browser):
    with opened(browser, HTML / "book/index.html") as page:
        (canvas,) = drawn_views(page)
        assert changes(page, canvas, lambda box: drag(page, box)) > 0.01
        assert page.locator("mjx-container svg path").count() > 5


@in_one_process
def test_a_mode_plays_points_speak_and_tables_filter(browser):
    with opened(browser, HTML / "notebooks/05_gnm_comparison.html") as page:
        (canvas,) = drawn_views(page)
        assert (
            changes(page, canvas, lambda box: page.get_by_role("button", name="Play").click())
            > 0.002
        )
    with opened(browser, HTML / "notebooks/01_dataset_curation.html") as page:
        dot = page.locator(".fl-plot .dot").last
        dot.hover()
        assert re.match(
            r'"\w{4}_\w+: ', dot.evaluate("e => getComputedStyle(e, '::after').content")
        )
        page.get_by_placeholder("Filter rows").fill("16PK_a")
        assert page.locator(".fl-long tbody tr:visible").count() == 1


def shown(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [output.text for output in outputs if output.get("name") == "stderr"]
    return " ".join(o.get("data", {}).get("text/markdown", "") for o in outputs)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebooks_are_committed_clean_with_parameters(path):
    cells = nbformat.read(path, 4).cells
    assert not any(cell.get("outputs") for cell in cells)
    assert sum("parameters" in cell.metadata.get("tags", ()) for cell in cells) == 1


@pytest.mark.parametrize("path", ON_A_PROTEIN, ids=lambda path: path.stem)
def test_chapters_run_on_another_protein(path, data):
    protein = "1d3z" if path.stem[:2] in ("03", "06", "07") else "1a1x"
    text = shown(execute(path, {"structure": str(data / f"structures/{protein}.pdb.gz")}))
    what_it_lacks = {"02": "no trajectory", "06": "no crystallographic B"}
    assert what_it_lacks.get(path.stem[:2], "published results") in text


def test_a_chapter_says_what_a_protein_lacks_and_goes_on(save):
    trace = save([line for line in ATOMS if name(line) == "CA"])
    assert "has one model" in shown(execute(CHAPTERS[7], {"structure": str(trace)}))


@pytest.mark.parametrize(
    ("chapter", "expected"),
    [
        (3, "Recomputed just now"),
        (4, "Recomputed just now"),
        (6, "has no crystallographic B-factors, so these are the published"),
    ],
)
def test_chapters_run_on_a_bare_corpus(chapter, expected, tmp_path):
    assert expected in shown(
        execute(CHAPTERS[chapter], {"corpus": str(toy_corpus(tmp_path / "toy"))})
    )


def test_the_readmes_papermill_command_keeps_an_id_as_text(tmp_path, link):
    command = re.search(
        r"^\S*papermill (.*1e10.*)$", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE
    )[1]
    link(tmp_path / "notebooks", ROOT / "notebooks")
    (tmp_path / "1e10").write_text("\n".join(ATOMS[:400]) + "\n")
    subprocess.run(
        [sys.executable, "-m", "papermill", *command.split()],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    assert "1e10" in shown(nbformat.read(tmp_path / command.split()[1], 4))
