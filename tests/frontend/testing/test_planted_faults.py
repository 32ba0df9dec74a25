"""The harness passes a right library on any seed, and blames each planted fault on its line."""

import re

import pytest

from opgrad.testing import check_ops
from opgrad_cli.main import main

OPS = """\
package: planted
imports: [scipy.linalg]
ops:
  - op: cube(Tensor x) -> Tensor
    family: pointwise
    dtype: float
    complex: true
    variants: [in_place, out]
    in_place: x.clone() ** 3
    kernel: x**3
    reference: x * x * x

  - op: hinge(Tensor x) -> Tensor
    family: pointwise
    kernel: xp.maximum(x, 0)
    samples: ["tensor([0.0, 1e-7, -1e-9, 1.0])"]

  - op: middle(Tensor x) -> Tensor
    shape: (3) -> ()
    dtype: float
    kernel: xp.median(x)
    samples: ["tensor([1.0, 1.0, 1.0])", t(3)]

  - op: solve(Tensor a, Tensor b) -> Tensor
    shape: (..., n, n), (..., n, k) -> (..., n, k)
    dtype: float
    kernel: xp.linalg.solve(a, b)
    samples:
      - t(2, 3, 3), t(3, 4)
      - tensor(1 / (np.arange(9.0)[:, None] + np.arange(9) + 1)), t(9, 2)
    invalid: ["t(3, 2), t(3, 1)"]

  - op: both(Tensor x) -> (Tensor sine, Tensor cosine)
    family: pointwise
    dtype: float
    kernel: xp.sin(x), xp.cos(x)

  - op: backwards(Tensor x) -> Tensor
    complex: true
    shape: x.shape
    kernel: x[::-1].copy()
    batch: flip(x, 1)
    samples: ["t(3, 4)"]

  - op: root(Tensor x, Tensor? shift=None) -> Tensor
    family: pointwise
    dtype: float
    domain: {x: [0.1, 4]}
    kernel: xp.sqrt(x) + (0 if shift is None else shift)

  - op: unsigned(Tensor x) -> Tensor
    shape: (n) -> (n)
    dtype: float
    kernel: -x
    process: abs(result)
    reference: x

  - op: noisy(Tensor x) -> Tensor
    family: pointwise
    dtype: float
    composite: x * rand_like(x)

  - op: opaque(Tensor x) -> Tensor
    shape: (n) -> (n)
    dtype: float
    kernel: xp.sort(x)
    process: result * 2

  - op: twice(Tensor x) -> Tensor
    composite: x + x
    samples: [t(4)]
"""
DERIVATIVES = """\
cube:
  partials:
    x: 3 * x * x
hinge:
  partials:
    x: where(x > 0, 1, 0)
middle:
  backward:
    x: grad * (x == result) / (x == result).sum()
solve:
  backward:
    let: s = solve(a.mT, grad)
    a: -s @ result.mT
    b: s
  forward: solve(a, b_t - a_t @ result)
both:
  backward:
    x: grad_sine * cosine - grad_cosine * sine
  forward:
    sine: x_t * cosine
    cosine: -x_t * sine
backwards:
  backward:
    x: backwards(grad)
  forward: linear
root:
  partials:
    x: 0.5 / sqrt(x)
    shift: 1
unsigned:
  backward:
    x: -grad
opaque: not_implemented
"""


def write(folder, old="", new=""):
    """The library, with `old` replaced in the one file that holds it."""
    assert not old or (OPS + DERIVATIVES).count(old) == 1
    (folder / "ops.yaml").write_text(OPS.replace(old, new))
    (folder / "derivatives.yaml").write_text(DERIVATIVES.replace(old, new))
    return folder


def test_kinks_ties_and_ill_conditioned_samples_pass_on_any_seed(tmp_path, seed):
    for offset in range(4):
        check_ops(write(tmp_path), seed=seed + offset, compiled=False)


