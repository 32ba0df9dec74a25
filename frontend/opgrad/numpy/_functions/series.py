"""The series of `numpy.polynomial`, as their coefficients from the lowest degree up."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import opgrad
from opgrad.numpy._operands import inexact, promoted
from opgrad_runtime.tensor.tensor import Tensor

# The polynomial of degree n + 1, from `p` of degree n and `q` of degree n - 1.
_Recurrence = Callable[[int, Tensor, Tensor, Tensor], Tensor]
_FAMILIES: dict[tuple[str, str], _Recurrence] = {
    ("polynomial", "poly"): lambda n, x, p, q: x * p,
    ("chebyshev", "cheb"): lambda n, x, p, q: 2 * x * p - q if n else x,
    ("legendre", "leg"): lambda n, x, p, q: ((2 * n + 1) * x * p - n * q) / (n + 1),
    ("hermite", "herm"): lambda n, x, p, q: 2 * (x * p - n * q),
    ("hermite_e", "herme"): lambda n, x, p, q: x * p - n * q,
    ("laguerre", "lag"): lambda n, x, p, q: ((2 * n + 1 - x) * p - n * q) / (n + 1),
}


def _entries(following: _Recurrence) -> dict[str, Callable[..., Tensor]]:
    def basis(x: Tensor, degree: int) -> Tensor:
        if degree < 0:
            raise ValueError(f"the degree cannot be negative, got {degree}")
        terms = [opgrad.zeros_like(x), opgrad.ones_like(x)]
        for n in range(degree):
            terms.append(following(n, x, terms[-1], terms[-2]))
        return opgrad.stack(terms[1:], -1)

    def vander(x: Tensor, deg: int) -> Tensor:
        return basis(inexact(opgrad.atleast_1d(x)), deg)

    def val(x: Any, c: Tensor) -> Tensor:
        x, c = promoted(x, inexact(opgrad.atleast_1d(c)))
        return opgrad.tensordot(c, basis(x, len(c) - 1), ([0], [x.ndim]))

    return {"vander": vander, "val": val}


ENTRIES = {
    getattr(getattr(np.polynomial, module), prefix + suffix): entry
    for (module, prefix), following in _FAMILIES.items()
    for suffix, entry in _entries(following).items()
}
