"""The allow-list: each name that a file from `torch.save` may use, and what is built for it."""

from __future__ import annotations

import collections
import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

import opgrad
from opgrad._saving import pickles
from opgrad._saving.container import Unreadable
from opgrad._saving.decoding import placed
from opgrad._saving.pickles import Name
from opgrad._saving.sharing import within
from opgrad_modules.parameter import Parameter
from opgrad_runtime.base.dtypes import DTYPES, NAMED, DType
from opgrad_runtime.tensor.tensor import Size, Tensor

_STORAGES = {
    f"torch.{kind}Storage": np.dtype(code)
    for kind, code in {
        **{"Bool": "?", "Byte": "u1", "Char": "i1", "Short": "i2", "Int": "i4", "Long": "i8"},
        **{"Half": "f2", "Float": "f4", "Double": "f8", "ComplexFloat": "c8"},
        **{"ComplexDouble": "c16", "storage.Untyped": "u1"},
    }.items()
}
_TENSOR_CLASSES = "torch.Tensor", "torch.nn.parameter.Parameter"
_NUMPY_CODES = {dtype.str[1:]: dtype for dtype in DTYPES}
# What to say of a name that is refused, by a part of it in lower case.
_ADVICE = {
    "bfloat16": "tensors cannot hold bfloat16; convert them with float() before saving",
    "float8": "tensors cannot hold 8-bit floats; convert them with float() before saving",
    "qtensor": "tensors cannot be quantised; dequantize() them before saving",
    "torch.nn.modules.": "it holds a whole module; save its state_dict()",
    "torch.optim.": "it holds a whole optimiser or scheduler; save its state_dict()",
    "": "only tensors and plain data load; of a whole module, save its state_dict()",
}


@dataclasses.dataclass(frozen=True, eq=False)
class Storage:
    elements: np.ndarray[Any, Any]
    device: str


