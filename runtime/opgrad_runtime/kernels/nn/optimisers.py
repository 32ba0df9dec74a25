"""One step of each optimiser, in place: in array code, and as a fused loop for large parameters.

Both forms take the coefficients `k`, the parameter, its gradient and the state. State that an
option does not need is None. Decay is `shrink` on the parameter, or `decay` added to the gradient.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from opgrad_runtime.arrays import fast


def sgd(xp: Any, k: Any, param: Any, grad: Any, velocity: Any) -> None:
    decay, lr, momentum, share, nesterov = k
    if decay:
        grad = grad + decay * param
    if velocity is not None:
        velocity *= momentum
        velocity += share * grad
        grad = grad + momentum * velocity if nesterov else velocity
    param -= lr * grad


@fast.loop(name="sgd_step")
def sgd_loop(start: int, stop: int, k: Any, param: Any, grad: Any, velocity: Any) -> None:
    decay, lr, momentum, share, nesterov = k
    for i in range(start, stop):
        g = grad[i] + decay * param[i] if decay else grad[i]
        if velocity is not None:
            velocity[i] = moved = momentum * velocity[i] + share * g
            g = g + momentum * moved if nesterov else moved
        param[i] -= lr * g


def adam(xp: Any, k: Any, param: Any, grad: Any, mean: Any, square: Any, peak: Any) -> None:
    decay, shrink, share1, beta2, share2, eps, size = k
    if decay:
        grad = grad + decay * param
    if shrink:
        param -= shrink * param
    work = grad - mean
    work *= share1
    mean += work
    xp.multiply(grad, share2, work)
    work *= grad
    square *= beta2
    square += work
    xp.sqrt(square if peak is None else xp.maximum(peak, square, out=peak), work)
    work += eps
    xp.divide(mean, work, work)
    work *= size
    param -= work


@fast.loop(name="adam_step")
def adam_loop(
    start: int, stop: int, k: Any, param: Any, grad: Any, mean: Any, square: Any, peak: Any
) -> None:
    decay, shrink, share1, beta2, share2, eps, size = k
    for i in range(start, stop):
        g = grad[i] + decay * param[i] if decay else grad[i]
        p = param[i] - shrink * param[i] if shrink else param[i]
        mean[i] = first = mean[i] + share1 * (g - mean[i])
        square[i] = second = beta2 * square[i] + share2 * g * g
        if peak is not None:
            peak[i] = second = np.maximum(peak[i], second)
        param[i] = p - size * (first / (np.sqrt(second) + eps))


def rmsprop(xp: Any, k: Any, param: Any, grad: Any, square: Any, velocity: Any, mean: Any) -> None:
    decay, lr, alpha, share, eps, momentum = k
    if decay:
        grad = grad + decay * param
    square *= alpha
    square += share * grad * grad
    if mean is not None:
        mean += share * (grad - mean)
        square = square - mean * mean
    move = grad / (xp.sqrt(square) + eps)
    if velocity is not None:
        velocity *= momentum
        velocity += move
        move = velocity
    param -= lr * move


@fast.loop(name="rmsprop_step")
def rmsprop_loop(
    start: int, stop: int, k: Any, param: Any, grad: Any, square: Any, velocity: Any, mean: Any
) -> None:
    decay, lr, alpha, share, eps, momentum = k
    for i in range(start, stop):
        g = grad[i] + decay * param[i] if decay else grad[i]
        square[i] = second = alpha * square[i] + share * g * g
        if mean is not None:
            mean[i] = first = mean[i] + share * (g - mean[i])
            second -= first * first
        move = g / (np.sqrt(second) + eps)
        if velocity is not None:
            velocity[i] = move = momentum * velocity[i] + move
        param[i] -= lr * move


def adagrad(xp: Any, k: Any, param: Any, grad: Any, total: Any) -> None:
    decay, lr, eps = k
    if decay:
        grad = grad + decay * param
    total += grad * grad
    param -= lr * (grad / (xp.sqrt(total) + eps))


@fast.loop(name="adagrad_step")
def adagrad_loop(start: int, stop: int, k: Any, param: Any, grad: Any, total: Any) -> None:
    decay, lr, eps = k
    for i in range(start, stop):
        g = grad[i] + decay * param[i] if decay else grad[i]
        total[i] = second = total[i] + g * g
        param[i] -= lr * (g / (np.sqrt(second) + eps))
