"""Softmax and what is built on it, forward and backward."""

from __future__ import annotations

import warnings
from typing import Any

from opgrad_runtime.arrays import fast
from opgrad_runtime.arrays.sums import total
from opgrad_runtime.kernels.nn import softmax_loops
from opgrad_runtime.kernels.reductions.reductions import peak, widened


def implicit_dim(rank: int) -> int:
    warnings.warn("softmax without `dim` guesses the dimension; give `dim`", stacklevel=5)
    return 0 if rank in (0, 1, 3) else 1


def below_peak(input: Any, dim: int) -> Any:
    input = widened(input)
    if not input.size:
        return input.copy()
    return input - (input[input.argmax(), ...] if input.ndim == 1 else peak(input, (dim,)))


def _total(xp: Any, array: Any, dim: int) -> Any:
    """The sums along `dim`, ready to broadcast. For a vector, a scalar does that quicker."""
    return total(xp, array, (dim % array.ndim,), array.ndim > 1)


def softmax(xp: Any, input: Any, dim: int) -> Any:
    if fast.worthwhile(input.size, input):
        return softmax_loops.softmax(input, dim, False)
    result = below_peak(input, dim)
    xp.exp(result, result)
    result /= _total(xp, result, dim)
    return result


def log_softmax(xp: Any, input: Any, dim: int) -> Any:
    if fast.worthwhile(input.size, input):
        return softmax_loops.softmax(input, dim, True)
    result = below_peak(input, dim)
    result -= xp.log(_total(xp, xp.exp(result), dim))
    return result


def attention_weights(xp: Any, scores: Any, bias: Any, scale: float) -> Any:
    """The softmax of each row of `scores * scale + bias`, or zeros if the row is all -inf."""
    if fast.worthwhile(scores.size, scores, bias):
        return softmax_loops.attention_weights(scores, bias, scale)
    result = widened(scores) * scale
    if not result.size:
        return result
    if bias is not None:
        result += bias
    top = peak(result, (result.ndim - 1,))
    result -= xp.where(top == -xp.inf, 0, top)
    xp.exp(result, result)
    # Only an all -inf row sums to less than 1.
    result /= xp.maximum(result.sum(-1, None, None, True), 1)
    return result


def softmax_backward(xp: Any, grad: Any, output: Any, dim: int, scale: float) -> Any:
    if fast.worthwhile(output.size, grad, output):
        return softmax_loops.softmax_backward(grad, output, dim, scale, False)
    grad = widened(grad)
    result = grad - _total(xp, grad * output, dim)
    result *= output
    if scale != 1:
        result *= scale
    return result


def log_softmax_backward(xp: Any, grad: Any, output: Any, dim: int) -> Any:
    if fast.worthwhile(output.size, grad, output):
        return softmax_loops.softmax_backward(grad, output, dim, 1, True)
    result = xp.exp(widened(output))
    result *= _total(xp, grad, dim)
    return xp.subtract(grad, result, result)
