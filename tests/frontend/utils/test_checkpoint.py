"""`utils.checkpoint`."""

import tracemalloc

import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad import nn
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


def test_a_changed_closure_is_refused_even_where_the_outputs_agree():
    y = opgrad.zeros(1, requires_grad=True)
    for k in (2.0, 3.0):
        y = checkpoint(lambda y: y * opgrad.tensor(k), y)  # noqa: B023
    mask = opgrad.ones(100_000)
    z = checkpoint(lambda x: x * mask, opgrad.zeros(100_000, requires_grad=True))
    mask[12_345] = 0
    for out in (y, z):
        with pytest.raises(CheckpointError, match="something else"):
            out.sum().backward()


class Averaged(nn.Module):
    """Scales by a running mean, which `update` changes."""

    def __init__(self, update):
        super().__init__()
        self.update, self.is_ready = update, False
        self.register_buffer("mean", opgrad.ones(3))

    def forward(self, x):
        self.update(self, x.detach().mean(0))
        return (x * self.mean.clone()).sin()


def initialise_once(module, value):
    if not module.is_ready:
        module.mean.copy_(value)
        module.is_ready = True


STATEFUL = {
    "batch norm": lambda: nn.BatchNorm1d(3),
    "cumulative": lambda: nn.BatchNorm1d(3, momentum=None),
    "lazy": nn.LazyBatchNorm1d,
    "spectral norm": lambda: nn.utils.parametrizations.spectral_norm(nn.Linear(3, 3)),
    "in place": lambda: Averaged(lambda m, value: m.mean[1:].lerp_(value[1:], 0.5)),
    "rebound": lambda: Averaged(lambda m, value: setattr(m, "mean", m.mean + value)),
    "data": lambda: Averaged(lambda m, value: setattr(m.mean, "data", m.mean + value)),
    "once": lambda: Averaged(initialise_once),
}


@pytest.mark.parametrize("build", STATEFUL.values(), ids=STATEFUL)
def test_buffers_and_gradients_are_those_of_a_plain_run(build, seed):
    def nested(f, x):
        return checkpoint(lambda x: checkpoint(f, x).sin(), x)

    found = []
    for call in (lambda f, x: f(x).sin(), lambda f, x: checkpoint(f, x).sin(), nested):
        opgrad.manual_seed(seed)
        module, x = build(), opgrad.rand(4, 3, requires_grad=True)
        out = call(module, call(module, x))
        (out * opgrad.rand(4, 3)).sum().backward()
        found.append((x.grad, dict(module.state_dict())))
    for each in found[1:]:
        opgrad.testing.assert_close(each, found[0])


def test_the_second_run_is_no_write_to_a_buffer_that_is_saved_elsewhere():
    norm, x = nn.BatchNorm1d(1), opgrad.tensor([[1.0], [3.0]], requires_grad=True)
    out, weight = checkpoint(norm, x), opgrad.ones(1, requires_grad=True)
    later = weight * norm.running_mean
    out.sum().backward()
    later.backward()
    assert weight.grad.item() == pytest.approx(0.2)


def test_layers_with_workspaces_repeat_what_they_save():
    layers = nn.LSTM(8, 8), nn.TransformerEncoderLayer(8, 2, 8), nn.Conv1d(40, 40, 3)
    x = opgrad.rand(6, 40, 8, requires_grad=True)

    def block(x):
        return nn.functional.max_pool1d(layers[2](layers[1](layers[0](x)[0])), 2).square().sum()

    found = []
    for call in (checkpoint, lambda f, x: f(x)):
        opgrad.manual_seed(0)
        found.append(opgrad.autograd.grad(call(block, x), x))
    opgrad.testing.assert_close(*found)
