"""What is public is marked, stays as it was recorded, and is known to type checkers."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import opgrad

from .public_api import RECORD, breaks, current, public_modules

FIXTURES = Path(__file__).with_name("fixtures")


def test_nothing_recorded_is_gone_or_changed():
    found = breaks(RECORD.read_text("utf-8").splitlines(), current())
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("new", "is_break"),
    [
        ("f(x, dim=0, scale=1, *, out=None, more=2)", False),
        ("f(x=None, dim=0, out=None)", False),
        ("g(x, dim=0, *, out=None)", True),
        ("f", True),
        ("f(y, dim=0, *, out=None)", True),
        ("f(x, dim=1, *, out=None)", True),
        ("f(x, scale=1, dim=0, *, out=None)", True),
        ("f(x, *, dim=0, out=None)", True),
        ("f(x, dim=0)", True),
        ("f(x, dim=0, *, out=None, more)", True),
    ],
)
def test_only_incompatible_changes_are_breaks(new, is_break):
    assert bool(breaks(["f(x, dim=0, *, out=None)"], [new, "added(x)"])) == is_break


@pytest.mark.parametrize("module", public_modules(), ids=lambda module: module.__name__)
def test_all_lists_exactly_what_a_module_offers(module):
    listed = module.__all__
    assert len(set(listed)) == len(listed)
    assert [name for name in listed if not hasattr(module, name)] == []
    assert [name for name in listed if name.startswith("_")] == []
    unlisted = [
        name
        for name, value in vars(module).items()
        if not name.startswith("_") and name not in listed
        if inspect.isfunction(value) or inspect.isclass(value)
        if value.__module__ == module.__name__ or value.__module__.startswith("opgrad_ops")
    ]
    assert unlisted == []


@pytest.mark.parametrize("module", public_modules(), ids=lambda module: module.__name__)
def test_completion_shows_nothing_that_a_module_merely_imports(module):
    shown = {name for name in dir(module) if not name.startswith("_")} - {*module.__all__}
    found = {getattr(getattr(module, name), "__name__", name) for name in shown}
    assert found == {f"{module.__name__}.{name}" for name in shown}  # submodules


def test_a_package_generated_by_the_first_version_still_works(tmp_path):
    shutil.copytree(FIXTURES / "first_package", tmp_path / "first_package")
    program = """if True:
        import opgrad, first_package as ops
        from opgrad.func import grad, jvp, vmap
        x = opgrad.tensor([1.0, 2.0])
        assert vmap(grad(ops.cube))(x).tolist() == [3, 12]
        assert grad(grad(ops.cube))(x[1]).item() == 12
        assert jvp(ops.energy, (x,), (x,))[1].item() == 10
        assert ops.ends(x).last.item() == 2
        assert ops.cube_(x) is x and x.tolist() == [1, 8]
    """
    environment = os.environ | {"OPGRAD_CACHE_DIR": str(tmp_path / "cache")}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=environment, check=True)


def test_mypy_flags_the_wrong_calls_of_a_program_and_no_others(tmp_path):
    pytest.importorskip("mypy")
    program = Path(shutil.copy(FIXTURES / "typed_program.txt", tmp_path / "program.py"))
    root = Path(opgrad.__file__).parents[2]
    folders = [FIXTURES, *(root / each for each in ("codegen", "frontend", "generated", "runtime"))]
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", program.name]
    environment = os.environ | {"MYPYPATH": os.pathsep.join(map(str, folders))}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    flagged = {int(n) for n in re.findall(r"^program.py:(\d+): error", done.stdout, re.MULTILINE)}
    lines = enumerate(program.read_text().splitlines(), 1)
    assert flagged == {n for n, line in lines if line.endswith("# wrong")}, (
        done.stdout + done.stderr
    )
