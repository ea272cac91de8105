"""Execute the notebooks with papermill, then build the book in _build/html."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import nbformat

from flexlib import FlexlibError
from flexlib.plotting.scripts import gathered_script, widget_scripts
from flexlib.reporting.report import execute

ROOT = Path(__file__).resolve().parents[1]
STAGE, HTML = ROOT / "_build" / "stage", ROOT / "_build" / "html"
MOST_KERNELS = 4
JUPYTER_BOOK = "from jupyter_book.cli.main import main; main()"  # its command may not be on PATH


def stage_sources(scripts):
    """Copy the sources, so that the notebooks in the checkout stay without outputs."""
    for folder in STAGE, HTML, ROOT / "_build" / ".doctrees":
        shutil.rmtree(folder, ignore_errors=True)
    for name in "book", "notebooks":
        shutil.copytree(ROOT / name, STAGE / name, ignore=shutil.ignore_patterns(".*"))
    for name in "_config.yml", "_toc.yml":
        shutil.copy(ROOT / name, STAGE)
    # As static files, jupyter-book would add these to every page, and they would load twice.
    offline = STAGE / "_extra" / "_static" / "offline"
    offline.mkdir(parents=True)
    for name, path in scripts.items():
        shutil.copy(path, offline / name)


def execute_in_place(path):
    nbformat.write(execute(path, {}), path)
    print(f"executed {path.name}", flush=True)


def main():
    scripts = widget_scripts() | {
        "mathjax.js": gathered_script("tex-svg-full.js"),
        "widgets.js": ROOT / "book" / "_ext" / "widgets.js",
    }
    stage_sources(scripts)
    with ProcessPoolExecutor(min(MOST_KERNELS, os.cpu_count() or 1)) as pool:
        list(pool.map(execute_in_place, sorted(STAGE.rglob("*.ipynb"))))
    jupyter_book = [sys.executable, "-X", "utf8", "-c", JUPYTER_BOOK]
    options = ["--path-output", ROOT, "--warningiserror", "--keep-going", "--quiet"]
    return subprocess.run([*jupyter_book, "build", STAGE, *options]).returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except FlexlibError as error:
        sys.exit(f"flexlib: {error}")
