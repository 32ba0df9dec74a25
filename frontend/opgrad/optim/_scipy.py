"""A function of tensors, as the functions of arrays that `scipy.optimize` takes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import opgrad
from opgrad_runtime.dtypes import NAMED, DType
from opgrad_runtime.escapes import as_transform
from opgrad_runtime.state import Recording
from opgrad_runtime.tensor import Tensor


class Objective(NamedTuple):
    """`fun(x, *args)`, `jac(x, *args)` and `hessp(x, p, *args)`."""

    fun: Callable[..., Any]
    jac: Callable[..., Any]
    hessp: Callable[..., Any]


def for_scipy(function: Callable[..., Tensor], *, dtype: DType = NAMED["float64"]) -> Objective:
    """The `fun`, `jac` and `hessp` of `function(x, *args)`, where `x` is a tensor of `dtype`.

    `fun` always calls `function`. The others reuse its latest graph while the point is the same.
    If `function` returns a vector, as for `least_squares`, `jac` gives its Jacobian.
    """
    evaluator = _Evaluator(function, dtype)
    return Objective(evaluator.fun, evaluator.jac, evaluator.hessp)


class _Evaluation:
    def __init__(self, point: Any, args: tuple[Any, ...], x: Tensor, value: Tensor) -> None:
        self.point, self.args, self.x, self.value = point, args, x, value
        self.gradient: Tensor | None = None  # with its graph, for products with the Hessian

    def is_at(self, point: Any, args: tuple[Any, ...]) -> bool:
        return list(map(id, args)) == list(map(id, self.args)) and np.array_equal(point, self.point)


class _Evaluator:
    def __init__(self, function: Callable[..., Tensor], dtype: DType) -> None:
        self._function, self._dtype = function, dtype
        self._latest: _Evaluation | None = None

    def _evaluate(self, point: Any, args: tuple[Any, ...]) -> _Evaluation:
        x = opgrad.tensor(point, dtype=self._dtype, requires_grad=True)
        with Recording(True), as_transform("for_scipy"):
            value = self._function(x, *args)
        if not isinstance(value, Tensor) or not value.is_floating_point():
            raise TypeError(f"for_scipy: the function must return a real tensor, got {value!r}")
        if not value.requires_grad:
            raise RuntimeError("for_scipy: the result has no gradient; was the argument detached?")
        self._latest = _Evaluation(np.array(point), args, x, value)
        return self._latest

    def _at(self, point: Any, args: tuple[Any, ...]) -> _Evaluation:
        latest = self._latest
        return latest if latest and latest.is_at(point, args) else self._evaluate(point, args)

    def fun(self, x: Any, *args: Any) -> Any:
        value = self._evaluate(x, args).value
        return _array(value) if value.ndim else value.item()

    def jac(self, x: Any, *args: Any) -> Any:
        at = self._at(x, args)
        if not at.value.ndim:
            return _array(opgrad.autograd.grad(at.value, at.x, retain_graph=True)[0])
        jacobian = opgrad.func.jacfwd if at.x.numel() < at.value.numel() else opgrad.func.jacrev
        return _array(jacobian(lambda x: self._function(x, *args))(at.x.detach()))

    def hessp(self, x: Any, p: Any, *args: Any) -> Any:
        at = self._at(x, args)
        if at.value.numel() != 1:
            raise ValueError("for_scipy: hessp needs a function that returns one number")
        if at.gradient is None:
            with Recording(True):
                at.gradient = opgrad.autograd.grad(at.value, at.x, create_graph=True)[0]
        if not at.gradient.requires_grad:  # the function is linear
            return np.zeros(at.x.shape)
        direction = opgrad.tensor(p, dtype=self._dtype)
        products = opgrad.autograd.grad(
            at.gradient, at.x, direction, retain_graph=True, materialize_grads=True
        )
        return _array(products[0])


def _array(tensor: Tensor) -> np.ndarray[Any, Any]:
    return np.array(tensor.numpy(force=True), np.float64)
