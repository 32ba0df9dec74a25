"""What import-linter cannot see: imports through `LazyModule`, and cycles inside a folder."""

import ast
import graphlib
import tomllib
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RUNTIME = ROOT / "runtime"
FILES = {
    ".".join(file.relative_to(RUNTIME).with_suffix("").parts).removesuffix(".__init__"): file
    for file in RUNTIME.rglob("*.py")
}
LOADERS = {"LazyModule", "import_whole", "import_module"}


def imported(node):
    """The runtime's modules that running `node` can import, at once or on first use."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return set().union(*map(imported, node.orelse))
    names = set().union(*map(imported, ast.iter_child_nodes(node)))
    if isinstance(node, ast.Import):
        names = {each.name for each in node.names}
    elif isinstance(node, ast.ImportFrom):
        assert not node.level, "the runtime's imports are absolute"
        inner = [f"{node.module}.{each.name}" for each in node.names]
        names = {name if name in FILES else node.module for name in inner}
    elif isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in LOADERS:
        texts = [each.value for each in node.args if isinstance(each, ast.Constant)]
        if ast.unparse(node.func) == "LazyModule":
            assert len(texts) == len(node.args) - 1, "a lazy module is named by a literal"
        names |= set(texts)
    return names & FILES.keys()


@pytest.fixture(scope="module")
def imports():
    return {name: imported(ast.parse(file.read_text("utf-8"))) for name, file in FILES.items()}


def test_lazy_imports_are_seen_and_those_for_types_are_not():
    source = """
if TYPE_CHECKING:
    import opgrad_runtime.support
else:
    engine = LazyModule(globals(), "engine", "opgrad_runtime.autograd.engine")
def later():
    from opgrad_runtime import dispatcher
"""
    expected = {"opgrad_runtime.autograd.engine", "opgrad_runtime.dispatcher"}
    assert imported(ast.parse(source)) == expected


def test_no_import_points_to_a_higher_layer(imports):
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    contracts = settings["tool"]["importlinter"]["contracts"]
    [layers] = [
        each["layers"] for each in contracts if each.get("containers") == ["opgrad_runtime"]
    ]
    prefixes = ["opgrad_modules", *(f"opgrad_runtime.{each}" for each in layers), "opgrad_runtime"]

    def depth(name):
        return next(i for i, each in enumerate(prefixes) if f"{name}.".startswith(f"{each}."))

    assert not [(a, b) for a, others in imports.items() for b in others if depth(b) < depth(a)]


def test_modules_form_no_cycle(imports):
    assert set(graphlib.TopologicalSorter(imports).static_order()) == set(FILES)


def test_folders_stay_small():
    sizes = Counter(file.parent for file in FILES.values() if file.stem != "__init__")
    assert sizes[RUNTIME / "opgrad_runtime"] <= 5
    assert not [folder for folder, size in sizes.items() if size > 20]
