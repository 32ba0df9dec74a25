"""Nested state as JSON, with its tensors set aside as named arrays."""

from __future__ import annotations

import collections
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from opgrad._saving.files import Arrays
from opgrad_runtime.backends import Device
from opgrad_runtime.dtypes import DTYPES, DType, real_of
from opgrad_runtime.exchange import address
from opgrad_runtime.generators import Generator
from opgrad_runtime.layering import current, elements
from opgrad_runtime.memory import owner
from opgrad_runtime.modules.parameter import Parameter
from opgrad_runtime.tensor import Size, Tensor

VERSION = 1
VERSION_KEY, CONTENTS_KEY = "opgrad.version", "opgrad.contents"
COLLECTIONS = {"size": Size, "tuple": tuple, "set": set, "frozenset": frozenset}


def encode(obj: Any) -> tuple[Arrays, dict[str, str]]:
    encoder = _Encoder()
    try:
        root = encoder.value(obj, "")
    except RecursionError:
        raise ValueError("save: the object contains itself, or is nested too deeply") from None
    stored, views = _without_repeats(encoder.arrays)
    contents = {"root": root, "tensors": encoder.tensors, "views": views}
    text = json.dumps(contents, separators=(",", ":"), allow_nan=False)
    return stored, {VERSION_KEY: str(VERSION), CONTENTS_KEY: text}


class _Encoder:
    def __init__(self) -> None:
        self.arrays: Arrays = {}
        self.tensors: list[dict[str, Any]] = []
        self._numbers: dict[Tensor, int] = {}

    def value(self, value: Any, path: str) -> Any:
        def inner(key: Any, item: Any) -> Any:
            return self.value(item, f"{path}.{key}" if path else str(key))

        if isinstance(value, Tensor):
            if value not in self._numbers:
                self._numbers[value] = len(self.tensors)
                self.tensors.append(self._tensor(value, path or "tensor"))
            return {"tensor": self._numbers[value]}
        if (type(value) is np.ndarray or isinstance(value, np.generic)) and value.dtype in DTYPES:
            kind = "array" if isinstance(value, np.ndarray) else "scalar"
            return {kind: self._store(np.asarray(value), path or kind)}
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, int | float | str):
            return value
        if isinstance(value, list):
            return [inner(*pair) for pair in enumerate(value)]
        if isinstance(value, Mapping):
            kind = "ordered_dict" if isinstance(value, collections.OrderedDict) else "dict"
            return {kind: [[inner("key", key), inner(key, item)] for key, item in value.items()]}
        for kind, collection in COLLECTIONS.items():
            if isinstance(value, collection):
                return {kind: [inner(*pair) for pair in enumerate(value)]}
        if isinstance(value, complex):
            return {"complex": self.value([value.real, value.imag], path)}
        if isinstance(value, bytes):
            return {"bytes": self._store(np.frombuffer(value, np.uint8), path or "bytes")}
        if isinstance(value, DType):
            return {"dtype": value.name}
        if isinstance(value, Device):
            return {"device": str(value)}
        if isinstance(value, Generator):
            return {"generator": [str(value.device), inner("state", value.get_state())]}
        advice = "save its state_dict()" if hasattr(value, "state_dict") else "nothing is pickled"
        place = f" at {path!r}" if path else ""
        raise TypeError(f"save: cannot store the {type(value).__name__}{place}; {advice}")

    def _tensor(self, tensor: Tensor, path: str) -> dict[str, Any]:
        if current(tensor)._gate.level is not None:
            raise RuntimeError(f"save: {path} is inside a transform; detach() it, or save it after")
        data = tensor._data
        entry: dict[str, Any] = {"device": str(tensor.device)}
        if tensor.is_sparse:
            entry["indices"] = self._store(data.indices, f"{path}.indices")
            entry["values"] = self._store(data.values, f"{path}.values")
            entry |= {"shape": data.shape, "coalesced": bool(data.coalesced)}
        elif tensor.is_meta:
            entry |= {"shape": data.shape, "dtype": tensor.dtype.name}
        else:
            entry["elements"] = self._store(elements(tensor), path)
        if tensor.requires_grad:
            entry["requires_grad"] = True
        if isinstance(tensor, Parameter):
            entry["parameter"] = True
        return entry

    def _store(self, array: np.ndarray[Any, Any], path: str) -> Any:
        name = path.encode(errors="replace").decode()
        while name in self.arrays or name == "__metadata__":
            name += f"#{len(self.arrays)}"
        is_complex = array.dtype.kind == "c"  # which safetensors lacks, so it is stored as pairs
        self.arrays[name] = array[..., None].view(real_of(array.dtype)) if is_complex else array
        return {"pairs": name} if is_complex else name


def _without_repeats(arrays: Arrays) -> tuple[Arrays, dict[str, Any]]:
    """The arrays to write, and a description of those whose memory lies in one of them."""
    stored, views = {}, {}
    hosts: dict[Any, str] = {}  # the largest contiguous array of each block of memory
    seen: dict[Any, str] = {}
    for name in sorted(arrays, key=lambda n: (not arrays[n].flags.c_contiguous, -arrays[n].size)):
        array = arrays[name]
        block = id(owner(array)), array.dtype
        same = block, address(array), array.shape, array.strides
        if same in seen:
            views[name] = {"of": seen[same]}
        elif block in hosts and (place := _place_in(arrays[hosts[block]], array)):
            views[name] = {"of": hosts[block], **place}
        else:
            stored[name], seen[same] = np.asarray(array, order="C"), name
            if array.flags.c_contiguous:
                hosts.setdefault(block, name)
    return stored, views


def _place_in(host: np.ndarray[Any, Any], array: np.ndarray[Any, Any]) -> dict[str, Any] | None:
    (start, end), (low, high) = byte_bounds(host), byte_bounds(array)
    if not array.size or low < start or high > end:
        return None
    return {"offset": address(array) - start, "shape": array.shape, "strides": array.strides}
