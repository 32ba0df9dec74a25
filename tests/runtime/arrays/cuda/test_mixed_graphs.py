"""Gradients from the device meet the engine's unchecked steps on the CPU."""

import opgrad


def test_a_graph_that_crosses_to_the_device_and_back(gpu):
    x = opgrad.tensor([1.0, 2.0], requires_grad=True)
    middle, scale = x * 2, x[0] * 1
    there = (middle.cuda() * scale).sum()
    (there.cpu() + (middle * 3).sum() + scale * 5).backward()
    assert x.grad.device == x.device and x.grad.tolist() == [19, 8]
