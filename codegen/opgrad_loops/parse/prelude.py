"""Functions of NumPy, SciPy and `math` that are written in the kernels' own language.

They are inlined and differentiated as the user's functions are, and fail with the caller's line.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opgrad_loops.parse.registry import METHODS, Handler

# By dotted name, so that SciPy need not be imported.
EQUIVALENTS: dict[str, Callable[..., Any]] = {}


def replaces(*names: str, method: str = "") -> Callable[[Handler], Handler]:
    def register(function: Handler) -> Handler:
        EQUIVALENTS.update(dict.fromkeys(names, function))
        METHODS.update({method: function} if method else {})
        return function

    return register


def _vector(a: Any) -> Any:
    a = np.asarray(a)
    if a.ndim != 1:
        raise ValueError(f"in a derived kernel this function takes a 1-d array, not {a.ndim}-d")
    return a


def _square(a: Any) -> Any:
    """A copy to work in."""
    a = np.array(a, float)
    if a.ndim != 2 or a.shape[0] != a.shape[-1]:
        raise np.linalg.LinAlgError(f"expected a square matrix, and got the shape {a.shape}")
    return a


# Numbers


@replaces("math.factorial")
def factorial(n: int, /) -> int:
    if n < 0:
        raise ValueError(f"{n} has no factorial")
    return math.prod(range(2, n + 1))


@replaces("math.comb")
def comb(n: int, k: int, /) -> int:
    if n < 0 or k < 0:
        raise ValueError(f"comb was given {n} and {k}, and takes no negative number")
    found = int(k <= n)
    for i in range(min(k, n - k)):
        found = found * (n - i) // (i + 1)
    return found


@replaces("math.dist")
def dist(p: Any, q: Any, /) -> Any:
    return _root(sum((a - b) ** 2 for a, b in zip(p, q, strict=True)))


@replaces("math.isclose")
def is_near(a: Any, b: Any, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> Any:
    return a == b or (
        math.isfinite(a - b) and abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol)
    )


@replaces("numpy.isclose")
def isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    return (a == b) | (np.isfinite(b) & (np.abs(a - b) <= atol + rtol * np.abs(b)))


@replaces("numpy.allclose")
def allclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    return np.all(isclose(a, b, rtol, atol))


# Arrays from arrays


@replaces("numpy.diag")
def diag(v: Any, k: int = 0) -> Any:
    v = np.asarray(v)
    if v.ndim != 1:
        return v.diagonal(k)
    found = np.zeros((len(v) + abs(k), len(v) + abs(k)), v.dtype)
    for i, item in enumerate(v):
        found[i + max(-k, 0), i + max(k, 0)] = item
    return found


@replaces("numpy.trace", method="trace")
def trace(a: Any) -> Any:
    return a.diagonal().sum()


@replaces("numpy.diff")
def diff(a: Any, *, axis: int = -1) -> Any:
    a = np.swapaxes(a, axis, 0)
    return np.swapaxes(a[1:] - a[:-1], 0, axis)


@replaces("numpy.append")
def append(arr: Any, values: Any) -> Any:
    return np.concatenate((np.array(arr).flatten(), np.array(values).flatten()))


@replaces("numpy.pad")
def pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Any:
    a = np.asarray(array)
    widths = np.zeros((a.ndim, 2), int) + np.array(pad_width)
    if widths.min() < 0 or np.ndim(constant_values) or mode not in ("constant", "edge", "wrap"):
        raise ValueError("in a derived kernel, pad adds one constant, or has mode edge or wrap")
    if mode != "constant":
        return a[tuple(_padding(a, axis, widths[axis], mode) for axis in range(a.ndim))]
    shape = tuple(n + widths[axis].sum() for axis, n in enumerate(a.shape))
    inside = tuple(slice(widths[axis, 0], widths[axis, 0] + n) for axis, n in enumerate(a.shape))
    found = np.full(shape, constant_values, a.dtype)
    found[inside] = a
    return found


def _padding(a: Any, axis: int, widths: Any, mode: str) -> Any:
    """The indices along one axis, shaped to broadcast with those along the others."""
    n = a.shape[axis]
    indices = np.arange(-widths[0], n + widths[1])
    indices = indices % n if mode == "wrap" else np.clip(indices, 0, n - 1)
    return indices.reshape((len(indices),) + (1,) * (a.ndim - 1 - axis))


@replaces("numpy.meshgrid")
def meshgrid(x: Any, y: Any, /, *, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise ValueError(f"`indexing` must be xy or ij, and is {indexing}")
    x, y = _vector(x), _vector(y)
    x, y = (x, y[:, None]) if indexing == "xy" else (x[:, None], y)
    ones = np.ones((x + y).shape, bool)
    return x * ones, y * ones


@replaces("numpy.tril")
def tril(m: Any, k: int = 0) -> Any:
    return np.where(
        np.arange(m.shape[-1]) <= np.arange(m.shape[-2])[:, None] + k, m, m.dtype.type(0)
    )


@replaces("numpy.triu")
def triu(m: Any, k: int = 0) -> Any:
    return np.where(
        np.arange(m.shape[-1]) >= np.arange(m.shape[-2])[:, None] + k, m, m.dtype.type(0)
    )


@replaces("numpy.fill_diagonal")
def fill_diagonal(a: Any, val: Any) -> None:
    a.diagonal()[:] = val


@replaces("numpy.convolve")
def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    a, v = _vector(a), _vector(v)
    short, long = min(len(a), len(v)), max(len(a), len(v))
    if not short or mode not in ("full", "same", "valid"):
        raise ValueError("convolve takes vectors with elements, and the mode full, same or valid")
    found = np.zeros(short + long - 1, (a[:1] * v[:1]).dtype)
    for k, weight in enumerate(v):
        found[k : k + len(a)] += weight * a
    if mode == "same":
        return found[(short - 1) // 2 :][:long]
    return found if mode == "full" else found[short - 1 : long]


@replaces("numpy.inner", "numpy.vdot")
def inner(a: Any, b: Any, /) -> Any:
    return _vector(a) @ _vector(b)


@replaces("numpy.cumsum", method="cumsum")
def cumsum(a: Any) -> Any:
    found = _vector(a) * 1
    for i in range(1, len(found)):
        found[i] += found[i - 1]
    return found


@replaces("numpy.cumprod", method="cumprod")
def cumprod(a: Any) -> Any:
    found = _vector(a) * 1
    for i in range(1, len(found)):
        found[i] *= found[i - 1]
    return found


@replaces("numpy.outer")
def outer(a: Any, b: Any) -> Any:
    return _vector(a)[:, None] * _vector(b)


@replaces("numpy.cross")
def cross(a: Any, b: Any) -> Any:
    (x, y, z), (u, v, w) = _vector(a), _vector(b)
    return np.array([y * w - z * v, z * u - x * w, x * v - y * u])


@replaces("numpy.add.at")
def add_at(a: Any, indices: Any, b: Any, /) -> None:
    if isinstance(indices, tuple):
        raise TypeError("in a derived kernel np.add.at takes one array of indices")
    values = np.zeros_like(a[_vector(indices)]) + b
    for index, value in zip(np.array(indices), values, strict=True):
        a[index] += value


# Statistics


@replaces("numpy.count_nonzero")
def count_nonzero(a: Any, axis: Any = None) -> Any:
    return np.sum(np.asarray(a) != 0, axis)


@replaces("numpy.var", method="var")
def var(a: Any, axis: Any = None, *, ddof: int = 0) -> Any:
    a = np.asarray(a)
    squares = np.sum((a - np.mean(a, axis, keepdims=True)) ** 2, axis)
    return squares / max((a.size if axis is None else a.shape[axis]) - ddof, 0)


@replaces("numpy.std", method="std")
def std(a: Any, axis: Any = None, *, ddof: int = 0) -> Any:
    return _root(var(a, axis, ddof=ddof))


def _root(square: Any) -> Any:
    """Its slope at zero is zero, which is the least subgradient of a norm."""
    found = np.where(square == 0, 0.0, np.sqrt(square))
    return found if found.ndim else found[()]


@replaces("numpy.linalg.norm")
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = np.asarray(x, float)
    if ord is None:
        return _root(np.sum(x * x, axis, keepdims=keepdims))
    if (x.ndim > 1 and axis is None) or isinstance(axis, tuple) or ord <= 0:
        raise ValueError("in a derived kernel `ord` must be positive, and is for vectors")
    if ord == math.inf:
        return np.max(np.abs(x), axis, keepdims=keepdims)
    total = np.sum(np.abs(x) ** ord, axis, keepdims=keepdims)
    return np.where(total == 0, 0.0, total ** (1 / ord))


@replaces("scipy.special.logsumexp")
def logsumexp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    top = np.max(a, axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0.0)
    total = np.sum(np.exp(a - top), axis, keepdims=keepdims)
    return np.log(total) + np.sum(top, axis, keepdims=keepdims)


# Order


def _before(a: Any, b: Any) -> Any:
    """NaN sorts last."""
    return a < b or (b != b and a == a)


def _first_of(a: Any, best: Any) -> int:
    """`best` is NaN if any element is."""
    found = 0
    for item in np.asarray(a).flatten():
        if item == best or item != item:
            break
        found += 1
    return found


@replaces("numpy.argmax", method="argmax")
def argmax(a: Any) -> int:
    return _first_of(a, np.max(a))


@replaces("numpy.argmin", method="argmin")
def argmin(a: Any) -> int:
    return _first_of(a, np.min(a))


@replaces("numpy.argsort", method="argsort")
def argsort(a: Any) -> Any:
    """A merge sort, so it is stable."""
    a = _vector(a)
    n, width = len(a), 1
    order, merged = np.arange(n), np.arange(n)
    while width < n:
        for start in range(0, n, 2 * width):
            middle, stop = min(start + width, n), min(start + 2 * width, n)
            i, j = start, middle
            for k in range(start, stop):
                if i == middle or (j < stop and _before(a[order[j]], a[order[i]])):
                    merged[k], j = order[j], j + 1
                else:
                    merged[k], i = order[i], i + 1
        order, merged, width = merged, order, 2 * width
    return order


@replaces("numpy.sort")
def sort(a: Any) -> Any:
    return _vector(a)[argsort(a)]


@replaces("numpy.searchsorted", method="searchsorted")
def searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    if np.ndim(v):
        return np.array([_bisect(_vector(a), each, side) for each in _vector(v)])
    return _bisect(_vector(a), v, side)


def _bisect(a: Any, v: Any, side: str) -> int:
    if side not in ("left", "right"):
        raise ValueError(f"`side` must be left or right, and is {side}")
    low, high = 0, len(a)
    while low < high:
        middle = (low + high) // 2
        if _before(a[middle], v) if side == "left" else not _before(v, a[middle]):
            low = middle + 1
        else:
            high = middle
    return low


# Sampled functions


@replaces("numpy.interp")
def interp(x: Any, xp: Any, fp: Any) -> Any:
    xp, fp = _vector(xp), _vector(fp)
    if len(xp) != len(fp) or not len(xp):
        raise ValueError(f"interp was given {len(xp)} points and {len(fp)} values")
    if np.ndim(x):
        return np.array([_interpolated(each, xp, fp) for each in _vector(x)])
    return _interpolated(x, xp, fp)


def _interpolated(x: Any, xp: Any, fp: Any) -> Any:
    k = _bisect(xp, x, "right")
    if k == 0 or k == len(xp):
        return float(fp[max(k - 1, 0)] if x == x else x)
    return fp[k - 1] + (fp[k] - fp[k - 1]) / (xp[k] - xp[k - 1]) * (x - xp[k - 1])


@replaces("numpy.trapezoid")
def trapezoid(y: Any, x: Any = None, dx: float = 1.0) -> Any:
    y = _vector(y)
    return np.sum((dx if x is None else diff(_vector(x))) * (y[1:] + y[:-1]) / 2)


@replaces("numpy.polyval")
def polyval(p: Any, x: Any) -> Any:
    x, p = np.asarray(x), _vector(p)
    found = np.zeros_like(x * p.sum())
    for coefficient in p:
        found = found * x + coefficient
    return found


# Small dense matrices


def _eliminate(a: Any, b: Any) -> float:
    """Make `a` upper triangular by row operations, which `b` undergoes too.

    The result is the sign of the rows' permutation, or 0 if a pivot is zero.
    """
    n, sign = len(a), 1.0
    for k in range(n):
        pivot = k
        for i in range(k + 1, n):
            if abs(a[i, k]) > abs(a[pivot, k]):
                pivot = i
        if a[pivot, k] == 0:
            return 0.0
        if pivot != k:
            a[k], a[pivot] = a[pivot].copy(), a[k].copy()
            b[k], b[pivot] = b[pivot].copy(), b[k].copy()
            sign = -sign
        for i in range(k + 1, n):
            factor = a[i, k] / a[k, k]
            for j in range(k + 1, n):
                a[i, j] -= factor * a[k, j]
            b[i] -= factor * b[k]
    return sign


@replaces("numpy.linalg.solve")
def solve(a: Any, b: Any) -> Any:
    a, x = _square(a), np.array(b, float)
    if x.ndim > 2 or len(x) != len(a):
        raise ValueError(f"solve was given the shapes {a.shape} and {x.shape}")
    if not _eliminate(a, x):
        raise np.linalg.LinAlgError("the matrix is singular")
    for i in reversed(range(len(a))):
        for j in range(i + 1, len(a)):
            x[i] -= a[i, j] * x[j]
        x[i] /= a[i, i]
    return x


@replaces("numpy.linalg.inv")
def inv(a: Any) -> Any:
    return solve(a, np.eye(len(a)))


@replaces("numpy.linalg.det")
def det(a: Any) -> Any:
    a, upper = _square(a), _square(a)
    sign = _eliminate(upper, np.zeros(len(a)))
    if sign:
        return sign * upper.diagonal().prod()
    # A singular matrix has derivatives too. Bird's algorithm finds them, as it never divides.
    power = a
    for _ in range(len(a) - 1):
        factor, below = np.zeros_like(a), 0.0
        for i in reversed(range(len(a))):
            factor[i, i], factor[i, i + 1 :] = below, -power[i, i + 1 :]
            below += power[i, i]
        power = factor @ a
    return power[0, 0]


@replaces("numpy.linalg.slogdet")
def slogdet(a: Any) -> Any:
    a = _square(a)
    sign = _eliminate(a, np.zeros(len(a)))
    return sign * np.sign(a.diagonal()).prod(), np.log(np.abs(sign * a.diagonal())).sum()


@replaces("numpy.linalg.cholesky")
def cholesky(a: Any) -> Any:
    a = _square(a)
    lower = np.zeros_like(a)
    for i in range(len(a)):
        for j in range(i + 1):
            rest = a[i, j] - lower[i, :j] @ lower[j, :j]
            if j == i and rest <= 0:
                raise np.linalg.LinAlgError("the matrix is not positive definite")
            lower[i, j] = math.sqrt(rest) if j == i else rest / lower[j, j]
    return lower
