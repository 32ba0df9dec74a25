"""Roots of functions, differentiated by the implicit function theorem."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import opgrad
from opgrad import func
from opgrad._trees import flatten_plain, unflatten
from opgrad.autograd.function import Function
from opgrad.optimize._closure import Converted, convert
from opgrad.optimize._convergence import find_root
from opgrad_runtime.base.backends import Spec
from opgrad_runtime.base.state import GradMode
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.tensor.unwrapping import layers


def root(
    f: Callable[[Tensor], Tensor],
    x0: Tensor,
    *,
    method: str = "hybr",
    tol: float | None = None,
    options: dict[str, Any] | None = None,
) -> Tensor:
    """The `x` with `f(x) == 0`, found from `x0`. It raises RuntimeError if there is none in reach.

    `f` gives a real tensor with as many elements as `x0`. The result has derivatives with respect
    to the tensors that `f` captures. `tol` is the relative error allowed in `x`, by default the
    square root of the dtype's precision. It goes to `scipy.optimize.root`, with the other options.
    """
    leaves, structure = flatten_plain(x0)
    if isinstance(x0, Tensor) and structure is not None:  # an array of opgrad.numpy, as `f` expects
        found = root(
            lambda x: f(unflatten(structure, [x])),
            leaves[0],
            method=method,
            tol=tol,
            options=options,
        )
        return unflatten(structure, [found])  # type: ignore[no-any-return]
    start = opgrad.as_tensor(x0).detach()
    if not (start.is_floating_point() or start.is_complex()):
        start = start.to(opgrad.get_default_dtype())
    with GradMode(False):
        residual = f(start.clone())
    if not isinstance(residual, Tensor):
        raise TypeError(f"root: the function must return a tensor, not {type(residual).__name__}")
    if start.is_complex() or not residual.is_floating_point():
        raise TypeError(f"root: x0 and f(x0) must be real, got {start.dtype} and {residual.dtype}")
    if residual.numel() != start.numel():
        raise ValueError(
            f"root: there are {residual.numel()} equations in {start.numel()} unknowns"
        )
    start = start.to(opgrad.promote_types(start.dtype, residual.dtype))
    if not start.numel():
        return start.clone()
    solve = functools.partial(_solve, method=method, tol=tol, options=options)
    if any(type(layer._data) is Spec for each in (start, residual) for layer in layers(each)):
        # Under vmap or on meta there are no values yet, so the solver runs on the steps.
        converted, captured = convert(f, start, may_read=False)
        return _Root.apply(converted, solve, start, *captured)  # type: ignore[no-any-return]
    solution = solve(f, start)
    converted, captured = convert(f, solution, may_read=True)
    return _Root.apply(converted, None, solution, *captured)  # type: ignore[no-any-return]


def _solve(f: Callable[[Tensor], Tensor], start: Tensor, **options: Any) -> Tensor:
    def as_tensor(x: Any) -> Tensor:
        return opgrad.tensor(x.reshape(start.shape), dtype=start.dtype, device=start.device)

    def as_array(tensor: Tensor) -> Any:
        return np.array(tensor.detach().numpy(force=True), np.float64)

    def fun(x: Any) -> Any:
        return as_array(f(as_tensor(x))).ravel()

    def jac(x: Any) -> Any:
        return as_array(_jacobian(lambda x: f(x.clone()), as_tensor(x)))

    with GradMode(False):
        eps = float(opgrad.finfo(start.dtype).eps)
        return as_tensor(find_root(fun, jac, as_array(start).ravel(), eps, **options))


def _jacobian(f: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    jacobian: Tensor = func.jacrev(f)(x)
    return jacobian.reshape(x.numel(), x.numel())


def _varying(
    f: Converted, x: Tensor, captured: Sequence[Tensor], chosen: Sequence[int]
) -> Callable[..., Tensor]:
    """`f` at `x`, as a function of the captured tensors that are `chosen`."""

    def residual(*values: Tensor) -> Tensor:
        replaced = dict(zip(chosen, values, strict=True))
        return f(x, *(replaced.get(i, each) for i, each in enumerate(captured))).reshape(-1)

    return residual


class _Root(Function):
    """Its derivatives are operators on its own result, so they have derivatives in turn."""

    @staticmethod
    def forward(f: Converted, solve: Any, x: Tensor, *captured: Tensor) -> Tensor:
        """Without `solve`, `x` is the root already."""
        if solve is None or x.is_meta:
            return x.clone()
        return solve(lambda x: f(x, *captured), x)  # type: ignore[no-any-return]

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.f = inputs[0]
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(output, *inputs[3:])

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
        x, *captured = ctx.saved_tensors
        chosen = [i for i, needed in enumerate(ctx.needs_input_grad[3:]) if needed]
        found = {}
        if grad is not None and chosen:
            jacobian = _jacobian(lambda x: ctx.f(x, *captured), x).to(x.dtype)
            adjoint = opgrad.linalg.solve(jacobian.mT, -grad.reshape(-1))
            primals = [captured[i] for i in chosen]
            residual, pull = func.vjp(_varying(ctx.f, x, captured, chosen), *primals)
            found = dict(zip(chosen, pull(adjoint.to(residual.dtype)), strict=True))
        return None, None, None, *map(found.get, range(len(captured)))

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor | None) -> Tensor:
        x, *captured = ctx.saved_tensors
        moved = {i: each for i, each in enumerate(tangents[3:]) if each is not None}
        if not moved:
            return opgrad.zeros_like(x)
        primals = tuple(captured[i] for i in moved)
        _, change = func.jvp(_varying(ctx.f, x, captured, [*moved]), primals, (*moved.values(),))
        jacobian = _jacobian(lambda x: ctx.f(x, *captured), x).to(x.dtype)
        return opgrad.linalg.solve(jacobian, -change.to(x.dtype)).reshape(x.shape)
