"""Random draws. They are made on the host, so that a seed gives the same numbers on any device."""

import math
from typing import Any

import numpy as np

from opgrad_runtime.arrays import fast
from opgrad_runtime.arrays.policy import BOX_MULLER_SIZE
from opgrad_runtime.base.backends import Shape
from opgrad_runtime.base.dtypes import ArrayDType, DType
from opgrad_runtime.base.state import default_float
from opgrad_runtime.kernels.creation import random_loops
from opgrad_runtime.tensor.generators import Generator, source_of

_BLOCK = 1 << 15  # draws, whose temporaries stay in the cache


def _resolved(dtype: DType | None) -> ArrayDType:
    return default_float() if dtype is None else dtype.dtype


def _drawn_as(dtype: ArrayDType) -> Any:
    return np.float64 if np.finfo(dtype).bits == 64 else np.float32


def _parts(size: Shape, dtype: ArrayDType) -> Shape:
    return (*size, 2) if dtype.kind == "c" else size


def _joined(xp: Any, parts: Any, size: Shape, dtype: ArrayDType) -> Any:
    return xp.asarray(parts.view(dtype).reshape(size) if dtype.kind == "c" else parts, dtype)


def uniform(
    xp: Any, size: Shape, low: float, high: float, dtype: DType | None, generator: Generator | None
) -> Any:
    target = _resolved(dtype)
    limits = np.finfo(target)
    if not max(-low, high, high - low) <= float(limits.max):
        raise RuntimeError(f"the range from {low} to {high} does not fit {target}")
    parts = source_of(generator).random(_parts(size, target), _drawn_as(target))
    if (low, high) != (0, 1) or limits.bits == 16:
        parts *= high - low
        parts += low
        parts = parts.astype(limits.dtype, copy=False)
        parts[parts >= high] = low  # rounding can reach the open end
    return _joined(xp, parts, size, target)


