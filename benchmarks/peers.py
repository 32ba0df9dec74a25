"""The small workloads for HIPS autograd and JAX, and the compiled ones for `jax.jit`.

Each draws the same data in the same order as its namesake, so the race can compare results.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import workloads
from workloads import Bench, Step, Tensor

# The package that each needs, and the group that it runs in.
PEERS = {"autograd": ("autograd", "small"), "jax": ("jax", "small"), "jax.jit": ("jax", "compiled")}


class PeerBench(Bench):
    """`lib` is the peer's NumPy."""

    def __init__(self, peer: str, scale: float) -> None:
        self.peer = importlib.import_module(PEERS[peer][0])
        super().__init__(importlib.import_module(f"{self.peer.__name__}.numpy"), scale)
        self.logsumexp = importlib.import_module(f"{self.peer.__name__}.scipy.special").logsumexp
        self.is_jax, self.jits = peer != "autograd", peer == "jax.jit"

    def tensor(self, values: Any, grad: bool = False) -> Tensor:
        return self.lib.array(values)

    def array(self, tensor: Tensor) -> Any:
        return np.asarray(tensor, "float32")  # autograd widens some gradients

    def finish(self, results: Sequence[Tensor]) -> None:
        if self.is_jax:
            self.peer.block_until_ready(results)

    def pulled_back(self, function: Callable[..., Tensor], leaves: Any, cotangent: Tensor) -> Any:
        """The value and the gradients."""
        if self.is_jax:
            value, pull = self.peer.vjp(function, *leaves)
        else:
            pull, value = self.peer.make_vjp(lambda leaves: function(*leaves))(leaves)
        return value, pull(cotangent)

    def gradient_step(self, function: Callable[..., Tensor], *leaves: Tensor) -> Step:
        cotangent = self.data(*np.shape(function(*leaves)))

        def gradients(leaves: Any, cotangent: Tensor) -> Any:
            return self.pulled_back(function, leaves, cotangent)[1]

        run = self.peer.jit(gradients) if self.jits else gradients
        return lambda: run(leaves, cotangent)


def pointwise_chain(b: PeerBench) -> Step:
    def chain(x: Tensor, y: Tensor) -> Tensor:
        for _ in range(100):
            x = b.lib.tanh(x * y + y)
        return x

    return b.gradient_step(chain, b.leaf(b.size(16)), b.leaf(b.size(16)))


def mixture_likelihood(b: PeerBench) -> Step:
    points = b.data(b.size(100), 1, 2)

    def likelihood(means: Tensor, log_scales: Tensor, logits: Tensor) -> Tensor:
        z = (points - means) * b.lib.exp(-log_scales)
        joint = b.lib.sum(-0.5 * z**2 - log_scales, -1) + (logits - b.logsumexp(logits))
        return b.lib.mean(b.logsumexp(joint, axis=1))

    return b.gradient_step(likelihood, b.leaf(3, 2), b.leaf(3, 2, gain=0.2), b.leaf(3))


def tiny_mlp_adam(b: PeerBench) -> Step:
    xp, n = b.lib, b.size(32)
    inputs, targets = b.data(16, 16), b.tensor(np.eye(4, dtype="float32")[b.labels(4, 16)])
    weights = []
    for before, after in ((16, n), (n, n), (n, 4)):
        weights += [b.data(after, before, gain=before**-0.5), 0.5 + b.data(after, gain=0.1)]
    means, squares = ([xp.zeros_like(weight) for weight in weights] for _ in range(2))
    one, count = b.tensor(np.float32(1)), 0

    def loss(*weights: Tensor) -> Tensor:
        x = inputs @ weights[0].T + weights[1]
        for weight, bias in (weights[2:4], weights[4:]):
            x = xp.where(x > 0, x, xp.expm1(x)) @ weight.T + bias
        return xp.mean(b.logsumexp(x, axis=1) - xp.sum(x * targets, 1))

    def step() -> list[Tensor]:
        nonlocal count
        count += 1
        value, grads = b.pulled_back(loss, tuple(weights), one)
        for i, grad in enumerate(grads):
            means[i] = 0.9 * means[i] + 0.1 * grad
            squares[i] = 0.999 * squares[i] + 0.001 * grad * grad
            spread = (squares[i] / (1 - 0.999**count)) ** 0.5 + 1e-8
            weights[i] = weights[i] - 1e-5 / (1 - 0.9**count) * means[i] / spread
        b.finish(weights)
        return [value, grads[0]]

    return step


def compiled_hessian(b: PeerBench) -> Step:
    x, hessian = b.data(b.size(30)), b.peer.jit(b.peer.hessian(workloads.rosenbrock))
    return lambda: [hessian(x)]


def compiled_large_pointwise(b: PeerBench) -> Step:
    sigmoid, rsqrt = b.peer.nn.sigmoid, b.peer.lax.rsqrt

    def gate(x: Tensor, y: Tensor, z: Tensor) -> Tensor:
        return (sigmoid(x) * b.lib.tanh(y) + (1 - sigmoid(x)) * z) * rsqrt(1 + y * y)

    return b.gradient_step(gate, *(b.leaf(b.size(1024), 1024) for _ in range(3)))


WORKLOADS: dict[str, Callable[[PeerBench], Step]] = {
    "pointwise_chain": pointwise_chain,
    "pendulum_fit": workloads.pendulum_fit,
    "unrolled_rnn": workloads.unrolled_rnn,
    "mixture_likelihood": mixture_likelihood,
    "tiny_mlp_adam": tiny_mlp_adam,
    "compiled_chain": pointwise_chain,
    "compiled_pendulum": workloads.pendulum_fit,
    "compiled_hessian": compiled_hessian,
    "compiled_large_pointwise": compiled_large_pointwise,
}
