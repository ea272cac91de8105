"""Execute the notebooks with papermill, then build the book in _build/html."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import nbformat

from flexlib.plotting.scripts import GATHERED, widget_scripts
from flexlib.reporting.report import execute

ROOT = Path(__file__).resolve().parents[1]
STAGE, HTML = ROOT / "_build" / "stage", ROOT / "_build" / "html"


def run(path):
    nbformat.write(execute(path, {}), path)
    print(f"executed {path.name}", flush=True)


def main():
    for folder in STAGE, HTML, ROOT / "_build" / ".doctrees":
        shutil.rmtree(folder, ignore_errors=True)
    for name in "book", "notebooks":
        shutil.copytree(ROOT / name, STAGE / name, ignore=shutil.ignore_patterns(".*"))
    for name in "_config.yml", "_toc.yml":
        shutil.copy(ROOT / name, STAGE)
    # As static files, jupyter-book would add these to every page, and they would load twice.
    scripts = STAGE / "_extra" / "_static" / "offline"
    scripts.mkdir(parents=True)
    for name, path in (widget_scripts() | {"mathjax.js": GATHERED / "tex-svg-full.js"}).items():
        shutil.copy(path, scripts / name)
    shutil.copy(ROOT / "book" / "_ext" / "widgets.js", scripts)

    with ProcessPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        list(pool.map(run, sorted(STAGE.rglob("*.ipynb"))))
    builder = "from jupyter_book.cli.main import main; main()"
    options = ["build", STAGE, "--path-output", ROOT, "--warningiserror", "--keep-going", "--quiet"]
    subprocess.run([sys.executable, "-c", builder, *options], check=True)


if __name__ == "__main__":
    main()
