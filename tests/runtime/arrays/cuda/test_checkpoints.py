"""`checkpoint` on the strict stand-in."""

import pytest

import opgrad
from opgrad import nn
from opgrad.utils.checkpoint import CheckpointError, checkpoint


def test_the_second_run_is_checked_and_leaves_the_buffers_alone(gpu):
    x, found = opgrad.rand(100, 3).cuda().requires_grad_(), []
    for call in (checkpoint, lambda f, x: f(x)):
        norm = nn.BatchNorm1d(3).cuda()
        (slope,) = opgrad.autograd.grad(call(norm, x).sin().sum(), x)
        found.append((slope.cpu(), norm.running_mean.cpu()))
    opgrad.testing.assert_close(*found)
    scale = opgrad.ones(100, 3).cuda()
    out = checkpoint(lambda x: x * scale, x)
    scale += 1
    with pytest.raises(CheckpointError):
        out.sum().backward()
