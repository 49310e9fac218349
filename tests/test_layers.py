"""Imports point down the table of doc/architecture.md, and go round no circle."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
TABLE = (ROOT / "doc" / "architecture.md").read_text("utf-8").split("\n## ")[0]
LAYERS = re.findall(r"^\| `(\w+)(?:/|\.py)`", TABLE, re.MULTILINE)


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("skbm."):
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


IMPORTS = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): set(imports_of(path))
    for path in ROOT.glob("skbm/**/*.py")
    if path != ROOT / "skbm" / "__init__.py"
}


def test_the_table_lists_every_layer():
    assert set(LAYERS) == {module.split(".")[1] for module in IMPORTS}


@pytest.mark.parametrize("layer", LAYERS)
def test_no_import_points_up(layer):
    own = [names for module, names in IMPORTS.items() if module.split(".")[1] == layer]
    imported = {name.split(".")[1] for names in own for name in names}
    assert imported <= set(LAYERS[LAYERS.index(layer) :])


def test_no_modules_import_each_other():
    assert set(IMPORTS) <= set(TopologicalSorter(IMPORTS).static_order())  # a circle raises
