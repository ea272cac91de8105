import ast

from helpers import ROOT

PACKAGE = ROOT / "src/flexlib"
LAYERS = [
    "io",
    "structures",
    "trajectories",
    "elastic",
    "descriptors",
    "models",
    "prediction",
    "corpora",
    "evaluation",
    "training",
    "plotting",
    "reporting",
    "chapters",
    "cli",
]


def imported_layers(path):
    imports = (n for n in ast.walk(ast.parse(path.read_bytes())) if isinstance(n, ast.ImportFrom))
    return {n.module.split(".")[1] for n in imports if n.module.startswith("flexlib.")}


def test_every_folder_is_a_layer():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS)


def test_each_layer_imports_only_from_those_before_it():
    for rank, layer in enumerate(LAYERS):
        for path in (PACKAGE / layer).rglob("*.py"):
            assert imported_layers(path) <= set(LAYERS[: rank + 1]), path
