"""A formula that is too long to analyse is blamed on its own line, wherever it stands."""

import pytest

from opgrad_codegen.generate import generate
from opgrad_codegen.parse.diagnostics import DeclarationError

OPS = """
- op: f(Tensor x, int n=1, int dim=0) -> Tensor
  family: pointwise
  variants: [in_place]
  check:
    n > 0: n is {n}
  shape: (...) -> (...)
  kernel: x * n
  large: x + 1
  on_arrays: x + 2
  sparse: x + 3
  batch: x + 4
  in_place: x + 5
  dims: {dim: x.ndim + 1}
- op: g(Tensor x) -> Tensor
  family: pointwise
  kernel: x + 6
- op: h(Tensor x) -> Tensor
  family: pointwise
  composite: g(x) * 7
"""
DERIVATIVES = """
f:
  backward:
    let: |
      a = g(x)
      b = twice(a)
    x: grad * b
  forward: x_t * 2
  add_into: total += grad
g:
  partials:
    x: x + 8
twice(x, by=2): x * by
"""
PLACES = [
    *(("ops.yaml", f"x + {n}") for n in range(1, 7)),
    *(("ops.yaml", code) for code in ("x * n", "g(x) * 7", "x.ndim + 1")),
    *(("derivatives.yaml", code) for code in ("twice(a)", "grad * b", "x_t * 2", "+= grad")),
    *(("derivatives.yaml", code) for code in ("x + 8", "x * by")),
]
TAIL = " + 1" * 600
CASES = [(file, code, code + TAIL) for file, code in PLACES] + [
    ("ops.yaml", "n > 0: n", f"? n{TAIL} > 0\n    : n"),
    ("ops.yaml", "{n}", f"{{n{TAIL}}}"),
    ("ops.yaml", "(...) -> (...)", f"(m) -> (m{TAIL})"),
    ("ops.yaml", "(...) -> (...)", f"(x.shape[0]{TAIL},)"),
    ("derivatives.yaml", "x + 8", "x" + ".sin()" * 300),
    ("derivatives.yaml", "x + 8", "1 if x is None else " * 400 + "x"),
]


@pytest.mark.parametrize(("file", "old", "new"), CASES, ids=[old for _, old, _ in CASES])
def test_a_formula_that_is_too_long_is_blamed_on_its_own_line(library, edit, file, old, new):
    folder = library(OPS, DERIVATIVES)
    line = edit(folder / file, old, new)
    with pytest.raises(DeclarationError, match="too long or nested too deeply") as caught:
        generate(folder, write=False)
    assert [(m.origin.file, m.origin.line) for m in caught.value.mistakes] == [(file, line)]


def test_a_formula_of_two_hundred_terms_is_generated(library):
    folder = library(OPS, DERIVATIVES.replace("x + 8", "x" + " + 8" * 200))
    package, _ = generate(folder)
    assert "+ 8" in (package / "_topics" / "core.py").read_text("utf-8")