class Builder(pickles.Interpreter):
    """`memory` gives a storage's elements, and `spend` hears of the bytes that a call may take."""

    def __init__(
        self,
        memory: Callable[[str, np.dtype[Any], int], np.ndarray[Any, Any]],
        spend: Callable[[int], None],
        map_location: Any,
    ) -> None:
        self._memory, self._spend, self._map_location = memory, spend, map_location
        self._unfilled: dict[int, np.ndarray[Any, Any]] = {}
        self._calls: dict[str, Callable[..., Any]] = {
            "torch._utils._rebuild_tensor": self._tensor,
            "torch._utils._rebuild_tensor_v2": self._tensor,
            "torch._utils._rebuild_tensor_v3": self._tensor_with_dtype,
            "torch._utils._rebuild_meta_tensor_no_storage": _meta_tensor,
            "torch._utils._rebuild_sparse_tensor": self._sparse_tensor,
            "torch._utils._rebuild_parameter": self._parameter,
            "torch._utils._rebuild_parameter_with_state": self._parameter,
            "torch._tensor._rebuild_from_type_v2": self._tensor_with_attributes,
            "torch.serialization._get_layout": lambda name: Name(_checked(name, str)),
            "torch.Size": lambda sizes: Size(_whole_numbers(sizes)),
            "torch.device": lambda kind, index=None: opgrad.device(_checked(kind, str), index),
            "collections.OrderedDict": lambda pairs=(): collections.OrderedDict(
                pickles.keyed(_items(pairs))
            ),
            "collections.Counter": lambda counts: collections.Counter(_checked(counts, dict)),
            "builtins.set": lambda items=(): set(map(pickles.as_key, _items(items))),
            "builtins.frozenset": lambda items=(): frozenset(map(pickles.as_key, _items(items))),
            "builtins.complex": lambda real, imag: complex(
                _checked(real, float), _checked(imag, float)
            ),
            "builtins.bytes": lambda: b"",
            "builtins.bytearray": lambda contents=b"": bytearray(_checked(contents, bytes)),
            "_codecs.encode": _latin1,
            "numpy.dtype": _numpy_dtype,
            "numpy._core.multiarray.scalar": _numpy_scalar,
            "numpy._core.multiarray._reconstruct": self._numpy_array,
        }

    def find(self, name: str) -> Any:
        name = name.replace("__builtin__.", "builtins.").replace("numpy.core.", "numpy._core.")
        name = name.replace("torch.cuda.", "torch.") if name.endswith("Storage") else name
        if name in self._calls or name in (*_STORAGES, *_TENSOR_CLASSES, "numpy.ndarray"):
            return Name(name, self._calls.get(name))
        if name.startswith("torch.") and name.removeprefix("torch.") in NAMED:
            return NAMED[name.removeprefix("torch.")]
        advice = next(text for part, text in _ADVICE.items() if part in name.lower())
        raise Unreadable(f"it uses {name[:200]!r}, which is not allowed: {advice}")

    def call(self, name: Name, arguments: tuple[Any, ...]) -> Any:
        if name.call is None:
            raise Unreadable(f"it calls {name.text}, which is not allowed")
        # A pickle can pass one large value to many calls, each of which copies it.
        sized = (str, bytes, tuple, list, dict)
        self._spend(sum(len(each) for each in arguments if isinstance(each, sized)))
        return name.call(*arguments)

    def persistent(self, description: Any) -> Storage:
        if _items(description)[0] == "module":  # the older format stores a class's source this way
            raise Unreadable(_ADVICE["torch.nn.modules."])
        _, kind, key, device, count, *view = description
        if view and view != [None]:
            raise Unreadable("it holds a view of a storage, as before PyTorch 0.4; save it again")
        dtype = _STORAGES[_checked(kind, Name).text]
        elements = self._memory(_checked(key, str), dtype, *_whole_numbers([count]))
        return Storage(elements, _checked(device, str))

    def set_state(self, target: Any, state: Any) -> None:
        if type(target) is collections.OrderedDict and list(_checked(state, dict)) == ["_metadata"]:
            vars(target).update(state)
        elif isinstance(target, np.dtype):
            if _items(state)[1] not in ("<", "|"):
                raise Unreadable("it holds a big-endian NumPy array")
        elif self._unfilled.pop(id(target), None) is not None:
            _, shape, dtype, is_column_major, contents = _items(state)
            self._spend(len(_checked(contents, bytes)))
            if math.prod(_whole_numbers(shape)) * _checked(dtype, np.dtype).itemsize != len(
                contents
            ):
                raise ValueError("a NumPy array does not fill its shape")
            target.__setstate__((1, shape, dtype, is_column_major is True, contents))
        else:
            raise Unreadable(
                f"it sets the state of a {type(target).__name__}, which is not allowed"
            )

    def _numpy_array(self, *_: Any) -> np.ndarray[Any, Any]:
        array = np.empty(0, np.uint8)
        self._unfilled[id(array)] = array
        return array

    def _tensor(
        self,
        storage: Any,
        offset: Any,
        shape: Any,
        strides: Any,
        requires_grad: Any = False,
        hooks: Any = None,
        flags: Any = None,
    ) -> Tensor:
        elements = _checked(storage, Storage).elements
        shape, strides = _whole_numbers(shape), _whole_numbers(strides)
        if 0 in shape:
            array = np.empty(shape, elements.dtype)
        else:
            start, *steps = (
                each * elements.itemsize for each in (*_whole_numbers([offset]), *strides)
            )
            array = within(elements, elements.dtype, shape, {"offset": start, "strides": steps})
        for flag, is_set in _checked({} if flags is None else flags, dict).items():
            if is_set is True:  # PyTorch defers these two operations
                self._spend(array.nbytes)
                array = np.asarray({"conj": np.conjugate, "neg": np.negative}[flag](array))
        tensor = opgrad.from_numpy(array)
        tensor._aliased = True
        return placed(tensor, storage.device, self._map_location).requires_grad_(
            requires_grad is True
        )

    def _tensor_with_dtype(
        self,
        storage: Any,
        offset: Any,
        shape: Any,
        strides: Any,
        requires_grad: Any,
        hooks: Any,
        dtype: Any,
        flags: Any = None,
    ) -> Tensor:
        elements = _checked(storage, Storage).elements.view(_checked(dtype, DType).dtype)
        return self._tensor(
            Storage(elements, storage.device), offset, shape, strides, requires_grad, hooks, flags
        )

    def _sparse_tensor(self, layout: Any, parts: Any) -> Tensor:
        if _checked(layout, Name).text != "torch.sparse_coo":
            raise Unreadable(f"it holds a tensor of layout {layout.text[:50]}; convert it to COO")
        indices, values, shape, *flags = _items(parts)
        for each in (indices, values):
            self._spend(_checked(each, Tensor).numel() * each.element_size())
        tensor = opgrad.sparse_coo_tensor(indices, values.detach(), _whole_numbers(shape))
        tensor = tensor.coalesce() if flags and flags[0] is True else tensor
        return tensor.requires_grad_(values.requires_grad)

    def _parameter(self, data: Any, requires_grad: Any, hooks: Any, state: Any = None) -> Tensor:
        parameter = Parameter(_checked(data, Tensor), requires_grad is True)
        return self._with_attributes(parameter, state)

    def _tensor_with_attributes(self, build: Any, kind: Any, arguments: Any, state: Any) -> Tensor:
        if _checked(kind, Name).text not in _TENSOR_CLASSES:
            raise ValueError(f"{kind.text} is no class of tensors")
        tensor = self.call(_checked(build, Name), _checked(arguments, tuple))
        return self._with_attributes(_checked(tensor, Tensor), state)

    def _with_attributes(self, tensor: Tensor, state: Any) -> Tensor:
        for name, value in _checked({} if state is None else state, dict).items():
            if hasattr(type(tensor), _checked(name, str)):
                raise Unreadable(f"it sets a tensor's {name}, which is not allowed")
            vars(tensor)[name] = value
        return tensor


