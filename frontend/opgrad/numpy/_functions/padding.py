"""Padding."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import opgrad
from opgrad.numpy._functions import creation, reductions, statistics
from opgrad.numpy._operands import (
    UnsupportedError,
    as_tensor,
    cast,
    concrete,
    kind,
    require,
    sliced,
)
from opgrad_runtime.tensor.tensor import Tensor

_STATISTICS: dict[str, Callable[..., Tensor]] = {
    "maximum": reductions.max,
    "minimum": reductions.min,
    "mean": reductions.mean,
    "median": statistics.median,
}
_OPTIONS = {"constant": "constant_values", "linear_ramp": "end_values"}
_OPTIONS |= dict.fromkeys(_STATISTICS, "stat_length")
_OPTIONS |= dict.fromkeys(("reflect", "symmetric"), "reflect_type")


def _copied(a: Tensor, axis: int, widths: Any, mode: Any, is_odd: bool) -> Tensor:
    if is_odd and max(widths) > a.shape[axis] - (mode == "reflect"):
        raise UnsupportedError("reflect_type='odd' with more than one reflection")
    padded = a.index_select(axis, as_tensor(np.pad(np.arange(a.shape[axis]), widths, mode)))
    if not is_odd:
        return padded
    before, _, after = padded.split([widths[0], a.shape[axis], widths[1]], axis)
    first, last = a.narrow(axis, 0, 1), a.narrow(axis, -1, 1)
    return opgrad.cat([2 * first - before, a, 2 * last - after], axis)


def _margin(a: Tensor, axis: int, width: int, mode: str, setting: Any, is_end: bool) -> Tensor:
    shape = (*a.shape[:axis], width, *a.shape[axis + 1 :])
    if mode == "linear_ramp":
        edge = a.select(axis, -is_end)
        ramp: Tensor = creation.linspace(setting, edge, width, False, dtype=a.dtype, axis=axis)
        return ramp.flip(axis) if is_end else ramp
    if mode in _STATISTICS:
        count = int(setting)
        near = sliced(
            a, axis, slice(max(a.shape[axis] - count, 0), None) if is_end else slice(count)
        )
        setting = _STATISTICS[mode](near, axis, keepdims=True)
        setting = setting.round() if kind(a) in "ui" and kind(setting) == "f" else setting
    return cast(setting, a.dtype).to(a.device).expand(shape)


def pad(
    array: Tensor,
    pad_width: Any,
    mode: str = "constant",
    *,
    constant_values: Any = None,
    end_values: Any = None,
    stat_length: Any = None,
    reflect_type: Any = None,
) -> Tensor:
    given = {
        "constant_values": constant_values,
        "end_values": end_values,
        "stat_length": stat_length,
        "reflect_type": reflect_type,
    }
    require("mode", mode, *_OPTIONS, "edge", "wrap", "empty")
    if isinstance(pad_width, dict):
        raise UnsupportedError("a dict as `pad_width`")
    setting = given.pop(_OPTIONS.get(mode, ""), None)
    if extra := [name for name, value in given.items() if value is not None]:
        raise ValueError(f"pad: mode {mode!r} does not take `{extra[0]}`")
    widths = np.broadcast_to(concrete(pad_width), (array.ndim, 2))
    if widths.dtype.kind not in "ui" or (widths < 0).any():
        raise ValueError(f"pad: the widths must be integers that are not negative, got {pad_width}")
    if mode in ("edge", "wrap", "reflect", "symmetric"):
        for axis, pair in enumerate(widths.tolist()):
            array = _copied(array, axis, pair, mode, setting == "odd") if any(pair) else array
        return array
    default = max(array.shape, default=0) if mode in _STATISTICS else 0
    settings = as_tensor(default if setting is None else setting).expand(array.ndim, 2)
    for axis, pair in enumerate(widths.tolist()):
        if any(pair):
            before, after = (
                _margin(array, axis, pair[end], mode, settings[axis, end], bool(end))
                for end in (0, 1)
            )
            array = opgrad.cat([before, array, after], axis)
    return array
