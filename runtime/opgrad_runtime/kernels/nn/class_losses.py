"""Losses whose targets are class indices, of which one value may mean "ignore"."""

from __future__ import annotations

from typing import Any

import numpy as np

from opgrad_runtime.arrays import blocks, fast
from opgrad_runtime.arrays.sums import total
from opgrad_runtime.kernels.indexing import bounds
from opgrad_runtime.kernels.nn import softmax_loops
from opgrad_runtime.kernels.nn.softmax import below_peak, softmax

_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def _checked_classes(xp: Any, target: Any, classes: int, ignore_index: int) -> tuple[Any, Any]:
    """The targets with 0 in place of ignored ones, and a mask of those, or None without any."""
    # Negative numbers are huge when read as unsigned, so one comparison checks both ends.
    unsigned = _UNSIGNED[target.itemsize]
    if not 0 <= ignore_index < classes and not xp.count_nonzero(target.view(unsigned) >= classes):
        return target, None
    ignored = target == ignore_index
    if xp.count_nonzero(ignored):
        target = xp.where(ignored, 0, target)
    else:
        ignored = None
    if xp.count_nonzero(target.view(unsigned) >= classes):
        bounds.check(xp, target.astype(xp.int64), classes, "target")
    return target, ignored


def _counted(xp: Any, target: Any, ignored: Any) -> int:
    return int(target.size if ignored is None else target.size - xp.count_nonzero(ignored))


def _places(xp: Any, target: Any) -> tuple[Any, ...]:
    """The index of each target's element in an array that has the classes in dimension 1."""
    if target.ndim == 1:
        return xp.arange(len(target)), target
    first, *others = xp.indices(target.shape, sparse=True)
    return first, target, *others


def _flat_places(xp: Any, matrix: Any, target: Any) -> Any:
    """The flat position of each target's element in a matrix. `take` is faster than indexing."""
    return xp.arange(0, matrix.size, matrix.shape[1] or 1) + target


def _picked(xp: Any, input: Any, target: Any, ignored: Any) -> Any:
    picked = input[_places(xp, target)]
    return picked if ignored is None else xp.where(ignored, 0, picked)


def pick(xp: Any, input: Any, target: Any, ignore_index: int) -> Any:
    return _picked(xp, input, *_checked_classes(xp, target, input.shape[1], ignore_index))


def place(xp: Any, input: Any, target: Any, classes: int, ignore_index: int) -> Any:
    target, ignored = _checked_classes(xp, target, classes, ignore_index)
    result = blocks.zeros(xp, (len(target), classes, *target.shape[1:]), input.dtype)
    result[_places(xp, target)] = input if ignored is None else xp.where(ignored, 0, input)
    return result


def mean_nll(xp: Any, input: Any, target: Any, ignore_index: int) -> Any:
    target, ignored = _checked_classes(xp, target, input.shape[1], ignore_index)
    picked = _picked(xp, input, target, ignored).ravel()
    return (0 - total(xp, picked, (0,))) / _counted(xp, target, ignored)


def cross_entropy(xp: Any, input: Any, target: Any, ignore_index: int, average: bool) -> Any:
    target, ignored = _checked_classes(xp, target, input.shape[1], ignore_index)
    if fast.worthwhile(input.size, input):
        losses = softmax_loops.cross_entropy(input, target)
    else:
        shifted = below_peak(input, 1)
        losses = xp.log(total(xp, xp.exp(shifted), (1,)))
        losses -= shifted.take(_flat_places(xp, input, target))
    if ignored is not None:
        losses[ignored] = 0
    return total(xp, losses, (0,)) / _counted(xp, target, ignored) if average else losses


def cross_entropy_backward(
    xp: Any, grad: Any, input: Any, target: Any, ignore_index: int, average: bool
) -> Any:
    target, ignored = _checked_classes(xp, target, input.shape[1], ignore_index)
    factors = grad / _counted(xp, target, ignored) if average else grad
    if fast.worthwhile(input.size, input):
        result = softmax_loops.cross_entropy_backward(factors, input, target)
    else:
        result = softmax(xp, input, 1)
        places = _flat_places(xp, input, target)
        result.put(places, result.take(places) - 1)
        result *= factors if average else factors[:, None]
    if ignored is not None:
        result[ignored] = 0
    return result
