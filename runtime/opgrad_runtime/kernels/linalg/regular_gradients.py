"""First derivatives of decompositions on CPU arrays, where every vector has one.

The declared formulas spend most of their steps on the other cases, which are left to them.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from opgrad_runtime.base.errors import NeedsTensors
from opgrad_runtime.kernels.linalg import products, solvers, spectra_perturbation
from opgrad_runtime.kernels.linalg.spectra import adjoint
from opgrad_runtime.kernels.shape.triangles import triangle


def _times(left: Any, right: Any) -> Any:
    return products.matmul(np, left, right)


def _require_simple(values: Any) -> None:
    """For sorted values, of which only neighbours can be equal."""
    gaps = abs(values[..., 1:] - values[..., :-1])
    if not values.size or np.count_nonzero(gaps <= spectra_perturbation.noise(values)):
        raise NeedsTensors


def eigh(values: Any, vectors: Any, grad_values: Any, grad_vectors: Any) -> Any:
    _require_simple(values)
    back, columns = adjoint(vectors), vectors * grad_values[..., None, :]
    if grad_vectors is None:
        return _times(columns, back)
    gaps = spectra_perturbation.gaps(values)
    gaps[gaps == 0] = np.inf
    half = _times(_times(vectors, _times(back, grad_vectors) / gaps) + columns, back) / 2
    return half + adjoint(half)


def svd(left: Any, values: Any, right: Any, grad_left: Any, grad: Any, grad_right: Any) -> Any:
    """`right` and its gradient have the vectors as rows."""
    _require_simple(values)
    if np.count_nonzero(spectra_perturbation.negligible(np, values)):
        raise NeedsTensors
    columns = left * grad[..., None, :]
    if grad_left is None and grad_right is None:
        return _times(columns, right)
    upper = np.zeros_like(left) if grad_left is None else grad_left
    lower = adjoint(np.zeros_like(right) if grad_right is None else grad_right)
    x, y = spectra_perturbation.singular_solve(np, values, left, adjoint(right), upper, lower)
    return _times(x + columns, right) + _times(left, adjoint(y))


def qr(basis: Any, factor: Any, grad_basis: Any, grad_factor: Any) -> Any:
    is_square = factor.size and factor.shape[-2] == factor.shape[-1]
    if not is_square or spectra_perturbation.dependent_columns(np, factor).any():
        raise NeedsTensors
    inner = _times(triangle(np, grad_factor, 0, False), adjoint(factor))
    inner -= _times(adjoint(basis), grad_basis)
    above = triangle(np, inner, 1, False)
    mirrored = above + adjoint(above)
    np.einsum("...ii->...i", mirrored)[...] = inner.diagonal(0, -2, -1).real
    sides = adjoint(grad_basis + _times(basis, mirrored))
    return adjoint(solvers.solve_triangular(np, factor, sides, True, False))
