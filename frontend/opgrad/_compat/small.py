"""Short functions that PyTorch has under these names, and opgrad under others."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Callable, Iterable
from typing import Any

import opgrad
from opgrad import _trees
from opgrad_runtime.base.dtypes import NAMED
from opgrad_runtime.methods.tensor_types import TensorType, type_name
from opgrad_runtime.tensor import overrides
from opgrad_runtime.tensor.tensor import Tensor


def has_torch_function(relevant_args: Iterable[Any]) -> bool:
    """Whether any of the arguments overrides operators."""
    return bool(overrides.overriding(tuple(relevant_args)))


def has_torch_function_variadic(*args: Any) -> bool:
    """Whether any of the arguments overrides operators."""
    return has_torch_function(args)


def handle_torch_function(
    public_api: Callable[..., Any], relevant_args: Iterable[Any], *args: Any, **kwargs: Any
) -> Any:
    """The answer of the arguments' `__torch_function__` to a call of `public_api`."""
    return overrides.handle(public_api, args, kwargs)


def is_tensor_like(inp: Any) -> bool:
    """Whether `inp` is a tensor, or has a `__torch_function__`."""
    return hasattr(type(inp), "__torch_function__")


def check(condition: Any, message: Any = None) -> None:
    """Raise AssertionError unless `condition` holds."""
    if not condition:
        raise AssertionError(message)


def require(cond: Any, message: Callable[[], str] = lambda: "a check failed") -> None:
    """Raise RuntimeError unless `cond` holds."""
    if not cond:
        raise RuntimeError(message())


# Libraries collect these keys when they are imported. Nothing in opgrad takes them.
DispatchKey = enum.Flag("DispatchKey", "AutocastCPU AutocastCUDA AutocastXPU")
DispatchKeySet = DispatchKey


# There is one implementation of attention, whichever is asked for.
SDPBackend = enum.Enum("SDPBackend", "MATH FLASH_ATTENTION EFFICIENT_ATTENTION CUDNN_ATTENTION")


class SilentProgress(contextlib.AbstractContextManager["SilentProgress"]):
    """A progress bar that shows nothing."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.n = 0

    def update(self, n: int) -> None:
        self.n += n

    def __exit__(self, *details: object) -> None:
        pass


def tree_unflatten(leaves: Iterable[Any], treespec: _trees.Structure) -> Any:
    """The inverse of `tree_flatten`."""
    return _trees.unflatten(treespec, leaves)


def tree_leaves(tree: Any) -> list[Any]:
    """What the nested containers hold, from left to right."""
    return _trees.flatten(tree)[0]


def tree_map(func: Callable[..., Any], tree: Any, *rests: Any) -> Any:
    """`func` of the corresponding leaves of the trees."""
    leaves, structure = _trees.flatten(tree)
    others: list[Any] = [_trees.flatten_like(structure, each) for each in rests]
    if any(each is None for each in others):
        raise ValueError(f"tree_map: every tree must have the form {_trees.outline(structure)}")
    return _trees.unflatten(structure, map(func, leaves, *others))


def set_default_tensor_type(t: Any) -> None:
    """`set_default_dtype`, given a type such as `DoubleTensor` or its name."""
    kind = getattr(opgrad, t.partition(".")[2], t) if isinstance(t, str) else t
    if type(kind) is not TensorType:
        raise TypeError(f"expected a type such as DoubleTensor, got {t!r}; see set_default_device")
    opgrad.set_default_dtype(kind.dtype)


class _SparseType(TensorType):
    def __call__(cls, *args: Any, size: Any = None, device: Any = None) -> Tensor:
        if len(args) not in (2, 3) or not isinstance(args[0], Tensor):
            raise TypeError("expected indices, values and perhaps a size; see sparse_coo_tensor")
        size = args[2] if len(args) == 3 else size
        return opgrad.sparse_coo_tensor(args[0], args[1], size, dtype=cls.dtype, device=device)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, Tensor) and type_name(value) == f"opgrad.sparse.{cls.__name__}"


def _sparse_type(name: str, dtype: str) -> TensorType:
    return _SparseType(name, (), {"dtype": NAMED[dtype], "__module__": "opgrad.sparse"})


HalfTensor = _sparse_type("HalfTensor", "float16")
FloatTensor = _sparse_type("FloatTensor", "float32")
DoubleTensor = _sparse_type("DoubleTensor", "float64")
LongTensor = _sparse_type("LongTensor", "int64")
