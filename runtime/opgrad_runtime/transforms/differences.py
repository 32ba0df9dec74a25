"""The entry `finite_differences`: first derivatives of a black box, by central differences."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from opgrad_runtime.autograd.derivative import ForwardMode
from opgrad_runtime.autograd.prepared import Scope, running_prepared
from opgrad_runtime.base.dtypes import COMPLEX128, DTYPES, FLOAT64
from opgrad_runtime.base.roles import roles
from opgrad_runtime.base.state import GradMode
from opgrad_runtime.tensor.tensor import Tensor, tensors_in, wrap
from opgrad_runtime.transforms.transposed import Transposed

Array: TypeAlias = np.ndarray[Any, Any]
_MOST_STEPS = 12
_TENSOR = object()  # marks a tensor's place among the arguments


class FiniteDifferences(Transposed):
    """Its tangent is an operator without a derivative, so higher orders raise."""

    def __init__(
        self,
        origin: str,
        inputs: Sequence[str],
        results: tuple[int, ...],
        values: Sequence[str],
        unread: Sequence[str],
        tolerance: float | None,
    ) -> None:
        super().__init__(origin, inputs, results, values, unread, ForwardMode(self._tangent))
        self.tolerance = tolerance or 0.0

    def _tangent(self, *values: Any) -> Any:
        schema = self.op.schema
        args, given = values[: len(schema.arguments)], values[-len(self.inputs) :]
        live = [values[len(args) + position] for position in self.results]
        tangents: list[Any] = [None] * len(args)
        for position, tangent in zip(self.positions, given, strict=True):
            tangents[position] = tangent
        pairs = [pair for each in zip(args, tangents, strict=True) for pair in _paired(*each)]
        moved = {place: tangent for place, (_, tangent) in enumerate(pairs) if tangent is not None}
        sizes = [each.numel() for each in live]
        joined = roles.differences(
            [*tensors_in(args), *moved.values()],
            _Differences(self, [_hollow(arg) for arg in args], tuple(moved)),
            sum(sizes),
            DTYPES[COMPLEX128 if any(each.is_complex() for each in live) else FLOAT64],
        )
        pushed, start = [], 0
        for result, size in zip(live, sizes, strict=True):
            part = roles.slice(joined, (slice(start, start := start + size),))
            pushed.append(roles.reshape(part, result._data.shape))
        return pushed if len(live) > 1 else pushed[0]


def _paired(arg: Any, tangent: Any) -> list[tuple[Tensor, Tensor | None]]:
    """The tensors of an argument, with their tangents."""
    pairs = zip(arg, tangent or [None] * len(arg), strict=True) if type(arg) is list else None
    return [pair for pair in pairs or [(arg, tangent)] if isinstance(pair[0], Tensor)]


def _hollow(arg: Any) -> Any:
    if type(arg) is list:
        return [_hollow(item) for item in arg]
    return _TENSOR if isinstance(arg, Tensor) else arg


@dataclass(frozen=True, eq=False)
class _Differences:
    """From the arrays of a call and the tangents of the `moved` ones to the results', joined."""

    rule: FiniteDifferences
    args: Sequence[Any]
    moved: tuple[int, ...]

    def __call__(self, arrays: Sequence[Array], size: int, dtype: Any) -> Array:
        point, tangents = arrays[: -len(self.moved)], arrays[-len(self.moved) :]
        total = np.zeros(size, dtype)
        scope = Scope(running_prepared(), keeps=False, sees_writes=False)
        with GradMode(False), scope.running():
            for place, tangent in zip(self.moved, tangents, strict=True):

                def evaluate(x: Array, place: int = place) -> list[Array]:
                    return self._results([*point[:place], x, *point[place + 1 :]])

                total += _derivative(evaluate, point[place], tangent, self.rule.tolerance)
        return total

    def _results(self, arrays: Sequence[Array]) -> list[Array]:
        remaining = iter(arrays)

        def filled(arg: Any) -> Any:
            if type(arg) is list:
                return [filled(item) for item in arg]
            return wrap(next(remaining)) if arg is _TENSOR else arg

        found = self.rule.op.call(*map(filled, self.args))
        results = (found,) if isinstance(found, Tensor) else found
        return [results[position]._data for position in self.rule.results]


