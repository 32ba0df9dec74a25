"""Registers the array code of the built-in backends, which are defined in the layer below."""

from __future__ import annotations

import importlib
from typing import Any

from opgrad_runtime.arrays import pointwise
from opgrad_runtime.base.backends import CPU, CUDA


def _load_cuda() -> Any:
    from opgrad_runtime.arrays.cuda.namespace import Arrays

    return Arrays(_working_cupy(), importlib.import_module("cupyx"))


def _run_on_cuda(*args: Any, **options: Any) -> list[Any] | None:
    from opgrad_runtime.arrays.cuda import elementwise

    return elementwise.run(CUDA.load(), *args, **options)


def _working_cupy() -> Any:
    try:
        cupy = importlib.import_module("cupy")
    except Exception as error:  # a broken installation fails in many ways
        raise RuntimeError(
            f"the device cuda needs CuPy, which does not load ({error}); "
            "install opgrad's extra `cuda12` or `cuda13`, whichever matches the driver"
        ) from error
    # `Arrays` covers where 14.3 departs from NumPy. Earlier versions depart in more places.
    if tuple(map(int, cupy.__version__.split(".")[:2])) < (14, 3):
        raise RuntimeError(f"the device cuda needs CuPy 14.3 or later, not {cupy.__version__}")
    try:
        cause = None if cupy.cuda.runtime.getDeviceCount() else "the driver lists none"
    except Exception as error:
        cause = str(error)
    if cause is not None:
        raise RuntimeError(f"the device cuda needs a GPU, and CuPy finds none: {cause}")
    return cupy


CPU.run_fused = pointwise.run
CUDA.loader, CUDA.run_fused = _load_cuda, _run_on_cuda
