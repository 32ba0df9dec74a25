"""The steps of the optimisers that have no fused loop, in the form that `optimisers` describes."""

from __future__ import annotations

from typing import Any


def adadelta(xp: Any, k: Any, param: Any, grad: Any, square: Any, moved: Any) -> None:
    decay, lr, share, eps = k
    if decay:
        grad = grad + decay * param
    square += share * (grad * grad - square)
    move = xp.sqrt(moved + eps) / xp.sqrt(square + eps) * grad
    moved += share * (move * move - moved)
    param -= lr * move


def adamax(xp: Any, k: Any, param: Any, grad: Any, mean: Any, peak: Any) -> None:
    decay, share, beta2, eps, size = k
    if decay:
        grad = grad + decay * param
    mean += share * (grad - mean)
    xp.maximum(beta2 * peak, xp.abs(grad) + eps, out=peak)
    param -= size * (mean / peak)


def averaged_sgd(xp: Any, k: Any, param: Any, grad: Any, average: Any) -> None:
    decay, shrink, rate, share = k
    if decay:
        grad = grad + decay * param
    param -= shrink * param + rate * grad
    average[...] = param if share == 1 else average + share * (param - average)


def blended_adam(xp: Any, k: Any, param: Any, grad: Any, mean: Any, square: Any) -> None:
    """Moves by a blend of the gradient and its mean, over the root mean square if `adapts`."""
    decay, shrink, share1, share2, eps, of_grad, of_mean, adapts = k
    if decay:
        grad = grad + decay * param
    if shrink:
        param -= shrink * param
    mean += share1 * (grad - mean)
    square += share2 * (grad * grad - square)
    move = of_grad * grad + of_mean * mean
    param -= move / (xp.sqrt(square) + eps) if adapts else move


def rprop(xp: Any, k: Any, param: Any, grad: Any, previous: Any, size: Any) -> None:
    shrink, grow, least, most = k
    trend = xp.sign(grad) * xp.sign(previous)
    size[...] = xp.clip(
        size * xp.where(trend < 0, shrink, xp.where(trend > 0, grow, 1)), least, most
    )
    previous[...] = xp.where(trend < 0, 0, grad)
    param -= xp.sign(previous) * size
