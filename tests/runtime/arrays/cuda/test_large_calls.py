"""The sweep's large calls, on which kernels take other paths than on the harness's samples."""

import importlib
import operator
from pathlib import Path

import numpy as np
import pytest

import opgrad
from opgrad.testing import assert_close
from opgrad.testing._calls import flatten
from opgrad_runtime.arrays import fast

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).parents[4] / "benchmarks")
    sweep = importlib.import_module("sweep")

# A matrix of n by n is just over the size from which the CPU's kernels count work as large.
SIZES = {"n": 264, "m": 64, "b": 2}


def placed(value, device, leaves, constants):
    if isinstance(value, list | tuple):
        return type(value)([placed(each, device, leaves, constants) for each in value])
    if not isinstance(value, opgrad.Tensor):
        return value
    if not value.is_floating_point() and not value.is_complex():
        return value.to(device)
    moved = value.to(device, opgrad.promote_types(value.dtype, opgrad.float64), copy=True)
    if not any(value is each for each in constants):
        leaves.append(moved.requires_grad_())
    return moved


def results_on(device, call):
    """The outputs, and the gradients of their size, which no arbitrary sign or phase affects."""
    opgrad.manual_seed(opgrad.initial_seed())
    words, leaves = sweep.Words(opgrad), []
    names = {word: getattr(words, word) for word in vars(sweep.Words) if not word.startswith("_")}
    names.update(SIZES, F=opgrad.nn.functional, linalg=opgrad.linalg)
    args, options = eval(f"(lambda *args, **options: (args, options))({call.arguments})", names)
    args = placed(args, device, leaves, words.constants)
    options = {key: placed(each, device, [], []) for key, each in options.items()}
    if not any(isinstance(each, opgrad.Tensor) for each in flatten([args, *options.values()])):
        options["device"] = device
    function = operator.attrgetter(call.name.replace("F.", "nn.functional."))(opgrad)
    found = (function if callable(function) else function.__get__)(*args, **options)
    outputs = [each for each in flatten(found) if isinstance(each, opgrad.Tensor)]
    sizes = [each.abs().square().sum() for each in outputs if each.requires_grad]
    if sizes and leaves:
        outputs += flatten(opgrad.autograd.grad(sizes, leaves, allow_unused=True))
    return outputs


@pytest.mark.parametrize("call", sweep.plan([])[0], ids=lambda call: call.name)
def test_large_call_matches_the_cpu(gpu, call):
    with fast.disabled():
        try:
            found = results_on("cuda", call)
        except NotImplementedError as error:
            pytest.skip(str(error))  # the harness's test says which operators may do so
        assert gpu.downloads == 0
        assert all(each.is_cuda for each in found)
        for there, here in zip(found, results_on("cpu", call), strict=True):
            there, here = there.detach().cpu(), here.detach()
            scale = float(np.abs(np.nan_to_num(here.numpy(), posinf=0, neginf=0)).max(initial=0))
            assert_close(there, here, rtol=1e-6, atol=1e-9 * max(scale, 1), equal_nan=True)
