"""Kernels in many styles give what Python gives, and have the right derivatives."""

import inspect
from pathlib import Path

import numpy as np
import pytest
from derived_harness import load, use_plain_python
from numpy.testing import assert_allclose

import opgrad
from opgrad_loops.parse.sources import Sources

FOLDER = Path(__file__).with_name("styles")
RNG = np.random.default_rng(0)


def f(*shape):
    return np.array(RNG.uniform(0.5, 1.5, shape))


CALLS = {
    "periodic_pairs": (f(4, 3), f(3)),
    "horner": (f(4), 3),
    "kalman": (f(3, 3) / 3, f(2, 3), f(3, 2)),
    "hmm_forward": (f(3, 3), f(3, 2), np.array([0, 1, 1, 0])),
    "viterbi": (f(4, 3),),
    "spline": (f(5), np.array([-0.1, 0.3, 0.9, 1.7])),
    "quadrature": (f(), f()),
    "gauss_seidel": (f(4, 5), f()),
    "lattice": (f(5, 2, 3),),
    "masked": (np.array([0.6, 1.2, 0.9, 1.4]),),
    "verlet": (f(2), f(2)),
    "bonds": (f(4, 3), np.array([[0, 1], [1, 3]], np.int32)),
    "advect": (f(5), 0),
    "work_lists": (f(5),),
    "flat_view": (f(2, 3),),
    "poisson": (f(3), f(3)),
    "trimmed_mean": (f(37),),
    "limited": (np.array([0.1, 0.3, 0.9, 0.7, 0.2]),),
    "noisy": (f(4),),
    "grid_sum": (f(),),
    "rotated": (f(), f(3, 2)),
    "scatter": (f(4), np.array([0, 2, 2, 1])),
    "pooled": (f(3, 3),),
}
# Machine code costs a second or more for each. These have loops of kinds that few other tests do.
NATIVE = ("periodic_pairs", "viterbi", "gauss_seidel", "masked", "trimmed_mean", "limited")


@pytest.fixture(scope="module")
def models():
    """The module as plain Python, whether or not Numba is installed."""
    return Sources(FOLDER).module(FOLDER / "models")


@pytest.mark.parametrize("name", CALLS)
def test_style(name, models, tmp_path, monkeypatch):
    if name not in NATIVE:
        use_plain_python(monkeypatch)
    plain, args = getattr(models, name), CALLS[name]
    names, expected = list(inspect.signature(plain).parameters), plain(*args)
    params = [f"{'int' if type(x) is int else 'Tensor'} {n}" for n, x in zip(names, args)]  # noqa: B905
    several = isinstance(expected, tuple)
    declaration = f"""
    - op: run({", ".join(params)}) -> {"(Tensor best, Tensor path)" if several else "Tensor"}
      dtype: {"{inputs: keep, path: int64}" if several else "keep"}
      kernel: models.{name}({", ".join(names)})
    """
    op = load(tmp_path, declaration, {"models.py": (FOLDER / "models.py").read_bytes()}).run
    inputs = [
        x if type(x) is int else opgrad.tensor(x, requires_grad=x.dtype.kind == "f") for x in args
    ]
    found = op(*inputs)
    for own, theirs in zip(found, expected, strict=True) if several else [(found, expected)]:
        assert_allclose(own.detach().numpy(), theirs, rtol=1e-12, strict=True)
    assert opgrad.autograd.gradcheck(op, inputs, check_forward_ad=True, fast_mode=True)
