"""Whole programs give the CPU's results on the strict stand-in, and copy nothing to the host."""

import importlib
from pathlib import Path

import numpy as np
import pytest

import opgrad
from opgrad import nn
from opgrad.nn import functional as F
from opgrad.testing import assert_close
from opgrad_runtime.arrays import fast

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).parents[4] / "benchmarks")
    workloads = importlib.import_module("workloads")

OPTIMISERS = ["SGD", "Adam", "AdamW", "RMSprop", "Adagrad", "LBFGS"]


def on_both(gpu, program):
    """The tensors that `program(device)` returns, from the device and from the CPU."""
    results = []
    for device in ("cuda", "cpu"):
        opgrad.manual_seed(opgrad.initial_seed())
        with fast.disabled():
            results.append([each.detach() for each in program(device)])
    assert gpu.downloads == 0
    assert all(each.is_cuda for each in results[0])
    return [each.cpu() for each in results[0]], results[1]


@pytest.mark.parametrize("name", workloads.WORKLOADS)
def test_workload_of_the_race(gpu, name):
    def step(device):
        return workloads.WORKLOADS[name](workloads.Bench(opgrad, 0.1, device))()

    for found, due in zip(*on_both(gpu, step), strict=True):
        assert_close(found, due, rtol=1e-3, atol=1e-4 * np.abs(due.numpy()).max())


@pytest.mark.parametrize("name", OPTIMISERS)
def test_training_an_embedding(gpu, name):
    def train(device):
        layers = nn.Linear(6, 8, False), nn.BatchNorm1d(8), nn.ELU(inplace=True), nn.Dropout(0.2)
        model = nn.Sequential(*layers).to(device, opgrad.float64)
        images = opgrad.randn(30, 6, dtype=opgrad.float64, device=device)
        labels = opgrad.randint(3, (30,), device=device)
        centres = opgrad.randn_like(images.new_empty(3, 8)).requires_grad_()
        optimiser = getattr(opgrad.optim, name)([*model.parameters(), centres], lr=0.01)

        def loss():
            optimiser.zero_grad()
            rows = opgrad.randperm(30, device=device)[:20]
            points = model(images.index_select(0, rows))
            value = F.cross_entropy(-opgrad.cdist(points, centres), labels[rows])
            value.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            return value

        for _ in range(1 if name == "LBFGS" else 3):
            optimiser.step(loss)
        return [centres, *model.state_dict().values()]

    assert_close(*on_both(gpu, train))
