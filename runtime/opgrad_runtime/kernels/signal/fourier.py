"""Discrete Fourier transforms: reading their arguments, and the arrays that go with them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from opgrad_runtime.arrays import fast
from opgrad_runtime.arrays.policy import limits
from opgrad_runtime.base.backends import Shape

_OPPOSITE = {"backward": "forward", "forward": "backward", "ortho": "ortho"}


def transform(xp: Any, name: str, array: Any, lengths: Any, dims: Shape, norm: str) -> Any:
    """SciPy's routine on the CPU, which unlike NumPy's vectorises across a batch."""
    if xp is not np:
        return getattr(xp.fft, name)(array, lengths, dims, norm)
    import scipy.fft

    workers = fast.get_num_threads() if array.size >= limits.large else 1
    return getattr(scipy.fft, name)(array, lengths, dims, norm, workers=workers)


def complete(xp: Any, array: Any, dims: Shape, norm: str, inverse: bool) -> Any:
    """The transform with both halves of the spectrum."""
    if xp is not np or array.dtype.kind == "c" or len(dims) != 1 or array.size < limits.large:
        return transform(xp, "ifftn" if inverse else "fftn", array, None, dims, norm)
    # SciPy mirrors a real signal's half element by element, which takes longer than finding it.
    half = transform(np, "rfftn", array, None, dims, opposite(norm) if inverse else norm)
    whole = fast.empty(array.shape, half.dtype)
    half, lines = half.swapaxes(dims[0], -1), whole.swapaxes(dims[0], -1)
    known = half.shape[-1]
    low, high = lines[..., :known], lines[..., known:]
    low[...], high[...] = half, half[..., high.shape[-1] : 0 : -1]
    mirrored = (low if inverse else high).imag
    np.subtract(0, mirrored, out=mirrored)
    return whole


def normalisation(norm: str | None) -> str:
    if norm is not None and norm not in _OPPOSITE:
        raise RuntimeError(f'`norm` must be "backward", "forward" or "ortho", got {norm!r}')
    return norm or "backward"


def opposite(norm: str | None) -> str:
    """The normalisation under which the inverse transform is the adjoint."""
    return _OPPOSITE[normalisation(norm)]


def extent(
    shape: Shape, sizes: Sequence[int | None] | None, dims: Sequence[int] | None, halved: bool
) -> tuple[Shape, Shape]:
    """The dimensions to transform and the signal's length in each.

    If `halved`, the last of them holds only the first half of a Hermitian signal.
    """
    rank = len(shape)
    if dims is None:
        dims = range(0 if sizes is None else rank - len(sizes), rank)
    if not all(0 <= dim < rank for dim in dims):
        raise IndexError(f"the shape {tuple(shape)} has too few dimensions for this transform")
    if sizes is not None and len(sizes) != len(dims):
        raise RuntimeError(f"there are {len(sizes)} lengths for {len(dims)} dimensions")
    lengths = [shape[dim] for dim in dims]
    if halved and lengths:
        lengths[-1] = 2 * (lengths[-1] - 1)
    for at, size in enumerate(sizes or ()):
        lengths[at] = lengths[at] if size is None or size == -1 else size
    if min(lengths, default=1) < 1:
        raise RuntimeError(f"a transform needs at least one point, got lengths {lengths}")
    return tuple(dims), tuple(lengths)


def with_lengths(shape: Shape, dims: Sequence[int], lengths: Sequence[int]) -> Shape:
    changed = dict(zip(dims, lengths, strict=True))
    return tuple(changed.get(dim, length) for dim, length in enumerate(shape))


def overlap(first: Shape, second: Shape) -> tuple[slice, ...]:
    return tuple(slice(min(pair)) for pair in zip(first, second, strict=True))
