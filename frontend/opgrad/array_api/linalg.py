"""The standard's extension `linalg`."""

from __future__ import annotations

from typing import Any

from opgrad import numpy as _numpy

_AS_IN_NUMPY = """LinAlgError cholesky cross det diagonal eigh eigvalsh inv matmul matrix_norm
    matrix_power matrix_rank matrix_transpose outer qr slogdet solve svd svdvals tensordot trace
    vecdot vector_norm"""
globals().update({name: getattr(_numpy.linalg, name) for name in _AS_IN_NUMPY.split()})


def _as_complex(x: Any) -> Any:
    return _numpy.astype(x, _numpy.result_type(x, _numpy.complex64), copy=False)


def eig(x: Any, /) -> Any:
    """The results are complex, whatever their values."""
    found = _numpy.linalg.eig(x)
    return found._make(map(_as_complex, found))


def eigvals(x: Any, /) -> Any:
    return _as_complex(_numpy.linalg.eigvals(x))


def pinv(x: Any, /, *, rtol: Any = None) -> Any:
    return _numpy.linalg.pinv(x, rtol=rtol)
