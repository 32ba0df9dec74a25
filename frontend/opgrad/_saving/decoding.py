"""Nested state from its JSON and arrays. Only the types named here can ever be built."""

from __future__ import annotations

import collections
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

import opgrad
from opgrad._saving import sharing
from opgrad._saving.container import CHECKSUM_KEY, Arrays, Unreadable
from opgrad._saving.encoding import COLLECTIONS, CONTENTS_KEY, VERSION, VERSION_KEY
from opgrad_modules.parameter import Parameter
from opgrad_runtime.base.dtypes import NAMED, complex_of
from opgrad_runtime.methods.subclasses import is_internal
from opgrad_runtime.tensor.tensor import Tensor


def decode(arrays: Arrays, metadata: dict[str, str], map_location: Any) -> Any:
    if metadata.keys().isdisjoint((VERSION_KEY, CONTENTS_KEY, CHECKSUM_KEY)):
        tensors = {name: opgrad.from_numpy(array) for name, array in arrays.items()}
        return {name: placed(tensor, "cpu", map_location) for name, tensor in tensors.items()}
    try:
        if (version := int(metadata[VERSION_KEY])) > VERSION:
            raise Unreadable(
                f"it has format version {version}, and this opgrad reads up to {VERSION}; "
                "upgrade opgrad"
            )
        if version != 1 and CHECKSUM_KEY not in metadata:
            raise Unreadable("it is damaged: its checksum is missing")
        contents = json.loads(metadata[CONTENTS_KEY])
        sharing.share(arrays, contents["views"], contents.get("blocks", []))
        return _Decoder(arrays, contents["tensors"], map_location).value(contents["root"])
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise Unreadable(f"its description of its contents is damaged ({error!r})") from error


def placed(tensor: Tensor, saved: str, map_location: Any) -> Tensor:
    target = saved if map_location is None else map_location
    if isinstance(map_location, Mapping):
        target = map_location.get(saved, saved)
    elif callable(map_location):
        moved: Tensor | None = map_location(tensor, saved)
        if moved is not None:
            return moved
        target = saved
    try:
        return tensor if tensor.is_meta else tensor.to(target)
    except RuntimeError as error:
        raise Unreadable(f"{error}; to load on the CPU, pass map_location='cpu'") from error


class _Decoder:
    def __init__(self, arrays: Arrays, tensors: list[dict[str, Any]], map_location: Any) -> None:
        self._arrays, self._map_location = arrays, map_location
        self._entries = tensors
        self._made: dict[int, Tensor] = {}

    def value(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((kind, body),) = value.items()
        match kind:
            case "tensor":
                if body not in self._made:
                    self._made[body] = self._tensor(self._entries[body])
                    self._set_attributes(self._made[body], self._entries[body])
                return self._made[body]
            case "dict":
                return dict(self.value(body))
            case "ordered_dict":
                return collections.OrderedDict(self.value(body))
            case "array":
                return self._array(body)
            case "scalar":
                return self._array(body)[()]
            case "bytes":
                return self._array(body).tobytes()
            case "float":
                return float(body)
            case "complex":
                return complex(*self.value(body))
            case "dtype":
                return NAMED[body]
            case "device":
                return opgrad.device(body)
            case "generator":
                state = self._array(self._entries[body[1]["tensor"]]["elements"])
                return opgrad.Generator(body[0]).set_state(opgrad.from_numpy(state))
        return COLLECTIONS[kind](self.value(body))

    def _set_attributes(self, tensor: Tensor, entry: dict[str, Any]) -> None:
        for name, value in entry.get("attributes", {}).items():
            if is_internal(name):
                raise ValueError(f"a file cannot set {name}")
            vars(tensor)[name] = self.value(value)

    def _array(self, stored: Any) -> np.ndarray[Any, Any]:
        if isinstance(stored, str):
            return self._arrays[stored]
        pairs = self._arrays[stored["pairs"]]
        return pairs.view(complex_of(pairs.dtype))[..., 0]

    def _tensor(self, entry: dict[str, Any]) -> Tensor:
        if "elements" in entry:
            tensor = opgrad.from_numpy(self._array(entry["elements"]))
            tensor._aliased = True
        elif "indices" in entry:
            parts = [opgrad.from_numpy(self._array(entry[key])) for key in ("indices", "values")]
            tensor = opgrad.sparse_coo_tensor(parts[0], parts[1], entry["shape"])
            tensor = tensor.coalesce() if entry["coalesced"] else tensor
        else:
            tensor = opgrad.empty(entry["shape"], dtype=NAMED[entry["dtype"]], device="meta")
        tensor = placed(tensor, entry["device"], self._map_location)
        wanted = bool(entry.get("requires_grad"))
        return (
            Parameter(tensor, wanted) if entry.get("parameter") else tensor.requires_grad_(wanted)
        )
