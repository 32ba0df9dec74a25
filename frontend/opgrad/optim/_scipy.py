"""A function of tensors, as the functions of arrays that `scipy.optimize` takes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import opgrad
from opgrad_runtime.base.dtypes import NAMED, DType
from opgrad_runtime.base.state import GradMode
from opgrad_runtime.tensor.escapes import as_transform
from opgrad_runtime.tensor.tensor import Tensor


class Objective(NamedTuple):
    """`fun(x, *args)`, `jac(x, *args)` and `hessp(x, p, *args)`."""

    fun: Callable[..., Any]
    jac: Callable[..., Any]
    hessp: Callable[..., Any]

    def fun_and_jac(self, x: Any, *args: Any) -> tuple[float, Any]:
        """Both from one call of the function, for `minimize(..., jac=True)`."""
        return self.fun.__self__.fun_and_jac(x, *args)  # type: ignore[attr-defined, no-any-return]


def for_scipy(function: Callable[..., Tensor], *, dtype: DType = NAMED["float64"]) -> Objective:
    """The `fun`, `jac` and `hessp` of `function(x, *args)`, where `x` is a tensor of `dtype`.

    Each calls `function` afresh, so it may read data that changes between calls.
    If `function` returns a vector, as for `least_squares`, `jac` gives its Jacobian.
    """
    evaluator = _Evaluator(function, dtype)
    return Objective(evaluator.fun, evaluator.jac, evaluator.hessp)


class _Evaluator:
    def __init__(self, function: Callable[..., Tensor], dtype: DType) -> None:
        self._function, self._dtype = function, dtype

    def _evaluate(self, point: Any, args: tuple[Any, ...]) -> tuple[Tensor, Tensor]:
        x = opgrad.tensor(point, dtype=self._dtype, requires_grad=True)
        with GradMode(True), as_transform("for_scipy"):
            value = self._function(x, *args)
        if not isinstance(value, Tensor) or not value.is_floating_point():
            raise TypeError(f"for_scipy: the function must return a real tensor, got {value!r}")
        if not value.requires_grad:
            raise RuntimeError("for_scipy: the result has no gradient; was the argument detached?")
        return x, value

    def fun(self, x: Any, *args: Any) -> Any:
        value = self._evaluate(x, args)[1]
        return _array(value) if value.ndim else value.item()

    def jac(self, x: Any, *args: Any) -> Any:
        point, value = self._evaluate(x, args)
        if not value.ndim:
            return _array(opgrad.autograd.grad(value, point, retain_graph=True)[0])

        def jacobian(mode: Callable[..., Any]) -> Any:
            return _array(mode(lambda x: self._function(x, *args))(point.detach()))

        modes = opgrad.func.jacfwd, opgrad.func.jacrev
        cheaper, other = modes if point.numel() < value.numel() else modes[::-1]
        try:
            return jacobian(cheaper)
        except NotImplementedError:  # an operator may have only one mode
            return jacobian(other)

    def fun_and_jac(self, x: Any, *args: Any) -> tuple[float, Any]:
        point, value = self._evaluate(x, args)
        if value.numel() != 1:
            raise ValueError("for_scipy: fun_and_jac needs a function that returns one number")
        return value.item(), _array(opgrad.autograd.grad(value, point, retain_graph=True)[0])

    def hessp(self, x: Any, p: Any, *args: Any) -> Any:
        point, value = self._evaluate(x, args)
        if value.numel() != 1:
            raise ValueError("for_scipy: hessp needs a function that returns one number")
        (gradient,) = opgrad.autograd.grad(value, point, create_graph=True)
        if not gradient.requires_grad:  # the function is linear
            return np.zeros(point.shape)
        direction = opgrad.tensor(p, dtype=self._dtype)
        products = opgrad.autograd.grad(
            gradient, point, direction, retain_graph=True, materialize_grads=True
        )
        return _array(products[0])


def _array(tensor: Tensor) -> np.ndarray[Any, Any]:
    return np.array(tensor.numpy(force=True), np.float64)
