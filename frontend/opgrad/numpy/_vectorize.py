"""A function of scalars as a function of arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

import opgrad


def vectorize(
    pyfunc: Callable[..., Any], otypes: Any = None, *, excluded: Collection[int | str] = ()
) -> Callable[..., Any]:
    """As `numpy.vectorize`, without `signature`. It calls `pyfunc` once for each element."""

    @functools.wraps(pyfunc)
    def vectorized(*args: Any, **options: Any) -> Any:
        xp: Any = opgrad.numpy
        given: dict[Any, Any] = {**dict(enumerate(args)), **options}
        keys = [key for key in given if key not in excluded]
        arrays = xp.broadcast_arrays(*(given[key] for key in keys))
        results = []
        for position in np.ndindex(arrays[0].shape):
            given.update((key, array[position]) for key, array in zip(keys, arrays, strict=True))
            values = [*given.values()]
            results.append(pyfunc(*values[: len(args)], **{key: given[key] for key in options}))
        several = bool(results) and isinstance(results[0], tuple)
        columns = [*zip(*results, strict=True)] if several else [results]
        dtypes = otypes or [xp.asarray(column[0]).dtype for column in columns]
        pairs = zip(columns, dtypes, strict=True)
        made = [xp.array(column, dtype).reshape(arrays[0].shape) for column, dtype in pairs]
        return tuple(made) if several else made[0]

    return vectorized
