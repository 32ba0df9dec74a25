"""Nested state as JSON, with its tensors set aside as named arrays."""

from __future__ import annotations

import collections
import json
import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from opgrad._saving import sharing
from opgrad._saving.container import Arrays
from opgrad_modules.parameter import Parameter
from opgrad_runtime.base.backends import Device
from opgrad_runtime.base.dtypes import DTYPES, DType, real_of
from opgrad_runtime.methods.subclasses import is_internal
from opgrad_runtime.tensor.generators import Generator
from opgrad_runtime.tensor.tensor import Size, Tensor
from opgrad_runtime.tensor.unwrapping import current, elements

VERSION = 2
VERSION_KEY, CONTENTS_KEY = "opgrad.version", "opgrad.contents"
COLLECTIONS = {"size": Size, "tuple": tuple, "set": set, "frozenset": frozenset}


def encode(obj: Any) -> tuple[Arrays, dict[str, str]]:
    encoder = _Encoder()
    try:
        root = encoder.value(obj, "")
    except RecursionError:
        raise ValueError("save: the object contains itself, or is nested too deeply") from None
    if encoder.left_out:
        names = ", ".join(encoder.left_out[:5]) + ", ..." * (len(encoder.left_out) > 5)
        warnings.warn(f"save: left out attributes that are not plain data: {names}", stacklevel=3)
    stored, views = sharing.without_repeats(encoder.arrays)
    blocks = sharing.overlaps(stored)
    contents = {"root": root, "tensors": encoder.tensors, "views": views, "blocks": blocks}
    text = json.dumps(contents, separators=(",", ":"), allow_nan=False)
    return stored, {VERSION_KEY: str(VERSION), CONTENTS_KEY: text}


class _Encoder:
    def __init__(self) -> None:
        self.arrays: Arrays = {}
        self.tensors: list[dict[str, Any]] = []
        self.left_out: list[str] = []
        self._numbers: dict[Tensor, int] = {}

    def value(self, value: Any, path: str) -> Any:
        def inner(key: Any, item: Any) -> Any:
            return self.value(item, f"{path}.{key}" if path else str(key))

        if isinstance(value, Tensor):
            if value not in self._numbers:
                self._numbers[value] = len(self.tensors)
                self.tensors.append(entry := self._tensor(value, path or "tensor"))
                if attributes := self._attributes(value, path or "tensor"):
                    entry["attributes"] = attributes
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
        if current(tensor)._tag.level is not None:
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

    def _attributes(self, tensor: Tensor, path: str) -> dict[str, Any]:
        """Encode a tensor's attributes.

        One that cannot be saved, such as a function, is no error.
        """
        found = {}
        for name, value in vars(tensor).items():
            if is_internal(name):
                continue
            arrays, tensors = len(self.arrays), len(self.tensors)
            try:
                found[name] = self.value(value, f"{path}.{name}")
            except (TypeError, RecursionError):
                self.left_out.append(f"{path}.{name}")
                while len(self.arrays) > arrays:
                    self.arrays.popitem()
                while len(self._numbers) > tensors:
                    self._numbers.popitem()
                del self.tensors[tensors:]
        return found

    def _store(self, array: np.ndarray[Any, Any], path: str) -> Any:
        name = path.encode(errors="replace").decode()
        while name in self.arrays or name == "__metadata__":
            name += f"#{len(self.arrays)}"
        is_complex = array.dtype.kind == "c"  # which safetensors lacks, so it is stored as pairs
        self.arrays[name] = array[..., None].view(real_of(array.dtype)) if is_complex else array
        return {"pairs": name} if is_complex else name