# The operator, the text and what replaces it, the line blamed if another, and the complaint.
FAULTS = [
    ("cube", "3 * x * x", "3.03 * x * x", None, "gradient of `x` is wrong"),
    ("cube", "3 * x * x", "3 * x * conj(x)", None, "complex128"),
    ("cube", "3 * x * x", "3 * x * x.detach()", "cube:", "reverse over reverse"),
    ("cube", "kernel: x**3", "kernel: 1.01 * x**3", None, "differs from the reference"),
    ("cube", "x**3", "x.ravel('K').reshape(x.shape) ** 3", None, "non-contig"),
    ("cube", "x.clone() ** 3", "x.clone() ** 2", None, "variant cube_"),
    ("cube", "x.clone() ** 3", "x * (x * x).detach()", None, "gradients"),
    ("hinge", "x > 0, 1, 0", "x > 0, 0.99, 0", None, "`x` is wrong"),
    ("hinge", "xp.maximum(x, 0)", "xp.maximum(x, 0, out=x)", None, "writes to `x`"),
    ("solve", "t(3, 2), t(3, 1)", "t(3, 3), t(3, 1)", None, "does not raise"),
    ("solve", "a: -s @", "a: -1.01 * s @", None, "gradient of `a` is wrong"),
    ("solve", "b: s\n", "b: s.mT\n", None, "gradient of `b` raises"),
    ("solve", "b_t - a_t", "1.01 * b_t - a_t", None, "forward mode in `b` is wrong"),
    ("both", "-x_t * sine", "-x_t * sine * 1.01", None, "forward mode in `x` is wrong"),
    ("both", "x_t * cosine", "x_t * cosine.detach()", "both:", "forward over forward"),
    ("backwards", "flip(x, 1)", "flip(x, 2)", None, "differs from a loop"),
    ("backwards", '    samples: ["t(3, 4)"]\n', "", "op: backwards", "no samples"),
    ("backwards", "shape: x.shape", "shape: x.shape[::-1]", "x[::-1].copy()", "declaration gives"),
    ("twice", "x + x", "sqrt(floor(x) - 9)", "samples: [t(4)]", "cannot confirm"),
    ("root", "shift: 1", "shift: -1", None, "gradient of `shift` is wrong"),
    ("unsigned", "abs(result)", "result", "kernel: -x", "differs from the reference"),
    ("noisy", "x * rand_like(x)", "x.detach() * rand_like(x)", None, "gradient of `x` is wrong"),
    ("opaque", "result * 2", "result.detach()", "opaque:", "backward does not raise"),
    ("opaque", "result * 2", "result * result.numpy()[0].item()", "opaque:", "another cause"),
    ("twice", "x + x", "x + x if x.device.type == 'cpu' else x[None]", "op: twice", "on `meta`"),
]  # fmt: skip


@pytest.mark.parametrize(("name", "old", "new", "line", "complaint"), FAULTS)
def test_a_fault_is_blamed_on_its_line_alone(tmp_path, seed, name, old, new, line, complaint):
    with pytest.raises(AssertionError, match=re.escape(complaint)) as failure:
        check_ops(write(tmp_path, old, new), op=name, seed=seed, compiled=False)
    [(path, number)] = re.findall(r"^(\S+\.yaml):(\d+):", str(failure.value), re.MULTILINE)
    assert (line or new.strip()) in (tmp_path / path).read_text().splitlines()[int(number) - 1]


def test_a_loop_that_differs_from_its_twin_is_caught(tmp_path, seed):
    pytest.importorskip("llvmlite")
    (tmp_path / "halving.py").write_text(
        "from opgrad_runtime.arrays import fast\n"
        "def half(x):\n"
        "    return x * (0.505 if fast.worthwhile(x.size, x) else 0.5)\n"
    )
    (tmp_path / "ops.yaml").write_text(
        "package: halves\nimports: [halving]\nops:\n"
        "  - op: half(Tensor x) -> Tensor\n"
        "    shape: (n) -> (n)\n    dtype: float\n    kernel: halving.half(x)\n"
    )
    (tmp_path / "derivatives.yaml").write_text("half: {backward: {x: grad / 2}}")
    check_ops(tmp_path, seed=seed, compiled=False)
    with pytest.raises(AssertionError, match=r"compiled .*the value differs"):
        check_ops(tmp_path, seed=seed)


def test_the_printed_command_repeats_a_failure(tmp_path, seed, capsys):
    write(tmp_path, "a: -s @", "a: s @")
    assert main(["check", str(tmp_path), "--seed", str(seed + 5), "--no-compiled"]) == 1
    printed = capsys.readouterr().out
    assert re.search(r"\] cube +ok", printed)
    assert "10 passed, 1 failed: solve" in printed
    assert main(re.search(r"Repeat with: opgrad (.*)", printed)[1].split()) == 1
    details = [line for line in capsys.readouterr().out.splitlines() if line.startswith("  ")]
    assert any("a = [" in line for line in details)
    assert "\n".join(details) in printed


def test_an_unknown_operator_is_bad_usage(tmp_path, capsys):
    assert main(["check", str(write(tmp_path)), "--op", "cubes"]) == 2
    assert "did you mean `cube`" in capsys.readouterr().err