def _derivative(
    evaluate: Callable[[Array], list[Array]], x: Array, tangent: Array, tolerance: float
) -> Any:
    """The derivative along `tangent`. No one step suits elements of very different magnitudes,
    so those within a factor of 1,000 move together, and the others apart.
    """
    magnitudes = np.where(np.isfinite(x), abs(x), 1).astype(FLOAT64)
    magnitudes = np.where(magnitudes > 0, magnitudes, min(magnitudes.max(initial=0), 1) or 1)
    bands = np.round(np.log10(magnitudes) / 3)
    total: Any = 0
    for band in np.unique(bands[tangent != 0]):
        chosen = (bands == band) & (tangent != 0)
        length = float(abs(tangent[chosen]).max())
        direction = np.where(chosen, tangent, 0) / length
        total += length * _along(evaluate, x, direction, magnitudes[chosen], tolerance)
    return total


def _along(
    evaluate: Callable[[Array], list[Array]],
    x: Array,
    direction: Array,
    magnitudes: Array,
    tolerance: float,
) -> Array:
    """A function may vary on the scale of its argument, on that of 1, or in between.

    Where those differ, this tries steps from small to large, and each result takes the slope that
    agrees best with the one after it.
    """
    accuracy, real = max(tolerance, float(np.finfo(x.dtype).eps)), x.real.dtype.type
    largest = real(magnitudes.max())

    def at(step: float) -> Array:
        results = np.concatenate([y.ravel() for y in evaluate(np.asarray(x + step * direction))])
        return results.astype(np.promote_types(results.dtype, FLOAT64))

    def slope(scale: float) -> tuple[Array, Array]:
        """The difference quotient, and the most that the kernel's error adds to it."""
        wanted = max(real(scale * math.cbrt(accuracy)), np.spacing(largest))
        step = float((largest + wanted) - largest)  # so that adding it does not round
        found, size = _quotient(at, step)
        return found, accuracy * size / step

    low, high = min(magnitudes.min(), 1), max(magnitudes.max(), 1)
    if high <= 10 * low:
        return slope(math.sqrt(low) * math.sqrt(high))[0]
    count = min(math.ceil(math.log10(high) - math.log10(low)) + 1, _MOST_STEPS)
    first, *others = np.geomspace(low, high, count)
    previous, noise = slope(first)
    best, least, good = previous, np.full(previous.shape, np.inf), 100 * accuracy ** (2 / 3)
    for scale in others:
        current, next_noise = slope(scale)
        # A slope of 0 may be a change that was lost to rounding. Its error is NaN or infinite.
        error = (abs(current - previous) + noise) / abs(previous)
        is_better = (error < least) & ~(least < min(good, 1e-3))
        best, least = np.where(is_better, previous, best), np.where(is_better, error, least)
        previous, noise = current, next_noise
        if (least < min(good, 1e-3)).all():
            break
    return np.where(np.isinf(least) & (best == 0) & np.isfinite(previous), previous, best)


def _quotient(at: Callable[[float], Array], step: float) -> tuple[Array, Array]:
    """The central difference, or a one-sided one at the domain's edge, and the results' size."""

    def inside(step: float) -> Array:
        try:
            return at(step)
        except Exception:  # the kernel refuses the point
            return np.full(1, np.nan)

    ahead, behind = inside(step), inside(-step)
    found, size = (ahead - behind) / (2 * step), np.fmax(abs(ahead), abs(behind))
    if np.isfinite(found).all():
        return found, size
    here = at(0.0)
    for near, h in ((ahead, step), (behind, -step)):
        if (is_edge := ~np.isfinite(found) & np.isfinite(near) & np.isfinite(here)).any():
            found = np.where(is_edge, (4 * near - 3 * here - inside(2 * h)) / (2 * h), found)
    return np.broadcast_to(found, here.shape), size
