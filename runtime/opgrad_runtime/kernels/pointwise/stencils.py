"""Derivatives of special functions by their parameters, which have no closed form.

The functions are analytic and their rates of change are known, so a wide central stencil can take
a long step. It then loses about one digit for each order of the derivative.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.polynomial import polynomial


@functools.cache
def _weights(order: int) -> list[float]:
    """The weights of the nodes 0, 1, 2 and so on, from Lagrange's polynomials."""
    reach = 10 + (order - 1) // 2
    weights = []
    for node in range(reach + 1):
        others = [Fraction(each) for each in range(-reach, reach + 1) if each != node]
        coefficient = polynomial.polyfromroots(np.array(others))[order]
        scale = math.factorial(order) / math.prod(node - each for each in others)
        weights.append(float(coefficient * scale))
    return weights


def derivative(function: Callable[[Any], Any], at: Any, rate: Any, order: int) -> Any:
    """A derivative of a function whose n-th derivative is at most `rate` ** n times its size."""
    if not order:
        return function(at)
    step = np.exp2(np.floor(np.log2(0.4 / rate)))  # a power of two, so that the nodes are exact
    centre, *weights = _weights(order)
    total = centre * function(at) if centre else 0
    for node, weight in enumerate(weights, 1):
        above, below = function(at + node * step), function(at - node * step)
        total = total + weight * (above - below if order % 2 else above + below)
    for _ in range(order):
        total = total / step
    return total
