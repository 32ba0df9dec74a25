"""Where a kernel's code may live, and what is said when it cannot be used."""

import os
import shutil
import subprocess
import sys

import pytest
from derived_harness import leaves, load, use_plain_python, write

import opgrad
from opgrad.library import DeclarationError

OP = """
- op: f(Tensor x) -> Tensor
  shape: (n) -> ()
  dtype: float
  kernel: {}
"""


@pytest.fixture(autouse=True)
def _quickly(monkeypatch):
    use_plain_python(monkeypatch)


def slope(op):
    [x] = leaves([3.0])
    return opgrad.autograd.grad(op(x), x)[0].item()


def test_a_package_with_relative_imports_and_data(tmp_path):
    files = {
        "physics/__init__.py": "from .pairs import energy",
        "physics/gain.txt": "2 5",
        "physics/units.py": """
            import pathlib, numpy
            GAIN = numpy.loadtxt(pathlib.Path(__file__).with_name("gain.txt"))
        """,
        "physics/pairs.py": """
            from . import units
            from .units import *
            def energy(x): return units.GAIN[0] * GAIN[1] * x[0] ** 2
        """,
    }
    assert slope(load(tmp_path, OP.format("physics.energy(x)"), files).f) == 60


def test_included_topics_with_modules_of_their_own(tmp_path):
    for name, power in (("a", 2), ("b", 3)):
        (topic := tmp_path / name).mkdir()
        (topic / f"{name}_loops.py").write_text(f"def f(x): return x[0] ** {power}")
        operator = OP.format(f"{name}_loops.f(x)").replace("op: f", f"op: {name}")
        (topic / "ops.yaml").write_text(f"imports: [{name}_loops]\nops:{operator}")
        (topic / "derivatives.yaml").write_text(f"{name}: derived")
    (tmp_path / "ops.yaml").write_text("package: derived_topics\ninclude: [a, b]")
    (tmp_path / "derivatives.yaml").write_text("")
    ops = opgrad.load_ops(tmp_path)
    assert (slope(ops.a), slope(ops.b)) == (6, 27)


@pytest.mark.parametrize(
    ("head", "encoding"), [("", "utf-8-sig"), ("# coding: latin-1", "latin-1")]
)
def test_encodings_and_line_endings(tmp_path, head, encoding):
    text = f"{head}\r\ndef f(é):\r\n\tg, h = lambda ü: ü[0], lambda ü: ü[1]\r\n\treturn g(é) * h(é)"
    op = load(tmp_path, OP.format("loops.f(x)"), {"loops.py": text.encode(encoding)}).f
    assert op(opgrad.tensor([2.0, 3.0])).item() == 6
    with pytest.raises(IndexError, match=r"loops.py:3\b"):
        slope(op)


def test_a_reloaded_library_leaves_the_earlier_operators_as_they_were(tmp_path):
    def version(power):
        files = {"loops.py": f"POWER = {power}\ndef f(x): return x[0] ** POWER"}
        return load(tmp_path, OP.format("loops.f(x)"), files, "derived_reloaded").f

    first, second = version(2), version(3)
    assert (slope(first), slope(second)) == (6, 27)


def test_a_generated_package_runs_elsewhere_without_numba_or_llvmlite(tmp_path):
    files = {"loops.py": "import numba\n@numba.njit\ndef f(x): return x[0] ** 2"}
    opgrad.load_ops(write(tmp_path / "library", OP.format("loops.f(x)"), files, "derived_moved"))
    shutil.move(tmp_path / "library" / "generated", tmp_path / "site")
    shutil.rmtree(tmp_path / "library")
    program = """if True:
        import sys
        sys.modules["numba"] = sys.modules["llvmlite"] = None
        import derived_moved, opgrad
        print(opgrad.func.grad(derived_moved.f)(opgrad.tensor([3.0])).item())
    """
    path = os.pathsep.join([str(tmp_path / "site"), *sys.path])
    command = [sys.executable, "-c", program]
    assert subprocess.check_output(command, env={**os.environ, "PYTHONPATH": path}) == b"6.0\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\ndef f(x) return x", r"loops.py:2: .*Python"),
        ("\n1 / 0\nf = abs", "loops.py:2: importing this file raised ZeroDivisionError"),
        ("\nimport other\nf = other.f", "loops.py:2: .*`from . import other`"),
        ("import numba\n@numba.stencil\ndef g(x): return x[-1]\ndef f(x): return g(x)",
         "loops.py:4: `g` is not in the language.*numba.stencil"),
        ("from numba.typed import List\ndef f(x): return List()", "loops.py:2: .*numba.typed.List"),
        ("\ndef f(x): return x", "ops.yaml:8: .*1-d array.*0 dimensions"),
        ("\ndef f(x): x[0] = 1.0", "ops.yaml:8: the kernel returns None"),
        ("\ndef f(x): return x[0], x[1]", "ops.yaml:8: .*tuple of 2.*0 dimensions"),
        ("\ndef f(x): raise NotImplementedError", "ops.yaml:8: .*always raises.*loops.py:2"),
    ],
)  # fmt: skip
def test_a_mistake_is_found_at_generation(tmp_path, text, message):
    (tmp_path / "other.py").write_text("f = abs")
    with pytest.raises(DeclarationError, match=message):
        load(tmp_path, OP.format("loops.f(x)"), {"loops.py": text})


@pytest.mark.parametrize(
    ("arguments", "kernel", "message"),
    [
        ("", "x[0.5]", "must be an integer"),
        (", Tensor? w=None", "print(x) if w is None else w", "`print` is not"),
        (
            ", str kind='a'",
            "x if kind == 'a' else print(x) if kind == 'b' else x",
            "`print` is not",
        ),
    ],
)
def test_a_mistake_is_found_whatever_the_ranks_and_options(tmp_path, arguments, kernel, message):
    ops = f"- op: f(Tensor x{arguments}) -> Tensor\n  dtype: float\n  kernel: {kernel}"
    with pytest.raises(DeclarationError, match=f"ops.yaml:6: .*{message}"):
        load(tmp_path, ops)


def test_a_required_string_may_choose_a_branch_or_a_key(tmp_path):
    text = """
    GAINS = {"low": 2.0, "high": 5.0}
    def f(x, kind):
        if kind == "low":
            power = 2
        elif kind == "high":
            power = 3
        return GAINS[kind] * x[0] ** power
    """
    ops = OP.format("loops.f(x, kind)").replace("Tensor x", "Tensor x, str kind")
    op = load(tmp_path, ops, {"loops.py": text}).f
    assert [slope(lambda x, kind=kind: op(x, kind)) for kind in ("low", "high")] == [12, 135]
    with pytest.raises(KeyError, match=r"no key .*other.*loops.py:8"):
        slope(lambda x: op(x, "other"))
