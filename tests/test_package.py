"""The package as users build and install it."""

import ast
import os
import re
import shutil
import socket
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions

import pytest
from helpers import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
PROVIDERS = packages_distributions()


def install_wheel(source, folder, **environment):
    """Build a wheel and unpack it. Gives a function that runs Python with it."""
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(command, cwd=source, env=os.environ | environment, check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")

    def run(*arguments):
        return subprocess.run(
            [sys.executable, *arguments],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(folder / "site"), "PYTHONUTF8": "1"},
            capture_output=True,
            encoding="utf-8",
        )

    return run


def test_a_wheel_predicts_reports_and_holds_the_books_data(tmp_path):
    code = (
        "import flexlib; path = flexlib.example(); assert 'bundle' in path.parts\n"
        "assert len(flexlib.predict(path)) == len(flexlib.predict(path, model='flexpred')) == 76\n"
        "assert len(flexlib.predict(flexlib.example('1hvr.pdb'))) == 198\n"
        "from flexlib.chapters.results import PUBLISHED\n"
        "assert any(PUBLISHED.glob('*/about.json'))\n"
        "from flexlib.plotting.scripts import gathered_script; gathered_script('tex-svg-full.js')\n"
        "flexlib.report(path, 'report.html')"
    )
    done = install_wheel(ROOT, tmp_path)("-c", code)
    assert done.returncode == 0, done.stderr
    assert b"Most mobile" in (tmp_path / "report.html").read_bytes()


def test_without_npm_a_wheel_predicts_and_the_rest_says_why_not(tmp_path):
    source = tmp_path / "source"
    for folder in "src", "data", "notebooks":
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("scripts"))
    for file in "pyproject.toml", "hatch_build.py", "README.md", "LICENSE":
        shutil.copy(ROOT / file, source)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        registry = f"http://127.0.0.1:{closed.getsockname()[1]}"
        run = install_wheel(
            source, tmp_path, npm_config_registry=registry, npm_config_cache=str(tmp_path / "npm")
        )
    structure = ROOT / "data/ubiquitin/1ubi.pdb"
    assert run("-m", "flexlib", "predict", structure).stdout.count("\n") == 77
    for arguments in (
        ["-m", "flexlib", "report", structure, "-o", "x.html"],
        [ROOT / "book/build.py"],
    ):
        done = run(*arguments)
        assert done.returncode == 1 and done.stderr.count("\n") == 1 and "npm" in done.stderr


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def normalised(requirement):
    return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")


@pytest.mark.parametrize(
    "folder", sorted(p.parent.name for p in ROOT.glob("src/flexlib/*/__init__.py"))
)
def test_every_library_that_is_imported_is_declared(folder):
    extras = PROJECT["optional-dependencies"]
    allowed = {"plotting": "report", "reporting": "report", "chapters": "report"}
    allowed |= {"training": "train", "prediction": "cluster"}
    declared = set(map(normalised, PROJECT["dependencies"] + extras.get(allowed.get(folder), [])))
    files = (ROOT / "src/flexlib" / folder).rglob("*.py")
    imported = {name for file in files for name in imported_packages(file)}
    for name in imported - sys.stdlib_module_names - {"flexlib"}:
        assert declared & set(map(normalised, PROVIDERS.get(name, [name]))), name