def _checked(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"expected a {kind.__name__}, got a {type(value).__name__}")
    return value


def _items(value: Any) -> Any:
    return value if isinstance(value, list) else _checked(value, tuple)


def _whole_numbers(values: Any) -> tuple[int, ...]:
    if len(_items(values)) > 64 or not all(
        type(each) is int and 0 <= each < 2**63 for each in values
    ):
        raise ValueError("a size, stride or offset is out of range")
    return tuple(values)


def _meta_tensor(dtype: Any, shape: Any, strides: Any, requires_grad: Any) -> Tensor:
    tensor = opgrad.empty(_whole_numbers(shape), dtype=_checked(dtype, DType), device="meta")
    return tensor.requires_grad_(requires_grad is True)


def _latin1(text: Any, encoding: Any) -> bytes:
    if _checked(encoding, str) != "latin1":
        raise ValueError("bytes are not stored as latin1")
    return str.encode(text, "latin1")


def _numpy_dtype(code: Any, *_: Any) -> np.dtype[Any]:
    if _checked(code, str) not in _NUMPY_CODES:
        raise Unreadable(f"it holds NumPy data of dtype {code[:50]!r}, which tensors cannot hold")
    return _NUMPY_CODES[code]


def _numpy_scalar(dtype: Any, contents: Any) -> Any:
    (scalar,) = np.frombuffer(_checked(contents, bytes), _checked(dtype, np.dtype))
    return scalar


def refuse_leftovers(root: Any) -> None:
    """Classes and storages serve to build tensors, and mean nothing as values."""
    seen, pending = set(), [root]
    while pending:
        value = pending.pop()
        if isinstance(value, Name | Storage):
            what = value.text if isinstance(value, Name) else "a storage"
            raise Unreadable(f"it holds {what} by itself; only tensors and plain data load")
        if id(value) not in seen:
            seen.add(id(value))
            value = vars(value) if isinstance(value, Tensor) else value
            if isinstance(value, dict):
                pending += [*value, *value.values()]
            elif isinstance(value, list | tuple | set | frozenset):
                pending += value
