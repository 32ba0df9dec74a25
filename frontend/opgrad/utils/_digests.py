"""Small summaries of values, which tell whether a second run has repeated the first."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from opgrad_runtime.base.backends import PAYLOADS
from opgrad_runtime.base.state import quiet
from opgrad_runtime.tensor.tensor import Tensor

_COLUMNS = 61  # a prime, so that few tensors repeat with this period


class _Summary(NamedTuple):
    spec: tuple[Any, ...]
    sample: Any  # evenly spread elements
    sums: Any  # which cover every element
    rows: int


def digest(value: Any) -> list[Any]:
    """One entry for each array or option in the nested tuples and lists of `value`."""
    return quiet().run(lambda: [*_entries(value)])


def _entries(value: Any) -> Iterator[Any]:
    if isinstance(value, Tensor):
        value = value._data
    if isinstance(value, tuple | list):
        for each in value:
            yield from _entries(each)
    elif isinstance(value, np.generic):
        yield _summary(np.asarray(value), np.asarray)
    elif type(value) in PAYLOADS and hasattr(value, "strides"):
        yield _summary(value, PAYLOADS[type(value)].to_host)
    else:
        yield repr(value) if isinstance(value, int | float | complex | str) else type(value)


def _summary(array: Any, to_host: Callable[[Any], Any]) -> _Summary:
    spec, kind = (array.shape, array.dtype), array.dtype.kind
    if kind not in "biufc":
        return _Summary(spec, np.zeros(0), np.zeros(0), 1)
    flat = array.ravel("K") if type(array) is np.ndarray else array.reshape(-1)
    rows, wide = flat.size // _COLUMNS, {"f": np.float64, "c": np.complex128}.get(kind, np.int64)
    if rows < 2:
        return _Summary(spec, np.array(to_host(flat)), np.zeros(0), 1)
    sums = flat[: rows * _COLUMNS].reshape(rows, _COLUMNS).sum(axis=0, dtype=wide)
    sample = np.concatenate([to_host(flat[::rows]), to_host(flat[rows * _COLUMNS :])])
    return _Summary(spec, sample, to_host(sums), rows)


def agree(first: list[Any], second: list[Any]) -> bool:
    return len(first) == len(second) and quiet().run(lambda: all(map(_same, first, second)))


def _same(one: Any, other: Any) -> bool:
    if not (isinstance(one, _Summary) and isinstance(other, _Summary)):
        return type(one) is type(other) and bool(one == other)
    if one.spec != other.spec:
        return False
    if np.array_equal(one.sample, other.sample) and np.array_equal(one.sums, other.sums):
        return True
    if one.sample.dtype.kind not in "fc":
        return False
    # Sums may round differently from run to run.
    scale = max(_largest(one.sample), _largest(one.sums) / one.rows)
    slack = float(np.finfo(one.sample.dtype).eps) ** 0.5 * scale
    return np.allclose(one.sample, other.sample, 0, slack, equal_nan=True) and np.allclose(
        one.sums, other.sums, 0, slack * one.rows**0.5, equal_nan=True
    )


def _largest(values: Any) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))
