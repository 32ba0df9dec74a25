"""Operators as machine code against their kernels, at sizes that are unrolled and that are not."""

import pytest

import opgrad
from opgrad._compile.lower import planning
from opgrad.nn import functional as F
from opgrad.testing import assert_close
from opgrad_runtime.arrays import fast

pytest.importorskip("llvmlite")


def definite(x):
    return x.T @ x / len(x) + opgrad.eye(x.shape[1], dtype=x.dtype)


def stencil(x):
    p = F.pad(x, (1, 1, 1, 1))
    return p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] * p[1:-1, 2:]


def written(x):
    y = x.clone()
    y[1:, ::2] = x[:-1, ::2].sin()
    y[0] += x[-1]
    return y


PROGRAMS = {
    "stencil": stencil,
    "written": written,
    "cropped": lambda x: F.pad(x, (-1, 2, 3, -1), value=0.5),
    "padded before a mask": lambda x: (p := F.pad(x, (1, 0))) * ~(p > 0).any(0),
    "gradient before a mask": lambda x: opgrad.linalg.cond(opgrad.stack([x[:, :2]] * 9)),
    "joined": lambda x: opgrad.cat([x.flip(0), x.roll(1, 1).tril()], 1).T,
    "reduced": lambda x: x.logsumexp(0) + x.amax(1).sum() + x.var(0) + x.tanh().prod(0),
    "scanned": lambda x: x.cumsum(0).softmax(1) + x.log_softmax(0),
    "indexed": lambda x: x[x.argmax(0)].gather(1, x.argmin(1)[:1, None]) * x[[0, 0, 2]].sum(),
    "factored": lambda x: opgrad.linalg.cholesky(definite(x)) @ x.T,
    "solved": lambda x: opgrad.linalg.solve(definite(x), x.T) + definite(x).logdet(),
}


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((3, 2), opgrad.float64), ((5, 8), opgrad.float32), ((37, 11), opgrad.float64)],
)
@pytest.mark.parametrize("name", PROGRAMS)
def test_values_and_gradients_are_the_kernels(name, shape, dtype, monkeypatch):
    monkeypatch.setattr(planning, "is_forced", lambda: True)
    function = PROGRAMS[name]
    compiled = opgrad.compile(function, fullgraph=True)

    def results(run, x):
        y = run(x)
        weights = opgrad.linspace(1, 2, y.numel(), dtype=dtype).reshape(y.shape)
        return y, *opgrad.autograd.grad(y, x, weights)

    first, x = (opgrad.randn(shape, dtype=dtype, requires_grad=True) for _ in range(2))
    results(compiled, first)
    before = fast.runs["compiled graph"]
    found = results(compiled, x)
    assert fast.runs["compiled graph"] > before
    with fast.disabled():
        expected = results(function, x)
    tolerance = 1e-4 if dtype is opgrad.float32 else 1e-10
    for ours, theirs in zip(found, expected, strict=True):
        assert_close(ours, theirs, rtol=0, atol=tolerance * theirs.abs().max().item())
