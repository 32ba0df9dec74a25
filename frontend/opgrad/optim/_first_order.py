"""The optimisers that need only the gradient."""

from __future__ import annotations

import math
from typing import Any

from opgrad.optim._elementwise import Elementwise
from opgrad.optim.optimizer import _Params
from opgrad_runtime.kernels.nn import optimisers

_Group = dict[str, Any]


def decays(group: _Group) -> tuple[float, float]:
    """The share of a parameter to add to its gradient, and the share to take off it directly."""
    decay = group["weight_decay"]
    return (0, group["lr"] * decay) if group["decoupled_weight_decay"] else (decay, 0)


class SGD(Elementwise):
    """Gradient descent, with optional momentum in its plain or Nesterov form."""

    _kernel, _loop = staticmethod(optimisers.sgd), optimisers.sgd_loop
    _buffers = ("momentum_buffer",)
    _accepts_sparse = True

    def __init__(
        self,
        params: _Params,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        **hints: Any,
    ) -> None:
        if nesterov and (momentum <= 0 or dampening):
            raise ValueError("nesterov needs a positive momentum and no dampening")
        defaults = {"lr": lr, "momentum": momentum, "dampening": dampening}
        defaults |= {"weight_decay": weight_decay, "nesterov": nesterov, "maximize": maximize}
        super().__init__(params, defaults, hints)

    def _needed(self, group: _Group) -> tuple[str | None, ...]:
        return self._buffers if group["momentum"] else (None,)

    def _count(self, group: _Group, state: dict[str, Any]) -> float:
        return 1 if state.get("momentum_buffer") is None else 2  # only the first step differs

    def _coefficients(self, group: _Group, step: float) -> tuple[float, ...]:
        share = 1 if step == 1 else 1 - group["dampening"]
        return group["weight_decay"], group["lr"], group["momentum"], share, group["nesterov"]


class Adam(Elementwise):
    """Steps of the gradient's running mean, over the root of its running mean square."""

    _kernel, _loop = staticmethod(optimisers.adam), optimisers.adam_loop
    _buffers = ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")

    def __init__(
        self,
        params: _Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        decoupled_weight_decay: bool = False,
        **hints: Any,
    ) -> None:
        defaults = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        defaults |= {"amsgrad": amsgrad, "maximize": maximize}
        defaults["decoupled_weight_decay"] = decoupled_weight_decay
        super().__init__(params, defaults, hints)

    def _needed(self, group: _Group) -> tuple[str | None, ...]:
        return self._buffers if group["amsgrad"] else ("exp_avg", "exp_avg_sq", None)

    def _coefficients(self, group: _Group, step: float) -> tuple[float, ...]:
        beta1, beta2 = group["betas"]
        # Both corrections for bias fold into the step's size and eps.
        root = math.sqrt(1 - beta2**step)
        size = group["lr"] * root / (1 - beta1**step)
        return *decays(group), 1 - beta1, beta2, 1 - beta2, group["eps"] * root, size


class AdamW(Adam):
    """Adam with weight decay that shrinks the parameters directly."""

    def __init__(
        self,
        params: _Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        **hints: Any,
    ) -> None:
        options = lr, betas, eps, weight_decay, amsgrad
        super().__init__(params, *options, maximize=maximize, decoupled_weight_decay=True, **hints)


class RMSprop(Elementwise):
    """Steps of the gradient over the root of its running mean square, or variance if `centered`."""

    _kernel, _loop = staticmethod(optimisers.rmsprop), optimisers.rmsprop_loop
    _buffers = ("square_avg", "momentum_buffer", "grad_avg")

    def __init__(
        self,
        params: _Params,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        *,
        maximize: bool = False,
        **hints: Any,
    ) -> None:
        defaults = {"lr": lr, "alpha": alpha, "eps": eps, "weight_decay": weight_decay}
        defaults |= {"momentum": momentum, "centered": centered, "maximize": maximize}
        super().__init__(params, defaults, hints)

    def _needed(self, group: _Group) -> tuple[str | None, ...]:
        velocity = "momentum_buffer" if group["momentum"] else None
        return "square_avg", velocity, "grad_avg" if group["centered"] else None

    def _coefficients(self, group: _Group, step: float) -> tuple[float, ...]:
        alpha = group["alpha"]
        return group["weight_decay"], group["lr"], alpha, 1 - alpha, group["eps"], group["momentum"]


class Adagrad(Elementwise):
    """Steps of the gradient over the root of the sum of all its squares so far."""

    _kernel, _loop = staticmethod(optimisers.adagrad), optimisers.adagrad_loop
    _buffers = ("sum",)
    _accepts_sparse = True

    def __init__(
        self,
        params: _Params,
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        *,
        maximize: bool = False,
        **hints: Any,
    ) -> None:
        defaults = {"lr": lr, "lr_decay": lr_decay, "weight_decay": weight_decay, "eps": eps}
        defaults |= {"initial_accumulator_value": initial_accumulator_value, "maximize": maximize}
        super().__init__(params, defaults, hints)

    def _start(self, group: _Group, name: str) -> float:
        return float(group["initial_accumulator_value"])

    def _coefficients(self, group: _Group, step: float) -> tuple[float, ...]:
        lr = group["lr"] / (1 + (step - 1) * group["lr_decay"])
        return group["weight_decay"], lr, group["eps"]
