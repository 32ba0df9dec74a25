"""The less common optimisers. They have no fused loops."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from opgrad.optim._elementwise import Elementwise
from opgrad.optim._first_order import _Group, decays
from opgrad.optim.optimizer import _Params
from opgrad_runtime.kernels.nn import optimisers_unfused as kernels
from opgrad_runtime.tensor.tensor import Tensor, wrap


class Adadelta(Elementwise):
    """Steps of the gradient, times the typical size of past moves over that of past gradients."""

    _kernel, _buffers = staticmethod(kernels.adadelta), ("square_avg", "acc_delta")

    def __init__(
        self,
        params: _Params,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        *,
        maximize: bool = False,
        **hints: Any,
    ) -> None:
        if rho > 1:
            raise ValueError(f"rho must lie in [0, 1], got {rho}")
        defaults = {"lr": lr, "rho": rho, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, defaults | {"maximize": maximize}, hints)

    def _coefficients(self, group: _Group, step: float) -> tuple[float, ...]:
        return group["weight_decay"], group["lr"], 1 - group["rho"], group["eps"]


class Adamax(Elementwise):
    """Adam with a decaying maximum of the gradient's size in place of its root mean square."""

    _kernel, _buffers = staticmethod(kernels.adamax), ("exp_avg", "exp_inf")

    def __init__(
        self,
        params: _Params,
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        *,
        maximize: bool = False,
        **hints: Any,
    ) -> None:
        defaults = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, defaults | {"maximize": maximize}, hints)

    def _coefficients(self, group: _Group, step: float) -> tuple[float, ...]:
        beta1, beta2 = group["betas"]
        size = group["lr"] / (1 - beta1**step)
        return group["weight_decay"], 1 - beta1, beta2, group["eps"], size


class ASGD(Elementwise):
    """SGD at a falling rate. The state's `ax` averages each parameter from step `t0` on."""

    _kernel, _buffers = staticmethod(kernels.averaged_sgd), ("ax",)

    def __init__(
        self,
        params: _Params,
        lr: float = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        *,
        maximize: bool = False,
        **hints: Any,
    ) -> None:
        defaults = {"lr": lr, "lambd": lambd, "alpha": alpha, "t0": t0}
        defaults |= {"weight_decay": weight_decay, "maximize": maximize}
        super().__init__(params, defaults, hints)

    def _count(self, group: _Group, state: dict[str, Any]) -> tuple[float, float]:
        step, lr = super()._count(group, state), float(group["lr"])
        now = float(state.get("eta", lr)), float(state.get("mu", 1))
        state["eta"] = wrap(np.array(lr / (1 + group["lambd"] * lr * step) ** group["alpha"]))
        state["mu"] = wrap(np.array(1 / max(1, step - group["t0"])))
        return now

    def _coefficients(self, group: _Group, now: tuple[float, float]) -> tuple[float, ...]:
        rate, share = now
        return group["weight_decay"], group["lambd"] * rate, rate, share


class NAdam(Elementwise):
    """Adam with Nesterov's momentum, which rises from half of `betas[0]` to all of it."""

    _kernel, _buffers = staticmethod(kernels.blended_adam), ("exp_avg", "exp_avg_sq")

    def __init__(
        self,
        params: _Params,
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        maximize: bool = False,
        **hints: Any,
    ) -> None:
        defaults = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        defaults |= {"momentum_decay": momentum_decay, "maximize": maximize}
        defaults["decoupled_weight_decay"] = decoupled_weight_decay
        super().__init__(params, defaults, hints)

    @staticmethod
    def _momentum(group: _Group, step: float) -> float:
        return float(group["betas"][0] * (1 - 0.5 * 0.96 ** (step * group["momentum_decay"])))

    def _count(self, group: _Group, state: dict[str, Any]) -> tuple[float, float]:
        step = super()._count(group, state)
        held = state.get("mu_product", 1)
        if type(held) is not Tensor:
            held = state["mu_product"] = wrap(np.array(held, np.float64))
        product = held._data[()] = held._data.item() * self._momentum(group, step)
        return step, product

    def _coefficients(self, group: _Group, progress: tuple[float, float]) -> tuple[float, ...]:
        (step, product), (beta1, beta2) = progress, group["betas"]
        now, following = self._momentum(group, step), self._momentum(group, step + 1)
        root = math.sqrt(1 - beta2**step)
        of_grad = group["lr"] * root * (1 - now) / (1 - product)
        of_mean = group["lr"] * root * following / (1 - product * following)
        return *decays(group), 1 - beta1, 1 - beta2, group["eps"] * root, of_grad, of_mean, True


class RAdam(Elementwise):
    """Adam that moves by momentum alone until its mean square rests on enough gradients."""

    _kernel, _buffers = staticmethod(kernels.blended_adam), ("exp_avg", "exp_avg_sq")

    def __init__(
        self,
        params: _Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        maximize: bool = False,
        **hints: Any,
    ) -> None:
        defaults = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        defaults |= {"decoupled_weight_decay": decoupled_weight_decay, "maximize": maximize}
        super().__init__(params, defaults, hints)

    def _coefficients(self, group: _Group, step: float) -> tuple[float, ...]:
        beta1, beta2 = group["betas"]
        size, seen = group["lr"] / (1 - beta1**step), 1 - beta2**step
        limit = 2 / (1 - beta2) - 1
        window = limit - 2 * step * beta2**step / seen  # of a plain average with the same variance
        if adapts := window > 5:
            trust = (window - 4) * (window - 2) * limit / ((limit - 4) * (limit - 2) * window)
            size *= math.sqrt(trust * seen)
        return *decays(group), 1 - beta1, 1 - beta2, group["eps"], 0, size, adapts


class Rprop(Elementwise):
    """Steps by the gradient's sign, which grow while it stays and shrink when it flips."""

    _kernel, _buffers = staticmethod(kernels.rprop), ("prev", "step_size")

    def __init__(
        self,
        params: _Params,
        lr: float = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        maximize: bool = False,
        **hints: Any,
    ) -> None:
        if not 0 < etas[0] < 1 < etas[1]:
            raise ValueError(f"etas must be a factor in (0, 1) and one above 1, got {etas}")
        defaults = {"lr": lr, "etas": etas, "step_sizes": step_sizes, "maximize": maximize}
        super().__init__(params, defaults, hints)

    def _start(self, group: _Group, name: str) -> float:
        return float(group["lr"]) if name == "step_size" else 0.0

    def _coefficients(self, group: _Group, step: float) -> tuple[float, ...]:
        return *group["etas"], *group["step_sizes"]
