"""`utils.checkpoint`."""

import tracemalloc

import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad.autograd import gradcheck, gradgradcheck
from opgrad.utils.checkpoint import CheckpointError, checkpoint, checkpoint_sequential


def leaf(*shape):
    return opgrad.rand(*shape, dtype=opgrad.float64, requires_grad=True)


def test_every_derivative_passes_through_a_checkpoint():
    x, weight = leaf(2, 2), leaf(2, 2)

    def block(tree, *, scale):
        hidden = (tree["x"] @ weight).tanh() * scale
        hidden[0] = checkpoint(opgrad.exp, hidden[1] * 2)
        return {"out": (hidden * hidden)[:, 0], "label": "text"}

    def f(x, *_):
        return checkpoint(block, {"x": x}, scale=2)["out"]

    assert gradcheck(f, (x, weight), check_batched_grad=True)
    assert gradgradcheck(f, (x, weight))
    assert gradcheck(f, x, check_forward_ad=True)
    assert gradcheck(opgrad.func.jacrev(f), x)


def test_random_numbers_repeat_and_the_stream_goes_on(seed):
    x, found = leaf(50), []
    for call in (checkpoint, lambda f, x: f(x)):
        opgrad.manual_seed(seed)
        out = call(lambda x: (x * opgrad.rand(50)).sin(), x)
        between = opgrad.rand(3)
        (gradient,) = opgrad.autograd.grad(out.sum(), x)
        found.append([gradient.tolist(), between.tolist(), opgrad.rand(3).tolist()])
    assert found[0] == found[1]


def test_saved_values_are_dropped_and_each_segment_runs_twice():
    x, calls = leaf(2000), []

    def step(x):
        calls.append(None)
        return x.sin()

    def held(segments):
        calls.clear()
        tracemalloc.start()
        try:
            out = checkpoint_sequential([step] * 64, segments, x)
            size = tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()
        return size, opgrad.autograd.grad(out.sum(), x)[0].numpy()

    (whole, expected), (reduced, found) = held(1), held(8)
    assert reduced < whole / 2
    assert len(calls) == 64 + 56
    assert_allclose(found, expected)


def test_a_second_run_that_would_differ_is_refused():
    x, shift = leaf(3) * 1, opgrad.zeros(3)
    outputs = [checkpoint(lambda x: (x + shift).sin(), x)]
    shift += 1
    outputs += [checkpoint(lambda x: (x * k).sin(), x) for k in (1, 2)][:1]  # noqa: B023
    outputs.append(checkpoint(lambda x: (x + opgrad.rand(3)).sin(), x, preserve_rng_state=False))
    for out in outputs:
        with pytest.raises(CheckpointError, match="something else"):
            out.sum().backward()
    out = checkpoint(lambda x: (x + 1).sin(), x)
    x += 1
    with pytest.raises(CheckpointError, match="modified"):
        out.sum().backward()


def test_a_function_may_overwrite_its_argument():
    assert gradcheck(lambda x: checkpoint(lambda y: y.mul_(2).sin(), x * 1), leaf(3))
