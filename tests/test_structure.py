"""Which parts of the package may import which."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "pinnrun"
# Each imports only those before it. Modules at the top of the package, but for these, import no package.
LAYERS = [
    *("geometry", "data", "problem", "sampling", "representation", "residuals", "loss", "training", "patches"),
    *("stepping", "branches", "calibration", "estimation", "control", "families", "portable"),
    *("reference", "compose", "results", "runner", "api", "cli", "__main__", "__init__"),
]
MODULES = {".".join(path.relative_to(PACKAGE).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}


def imported(module):
    """Wherever the import stands: in a function, or only for the type checker."""
    names = set()
    for node in ast.walk(ast.parse(MODULES[module].read_bytes())):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names |= {node.module, *(f"{node.module}.{each.name}" for each in node.names)}
        elif isinstance(node, ast.Import):
            names |= {each.name for each in node.names}
    return {name.removeprefix("pinnrun.") for name in names if name.startswith("pinnrun.")} & MODULES.keys()


@pytest.fixture(scope="module")
def imports():
    return {module: imported(module) for module in MODULES}


def layer(module):
    head = module.partition(".")[0]
    assert head in LAYERS or "." not in module, f"{head} has no place among the layers"
    return LAYERS.index(head) if head in LAYERS else -1


def test_each_package_imports_only_those_before_it(imports):
    assert "training.trainer" in imports["control.driver"]
    assert [(module, other) for module in imports for other in imports[module] if layer(other) > layer(module)] == []


def test_no_modules_import_each_other(imports):
    TopologicalSorter(imports).prepare()
    assert len(imports) > 100
