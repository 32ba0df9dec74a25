"""The weights of each mode of `interpolate`."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from opgrad_runtime.base.backends import Shape
from opgrad_runtime.kernels.spatial import pooling, sliding
from opgrad_runtime.kernels.spatial.resampling import Taps

_UNFILTERED = ("nearest", "nearest-exact", "area")
# For each filter, the number of dimensions that it takes and the distance at which it ends.
_FILTERS = {
    "linear": (1, 1),
    "bilinear": (2, 1),
    "trilinear": (3, 1),
    "bicubic": (2, 2),
    "lanczos": (2, 3),
}


def _filter(mode: str, distance: Any, antialias: bool) -> Any:
    if mode == "lanczos":
        return np.where(distance < 3, np.sinc(distance) * np.sinc(distance / 3), 0)
    if mode != "bicubic":
        return np.maximum(1 - distance, 0)
    slope = -0.5 if antialias else -0.75  # of Keys's cubic, at a distance of 1
    near = ((slope + 2) * distance - (slope + 3)) * distance**2 + 1
    far = slope * (distance - 1) * (distance - 2) ** 2
    return np.select([distance < 1, distance < 2], [near, far])


def _taps(
    length: int, count: int, factor: float | None, mode: str, corners: bool, antialias: bool
) -> Taps:
    if mode == "area":
        averages: Taps = pooling.adaptive_averages((length,), (count,))[0]
        return averages
    outputs = np.arange(count)[:, None]
    if count == length and (antialias or mode.endswith("linear")):
        factor = None  # these leave alone a dimension whose length stays
    step = 1 / factor if factor else length / count
    if mode in _UNFILTERED:
        # Single precision settles which neighbour an output on a boundary takes, as in PyTorch.
        rough = (outputs + 0.5 * (mode != "nearest")).astype(np.float32) * np.float32(step)
        return Taps.of_table(length, np.minimum(rough.astype(np.int64), length - 1), 1)
    if corners:
        step = (length - 1) / (count - 1) if count > 1 else 0
    centres = outputs * step if corners and not antialias else (outputs + 0.5) * step - 0.5
    stretch = max(step, 1) if antialias else 1
    reach = math.ceil(_FILTERS[mode][1] * stretch)
    places = np.floor(centres).astype(np.int64) + np.arange(1 - reach, reach + 1)
    weights = _filter(mode, abs(places - centres) / stretch, antialias)
    if antialias:  # taps outside are dropped, where otherwise they repeat the border
        weights = weights * ((places >= 0) & (places < length))
        weights /= weights.sum(1, keepdims=True)
    return Taps.of_table(length, places.clip(0, length - 1), weights)


@sliding.remembered
def _maps(axes: tuple[tuple[Any, ...], ...], *options: Any) -> tuple[Taps, ...]:
    return tuple([_taps(*axis, *options) for axis in axes])


def _each(name: str, value: Any, rank: int) -> tuple[Any, ...]:
    values = tuple(value) if isinstance(value, tuple | list) else (value,) * rank
    if len(values) != rank:
        raise ValueError(f"`{name}` must have {rank} numbers for this input, got {values}")
    return values


def _check_mode(mode: str, rank: int, align_corners: bool | None, antialias: bool) -> None:
    if mode in _UNFILTERED:
        if align_corners is not None:
            raise ValueError(f"mode {mode!r} takes no `align_corners`")
    elif mode not in _FILTERS:
        raise NotImplementedError(f"`mode` must be one of {[*_UNFILTERED, *_FILTERS]}: {mode!r}")
    elif rank != _FILTERS[mode][0]:
        raise NotImplementedError(
            f"mode {mode!r} takes {_FILTERS[mode][0] + 2} dimensions, got {rank + 2}"
        )
    if antialias and mode not in ("bilinear", "bicubic", "lanczos"):
        raise ValueError(f"`antialias` needs 'bilinear', 'bicubic' or 'lanczos', got {mode!r}")
    if mode == "lanczos" and (align_corners or not antialias):
        raise ValueError("mode 'lanczos' needs antialias=True, and cannot align corners")


def maps(
    shape: Shape,
    size: Any,
    scale_factor: Any,
    mode: str,
    align_corners: bool | None,
    recompute: bool | None,
    antialias: bool,
) -> tuple[Taps, ...]:
    rank = len(shape) - 2
    if not 1 <= rank <= 3:
        raise NotImplementedError(f"expected 3 to 5 dimensions, got shape {tuple(shape)}")
    _check_mode(mode, rank, align_corners, antialias)
    if (size is None) == (scale_factor is None):
        raise ValueError("give exactly one of `size` and `scale_factor`")
    source = sliding.filled(shape, rank)
    factors: tuple[Any, ...] = (None,) * rank
    if size is None:
        given = tuple(map(float, _each("scale_factor", scale_factor, rank)))
        size = [int(n * factor) for n, factor in zip(source, given, strict=True)]
        factors = factors if recompute else given
    elif recompute:
        raise ValueError("`recompute_scale_factor` needs a `scale_factor`, not a `size`")
    target = tuple(map(operator.index, _each("size", size, rank)))
    axes = zip(source, sliding.per_dimension("size", target, rank, 1), factors, strict=True)
    return _maps(tuple(axes), mode, bool(align_corners), antialias)
