"""The public names: each command has its function, and the API page shows them all."""

import inspect
import re
from importlib import import_module

import pytest
import typer
from helpers import ROOT

import flexlib
from flexlib.cli import app

COMMANDS = typer.main.get_command(app).commands
KEYWORD_OF_OPTION = {"cutoff": "cutoffs"}  # a repeated option is a list


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_a_function_with_its_options_as_keywords(name):
    options = [p.name for p in COMMANDS[name].params if p.param_type_name == "option"]
    keywords = inspect.signature(getattr(flexlib, name)).parameters
    assert {KEYWORD_OF_OPTION.get(option, option) for option in options} <= set(keywords)


def test_the_api_page_shows_every_public_name():
    page = (ROOT / "book/manual/api.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r":: flexlib\.(\w+)", page)) == sorted(flexlib.__all__)


@pytest.mark.parametrize(
    "released",
    [
        "corpora.corpus.Corpus",
        "models.model.Model",
        "structures.chain.Chain",
        "structures.chain.Structure",
    ],
)
def test_released_classes_keep_their_modules(released):
    module, _, name = released.rpartition(".")
    assert getattr(import_module(f"flexlib.{module}"), name) is getattr(flexlib, name)
