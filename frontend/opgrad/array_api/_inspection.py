"""What the namespace tells of its dtypes and devices."""

from __future__ import annotations

from typing import Any

import numpy as np

import opgrad
from opgrad.numpy._dtypes import ARRAY_TYPES

DTYPES = {each.name: each for each in ARRAY_TYPES.values()}


class Info:
    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> opgrad.device:
        return opgrad.device("cpu")

    def devices(self) -> tuple[opgrad.device, ...]:
        return tuple(map(opgrad.device, ("cpu", "cuda")[: 1 + opgrad.cuda.is_available()]))

    def default_dtypes(self, *, device: Any = None) -> dict[str, Any]:
        names = {"real floating": "float64", "complex floating": "complex128"}
        names |= {"integral": "int64", "indexing": "int64"}
        return {kind: DTYPES[name] for kind, name in names.items()}

    def dtypes(self, *, device: Any = None, kind: Any = None) -> dict[str, Any]:
        return {
            name: each
            for name, each in DTYPES.items()
            if name != "float16" and (kind is None or np.isdtype(each.dtype, kind))
        }
