"""Adafactor, whose state is smaller than its parameters."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import opgrad
from opgrad.optim.optimizer import Optimizer, _Params
from opgrad_runtime.base.state import GradMode
from opgrad_runtime.tensor.tensor import Tensor


class Adafactor(Optimizer):
    """Steps relative to a parameter's size. A matrix's mean square is kept by rows and columns."""

    def __init__(
        self,
        params: _Params,
        lr: float = 1e-2,
        beta2_decay: float = -0.8,
        eps: tuple[float | None, float] = (None, 1e-3),
        d: float = 1.0,
        weight_decay: float = 0.0,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
    ) -> None:
        if not all(each >= 0 for each in (lr, eps[0] or 0, eps[1], weight_decay)):
            raise ValueError("lr, eps and weight_decay must not be negative")
        if not (beta2_decay <= 0 and d >= 1):
            raise ValueError(f"expected beta2_decay <= 0 and d >= 1, got {beta2_decay} and {d}")
        defaults: dict[str, Any] = {"lr": lr, "beta2_decay": beta2_decay, "eps": eps, "d": d}
        super().__init__(params, defaults | {"weight_decay": weight_decay, "maximize": maximize})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters that have a gradient, after calling `closure` for the loss."""
        with GradMode(True):
            loss = None if closure is None else closure()
        work = [
            (g, p, p.grad) for g in self.param_groups for p in g["params"] if p.grad is not None
        ]
        if any(grad.is_sparse or grad.is_complex() for _, _, grad in work):
            raise RuntimeError("Adafactor cannot step with a sparse or complex gradient")
        with GradMode(False):
            for group, param, grad in work:
                _update(group, self.state[param], param, -grad if group["maximize"] else grad)
        return loss


def _update(group: dict[str, Any], state: dict[str, Any], param: Tensor, grad: Tensor) -> None:
    step = float(state.get("step", 0)) + 1
    state["step"] = opgrad.tensor(step, opgrad.float64, "cpu")
    floor, least_scale = group["eps"]
    floor = opgrad.finfo(param.dtype).eps if floor is None else floor

    def averaged(name: str, square: Tensor) -> Tensor:
        if name not in state:
            state[name] = opgrad.zeros_like(square)
        held: Tensor = state[name]
        return held.lerp_(square, step ** group["beta2_decay"])

    square = grad * grad
    if grad.ndim > 1:
        rows = averaged("row_var", square.mean(-1, True))
        columns = averaged("col_var", square.mean(-2, True))
        variance = rows * columns / rows.mean(-2, True).clamp(min=floor)
    else:
        variance = averaged("variance", square)
    move = grad * variance.clamp(min=floor * floor).rsqrt()
    size = max(least_scale, _root_mean_square(param)) * min(float(group["lr"]), step**-0.5)
    param.mul_(1 - group["lr"] * group["weight_decay"])
    param.sub_(move, alpha=size / max(1, _root_mean_square(move) / group["d"]))


def _root_mean_square(values: Tensor) -> float:
    return float(values.norm().item()) / math.sqrt(max(values.numel(), 1))