def _box_muller(source: np.random.Generator, shape: Shape) -> Any:
    """float32 normals, two from each 64 bits. Unlike NumPy's ziggurat, all its steps vectorise.

    The radius has 32 bits, so the tails reach 6.7.
    """
    out = fast.empty(shape, np.float32)
    for start in range(0, out.size, _BLOCK):
        block = out.reshape(-1)[start : start + _BLOCK]
        half = -(-len(block) // 2)
        words = source.integers(0, 2**64, half, np.uint64).astype("<u8", copy=False).view("<u4")
        radii, angles = words[:half].astype(np.float32), words[half:].astype(np.float32)
        radii += 0.5
        radii *= 2.0**-32
        np.log(radii, radii)
        radii *= -2
        np.sqrt(radii, radii)
        angles *= 2 * math.pi * 2.0**-32
        rest = len(block) - half
        np.multiply(radii[:rest], np.sin(angles[:rest]), block[half:])
        np.multiply(radii, np.cos(angles, angles), block[:half])
    return out


def normal(xp: Any, size: Shape, dtype: DType | None, generator: Generator | None) -> Any:
    target = _resolved(dtype)
    shape, source = _parts(size, target), source_of(generator)
    if _drawn_as(target) is np.float32 and math.prod(shape) >= BOX_MULLER_SIZE:
        parts = _box_muller(source, shape)
    else:
        parts = source.standard_normal(shape, _drawn_as(target))
    if target.kind == "c":
        parts *= math.sqrt(0.5)  # the two parts share a variance of 1
    return _joined(xp, parts, size, target)


def exponential(xp: Any, size: Shape, dtype: DType, generator: Generator | None) -> Any:
    """Exponential draws, never 0, since callers divide by these and take their logarithm."""
    draws = source_of(generator).standard_exponential(size, _drawn_as(dtype.dtype))
    return xp.asarray(np.maximum(draws, np.finfo(dtype.dtype).tiny), dtype.dtype)


def whole_range(dtype: DType) -> tuple[int, int]:
    """The half-open range in which `dtype` holds every whole number."""
    if dtype.dtype.kind == "b":
        return 0, 2
    if dtype.dtype.kind in "iu":
        return int(np.iinfo(dtype.dtype).min), int(np.iinfo(dtype.dtype).max) + 1
    largest = 2 ** (np.finfo(dtype.dtype).nmant + 1)
    return -largest, largest + 1


def integers(
    xp: Any, size: Shape, low: int, high: int, dtype: DType, generator: Generator | None
) -> Any:
    return xp.asarray(source_of(generator).integers(low, high, size).astype(dtype.dtype))


def permutations(xp: Any, size: Shape, dtype: DType, generator: Generator | None) -> Any:
    """An independent permutation for each row."""
    if len(size) == 1 and size[0] < 2**31 and fast.worthwhile(size[0]):
        order = random_loops.permutation(source_of(generator), size[0])
        return xp.asarray(order.astype(dtype.dtype))
    ordered = np.broadcast_to(np.arange(size[-1]), size)
    return xp.asarray(source_of(generator).permuted(ordered, axis=-1).astype(dtype.dtype, "C"))


def poisson(rates: Any, generator: Generator | None) -> Any:
    require(np, (rates >= 0) & (rates < 9e18), "rates must lie between 0 and 9e18")
    return np.asarray(source_of(generator).poisson(rates, rates.shape), rates.dtype)


def binomial(counts: Any, chances: Any, generator: Generator | None) -> Any:
    require(np, (counts >= 0) & (counts % 1 == 0), "counts must be whole and not negative")
    require(np, (chances >= 0) & (chances <= 1), "probabilities must lie between 0 and 1")
    draws = source_of(generator).binomial(counts.astype(np.int64), chances)
    return np.asarray(draws, counts.dtype)


def gamma(concentrations: Any, generator: Generator | None, inversion: bool) -> Any:
    """Never 0, since callers divide by these and take their logarithm."""
    require(np, concentrations > 0, "concentrations must be positive")
    source = source_of(generator)
    if inversion:
        from scipy.special import gammaincinv  # a slow import, which no other draw needs

        draws = gammaincinv(concentrations.astype(np.float64), source.random(concentrations.shape))
    else:
        draws = source.standard_gamma(concentrations, concentrations.shape)
    return np.asarray(np.maximum(draws, np.finfo(concentrations.dtype).tiny), concentrations.dtype)


def open_unit_interval(dtype: DType) -> tuple[float, float]:
    """The normal numbers of `dtype` that lie next to 0 and to 1, between the two."""
    limits = np.finfo(dtype.dtype)
    return float(limits.tiny), 1 - float(limits.epsneg)


def von_mises(concentrations: Any, generator: Generator | None) -> Any:
    require(np, concentrations >= 0, "concentrations must not be negative")
    draws = source_of(generator).vonmises(0.0, concentrations, concentrations.shape)
    return np.asarray(draws, concentrations.dtype)


def require(xp: Any, conditions: Any, message: str) -> None:
    if not xp.all(conditions):
        raise RuntimeError(message)


def _scaled_weights(xp: Any, weights: Any) -> Any:
    require(xp, (weights >= 0) & (weights < math.inf), "weights must be finite and not negative")
    largest = weights.max(-1, keepdims=True)
    require(xp, largest > 0, "each row needs a weight above zero")
    return weights.astype(np.float64) / largest


def categories(xp: Any, weights: Any, uniforms: Any) -> Any:
    """The category into whose share of its row's total each uniform number falls."""
    totals = _scaled_weights(xp, weights).cumsum(-1)
    totals /= totals[..., -1:].copy()
    if totals.ndim == 1:
        return xp.searchsorted(totals, uniforms, side="right")
    # A binary search in all rows at once, one bit of the answer at a time.
    count, found = weights.shape[-1], xp.zeros(uniforms.shape, np.int64)
    for bit in reversed(range((count - 1).bit_length())):
        last_skipped = xp.minimum(found + (2**bit - 1), count - 1)
        found += (xp.take_along_axis(totals, last_skipped, -1) <= uniforms) * 2**bit
    return found


def earliest(xp: Any, weights: Any, waits: Any, count: int) -> Any:
    """A draw without replacement: the first `count` of exponential clocks with these rates."""
    times = waits / _scaled_weights(xp, weights)
    require(xp, (weights > 0).sum(-1) >= count, f"each row needs {count} weights above zero")
    first = xp.argpartition(times, count - 1, -1)[..., :count]
    return xp.take_along_axis(first, xp.take_along_axis(times, first, -1).argsort(-1), -1)
