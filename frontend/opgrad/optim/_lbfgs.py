"""Limited-memory BFGS."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import opgrad
from opgrad.optim._line_search import Point, strong_wolfe
from opgrad.optim.optimizer import Optimizer, _Params
from opgrad_runtime.base.state import GradMode
from opgrad_runtime.tensor.tensor import Tensor


class LBFGS(Optimizer):
    """A quasi-Newton method on one group of parameters. A step makes up to `max_iter` moves.

    `line_search_fn` is "strong_wolfe", or None for moves of length `lr`.
    """

    def __init__(
        self,
        params: _Params,
        lr: float = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        if not lr >= 0 or history_size < 1:
            raise ValueError("lr must not be negative, and history_size must be positive")
        if line_search_fn not in (None, "strong_wolfe"):
            raise ValueError(f"line_search_fn is 'strong_wolfe' or None, not {line_search_fn!r}")
        defaults = {
            "lr": lr,
            "max_iter": max_iter,
            "max_eval": max_iter * 5 // 4 if max_eval is None else max_eval,
            "tolerance_grad": tolerance_grad,
            "tolerance_change": tolerance_change,
            "history_size": history_size,
            "line_search_fn": line_search_fn,
        }
        super().__init__(params, defaults)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        if self.param_groups:
            raise ValueError("LBFGS takes only one group of parameters")
        super().add_param_group(param_group)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Move downhill, and return the first loss. `closure` is called many times."""
        if closure is None:
            raise TypeError("LBFGS needs a closure that computes the gradients and the loss")
        state = self.state[self._params()[0]]

        def evaluate() -> Any:
            state["func_evals"] = state.get("func_evals", 0) + 1
            with GradMode(True):
                return closure()

        with GradMode(False):
            loss = evaluate()
            self._descend(evaluate, float(loss), state, self.param_groups[0])
        return loss

    def _descend(
        self, evaluate: Callable[[], Any], loss: float, state: Any, options: dict[str, Any]
    ) -> None:
        last_eval = state["func_evals"] - 1 + options["max_eval"]
        grad, least_change = self._gradient(), options["tolerance_change"]
        for remaining in reversed(range(options["max_iter"])):
            if float(grad.abs().max()) <= options["tolerance_grad"]:
                return
            state["n_iter"], step = state.get("n_iter", 0) + 1, float(options["lr"])
            if state["n_iter"] == 1:
                state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1.0)
                step *= min(1.0, 1 / float(grad.abs().sum()))
            else:
                _remember(state, grad, options["history_size"])
            direction = _direction(state, grad)
            state.update(d=direction, t=step, prev_flat_grad=grad, prev_loss=loss)
            start = Point(0.0, loss, float(grad @ direction), grad)
            if start.slope > -least_change:
                state["t"] = 0.0  # no move was made, so there is no curvature to learn
                return
            reach = float(direction.abs().max())
            if options["line_search_fn"] is None:
                self._move(step, direction)
                if remaining:
                    loss, grad = float(evaluate()), self._gradient()
            else:
                probe = self._prober(evaluate, direction)
                budget = max(last_eval - state["func_evals"], 0)
                step, loss, _, grad = strong_wolfe(probe, start, step, reach, budget)
                self._move(step, direction)
                state["t"] = step
            settled = abs(step) * reach <= least_change or abs(loss - start.loss) < least_change
            if settled or state["func_evals"] >= last_eval:
                return

    def _prober(self, evaluate: Callable[[], Any], direction: Tensor) -> Callable[[float], Point]:
        origin = [(param, param.clone()) for param in self._params()]

        def probe(step: float) -> Point:
            self._move(step, direction)
            try:
                loss, grad = float(evaluate()), self._gradient()
            finally:
                for param, value in origin:
                    param.copy_(value)
            return Point(step, loss, float(grad @ direction), grad)

        return probe

    def _gradient(self) -> Tensor:
        grads = [opgrad.zeros_like(p) if p.grad is None else p.grad for p in self._params()]
        dense = [grad.to_dense() if grad.is_sparse else grad for grad in grads]
        return opgrad.cat([_real(grad).reshape(-1) for grad in dense])

    def _move(self, step: float, direction: Tensor) -> None:
        reals = [_real(param) for param in self._params()]
        parts = direction.split([each.numel() for each in reals])
        for param, part in zip(reals, parts, strict=True):
            param.add_(part.reshape(param.shape), alpha=step)


def _real(tensor: Tensor) -> Tensor:
    return opgrad.view_as_real(tensor) if tensor.is_complex() else tensor


def _remember(state: Any, grad: Tensor, history_size: int) -> None:
    """Record how the last move changed the gradient, if it showed positive curvature."""
    change, move = grad - state["prev_flat_grad"], state["d"] * state["t"]
    curvature = change @ move
    if float(curvature) > 1e-10:
        for name, item in (("old_dirs", change), ("old_stps", move), ("ro", 1 / curvature)):
            state[name] = [*state[name], item][-history_size:]
        state["H_diag"] = curvature / (change @ change)


def _direction(state: Any, grad: Tensor) -> Tensor:
    """Minus the gradient times the estimate of the inverse Hessian, by the two-loop recursion."""
    history = list(zip(state["old_dirs"], state["old_stps"], state["ro"], strict=True))
    direction, weights = -grad, []
    for change, move, inverse_curvature in reversed(history):
        weights.append(float(move @ direction) * float(inverse_curvature))
        direction = direction - weights[-1] * change
    direction = direction * state["H_diag"]
    for change, move, inverse_curvature in history:
        weight = weights.pop() - float(change @ direction) * float(inverse_curvature)
        direction = direction + weight * move
    found: Tensor = direction
    return found
