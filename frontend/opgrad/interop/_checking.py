"""`opgrad check --torch --jax`: an exported operator under its framework's own gradient checks."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

import opgrad
from opgrad.autograd import gradcheck, gradgradcheck
from opgrad.interop._framework import Framework
from opgrad.testing._arrays import arrays, difference
from opgrad.testing._calls import Call, described
from opgrad.testing._checking import Outcome, isolated
from opgrad.testing._records import Catalogue, Record
from opgrad_runtime.tensor.tensor import Tensor

_MODES = ("reverse", "forward")
_LARGEST = 200  # elements in a sample, as PyTorch's checks make whole Jacobians


def check_export(catalogue: Catalogue, name: str, seed: int, target: str, outcome: Outcome) -> None:
    """Add to the outcome of opgrad's own checks, which says what modes the operator has."""
    framework: Framework = importlib.import_module(f"opgrad.interop._{target}").FRAMEWORK
    modes = [each for each in _MODES if each in outcome.features]
    with isolated(), framework.in_double_precision():
        for record in catalogue.records[name]:
            confirmed = set[Any]()
            for call in _calls(record, seed):
                if call.dtype in confirmed:
                    continue
                try:
                    if _check(call, framework, modes, "second" in outcome.features):
                        confirmed.add(call.dtype)
                except Exception as error:
                    place = record.declaration.origin
                    outcome.failures.append(f"{place}: in {target}, {described(error)}\n{call}")
                    return
            if confirmed:
                outcome.features.add(target)


def _calls(record: Record, seed: int) -> Iterator[Call]:
    """The samples that can be exported, in each dtype that the operator takes them in."""
    for sample in record.samples:
        for dtype in (opgrad.float64, opgrad.complex128, opgrad.int64):
            try:
                call = Call(record, sample, dtype, seed, "cpu")
                is_usable = not (call.is_random or call.has_sparse)
            except Exception:  # opgrad's own checks have judged this refusal
                continue
            size = sum(each.array.size for each in call.inputs)
            if is_usable and 0 < size <= _LARGEST and all(map(opgrad.is_tensor, call.outputs)):
                yield call


def _check(call: Call, framework: Framework, modes: Collection[str], has_second: bool) -> bool:
    """Compare the values. Whether the derivatives, if there are any, could be checked too."""
    given = [each.array for each in call.inputs]
    exported = framework.export(lambda *tensors: call.run(dict(enumerate(tensors))))
    found = [np.asarray(each) for each in exported(*map(framework.from_numpy, given))]
    if problem := difference(found, arrays(call.outputs)):
        raise AssertionError(f"the values differ from opgrad's: {problem}")
    varied = [n for n, x in enumerate(call.inputs) if x.array.dtype.kind in "fc" and not x.constant]
    if not (modes and varied):
        return not modes or call.dtype is opgrad.int64

    def function(*tensors: Tensor) -> tuple[Tensor, ...]:
        outputs = call.run(dict(zip(varied, tensors, strict=True)))
        return tuple([each for each in outputs if each.dtype.dtype.kind in "fc"])

    points = [given[n] for n in varied]
    order = _confirmable_order(function, points, modes, has_second)
    if order:
        inputs = list(map(framework.from_numpy, points))
        framework.check_gradients(framework.export(function), inputs, modes, order)
    return order > 0


def _confirmable_order(
    function: Any, points: Sequence[Any], modes: Collection[str], has_second: bool
) -> int:
    """Finite differences fail at a kink or a pole, whoever takes them."""
    leaves = [opgrad.tensor(each, requires_grad=True) for each in points]
    order, forward = 0, "forward" in modes
    with contextlib.suppress(RuntimeError, ValueError):
        gradcheck(function, leaves, check_forward_ad=forward, check_backward_ad="reverse" in modes)
        order = 1
        if has_second and len(modes) == len(_MODES):
            gradgradcheck(function, leaves, check_fwd_over_rev=True)
            order = 2
    return order
