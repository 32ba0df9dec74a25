"""Turning what a caller passed into what a signature declares."""

from __future__ import annotations

import functools
import inspect
import numbers
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from opgrad_runtime.base.backends import Device
from opgrad_runtime.base.dtypes import DTYPES, NAMED, ArrayDType, DType
from opgrad_runtime.base.roles import roles
from opgrad_runtime.base.schema import Argument
from opgrad_runtime.base.state import state
from opgrad_runtime.base.tracing import StandIn
from opgrad_runtime.tensor.captures import items_in
from opgrad_runtime.tensor.generators import Generator
from opgrad_runtime.tensor.overrides import handle, overriding, scope
from opgrad_runtime.tensor.tensor import Tensor, tensors_in, wrap
from opgrad_runtime.tensor.unwrapping import layers

if TYPE_CHECKING:
    from opgrad_runtime.operators.operator import Operator

NUMBERS = (bool, int, float, complex, np.number, np.bool_)
OPERANDS = (Tensor, *NUMBERS, np.ndarray)  # for others, a Python operator gives NotImplemented
_Function = TypeVar("_Function", bound=Callable[..., Any])
_PYTHON_DTYPES = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}


def from_numpy(array: np.ndarray[Any, Any]) -> Tensor:
    """A tensor on the same memory as `array`."""
    if not isinstance(array, np.ndarray) or isinstance(array, np.ma.MaskedArray):
        raise TypeError(f"from_numpy: expected a plain NumPy array, got {type_name(array)}")
    if array.dtype not in DTYPES:
        raise TypeError(f"from_numpy: tensors cannot hold {array.dtype}; convert it with astype")
    if isinstance(array, StandIn):
        return array._as_tensor(None)
    tensor = wrap(array.view(DTYPES[array.dtype].dtype, np.ndarray))
    if state.tracer is not None:
        state.tracer.made(tensor, shares_memory=True)
    return tensor


def from_operand(array: Any, may_be_saved: bool) -> Tensor:
    """A tensor for an array argument. Backward must not see later writes to that array."""
    if isinstance(array, np.ndarray) and not array.dtype.isnative:
        return from_numpy(array.astype(array.dtype.newbyteorder("=")))
    tensor = from_numpy(array)
    return roles.clone(tensor) if may_be_saved and state.recording else tensor


def any_recorded(values: Sequence[Any]) -> bool:
    """Whether a call on `values` may record a node."""
    return any(each._node is not None or each._tag.key for each in tensors_in(values))


def widened_for(dtype: ArrayDType, values: Sequence[Any]) -> ArrayDType:
    """`dtype`, or as in NumPy a wider one, if a NumPy number among `values` would overflow it."""
    for value in values:
        if isinstance(value, np.ndarray | np.generic) and not value.ndim:
            if dtype.kind in "ui" and value.dtype.kind in "ui":
                overflows = not np.iinfo(dtype).min <= int(value) <= np.iinfo(dtype).max
            elif dtype.kind == "f" and value.dtype.kind in "uif" and isinstance(value, np.ndarray):
                overflows = float(np.finfo(dtype).max) < abs(value.item()) < np.inf
            else:
                continue
            dtype = DTYPES[np.promote_types(dtype, value.dtype)].dtype if overflows else dtype
    return dtype


def _tensor(value: Any, may_be_saved: bool = True) -> Tensor:
    return value if isinstance(value, Tensor) else from_operand(value, may_be_saved)


def _unsaved_tensor(value: Any) -> Tensor:
    return _tensor(value, may_be_saved=False)


def _number(value: Any) -> Any:
    if isinstance(value, Tensor) and value.numel() == 1:
        if value.requires_grad or any(layer._tangent is not None for layer in layers(value)):
            raise TypeError("using it as a number would lose its derivative")
        return value.item()
    if not isinstance(value, NUMBERS):
        raise TypeError
    return value.item() if isinstance(value, np.generic) else value


def _integer(value: Any) -> int:
    if isinstance(value, bool):
        raise TypeError
    return operator.index(value)


def _flag(value: Any) -> bool:
    if not isinstance(value, np.bool_ | numbers.Integral):
        raise TypeError
    return bool(value)


def as_dtype(value: Any) -> DType:
    if isinstance(value, type) and value in _PYTHON_DTYPES:
        return NAMED[_PYTHON_DTYPES[value]]
    return DTYPES[_instance(DType)(value).dtype]  # an array of opgrad.numpy has one of a subclass


def _instance(kind: Any) -> Callable[[Any], Any]:
    def accept(value: Any) -> Any:
        if not isinstance(value, kind):
            raise TypeError
        return value

    return accept


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "Tensor": _tensor,
    "int": _integer,
    "float": lambda value: float(_number(value)),
    "bool": _flag,
    "str": _instance(str),
    "Scalar": _number,
    "ScalarType": as_dtype,
    "Device": lambda value: Device(_instance(str | Device)(value)),
    "Generator": _instance(Generator),
    "Any": lambda value: value,
}


def convert(
    name: str, parameter: Argument, value: Any, more: tuple[Any, ...] | None, may_be_saved: bool
) -> Any:
    """`value` in its canonical form. `more` holds the further items of a variadic list."""
    if value is None and parameter.optional:
        return None
    one = (
        _unsaved_tensor if parameter.is_tensor and not may_be_saved else _CONVERTERS[parameter.kind]
    )
    try:
        if not parameter.is_list:
            return one(value)
        if more:
            value = (value, *more)
        elif not isinstance(value, tuple | list | range):
            if parameter.length is None and more is None:
                raise TypeError
            value = (value,) * (parameter.length or 1)
        if parameter.is_tensor:
            return [None if item is None and parameter.holes else one(item) for item in value]
        return tuple(
            [item if type(item) is int and one is _integer else one(item) for item in value]
        )
    except TypeError as error:
        raise wrong_type(name, parameter, value, str(error)) from None


def type_name(value: Any) -> str:
    """Another library's tensor goes by its full name, which tells it from ours."""
    kind = type(value)
    if is_foreign_array(value):
        return f"{kind.__module__.partition('.')[0]}.{kind.__name__}"
    return kind.__name__


def is_foreign_array(value: Any) -> bool:
    return hasattr(type(value), "__dlpack__") and not isinstance(value, Tensor | np.ndarray)


def conversion_hint(values: Iterable[Any]) -> str:
    is_foreign = any(map(is_foreign_array, items_in(list(values))))
    return "; convert other libraries' arrays with opgrad.from_dlpack" * is_foreign


def wrong_type(name: str, parameter: Argument, value: Any, reason: str = "") -> TypeError:
    if value is ...:
        return TypeError(f"{name}: missing the argument `{parameter.name}`")
    given = type_name(value)
    if isinstance(value, tuple | list):
        given += f" of {', '.join(sorted(set(map(type_name, value))))}"
    why = f": {reason}" if "derivative" in reason else conversion_hint([value])
    return TypeError(f"{name}: `{parameter.name}` must be {parameter.type}, got {given}{why}")


def wrap_dim(name: str, argument: str, dim: Any, rank: int) -> Any:
    """A dimension, or a tuple of them, counted from the front. A 0-d tensor takes 0 and -1."""
    if type(dim) is tuple:
        dims = tuple([wrap_dim(name, argument, each, rank) for each in dim])
        if len(dims) > 1 and len(set(dims)) < len(dims):
            raise RuntimeError(f"{name}: `{argument}` repeats a dimension: {dim}")
        return dims
    rank = rank or 1
    if not -rank <= dim < rank:
        raise IndexError(f"{name}: `{argument}` is {dim}, outside [{-rank}, {rank - 1}]")
    return dim % rank


_EXACT: dict[str, Any] = {
    "Tensor": Tensor,
    "int": int | np.integer,
    "float": int | float | np.integer | np.floating,
    "bool": bool | np.bool_,
    "str": str,
    "Scalar": NUMBERS,
    "ScalarType": DType | type,
    "Device": Device | str,
    "Generator": Generator,
    "Any": object,
}


def _matches(parameter: Argument, value: Any, exactly: bool) -> bool:
    if value is None:
        return parameter.optional or parameter.holes or parameter.kind == "Any"
    if isinstance(value, tuple | list | range) and parameter.kind != "Any":
        return parameter.is_list and all(_matches(parameter, item, exactly) for item in value)
    if isinstance(value, _EXACT[parameter.kind]):
        return not (parameter.kind == "int" and isinstance(value, bool))
    numeric = parameter.kind in ("Tensor", "int", "float", "Scalar")
    return not exactly and numeric and isinstance(value, OPERANDS)


def refusing_numbers(op: Operator, function: _Function, allowed: str) -> _Function:
    """`function`, taking Python numbers for `none` of its tensors, the `last`, or `not_all`."""
    takes_second = allowed == "not_all" or (allowed == "last" and len(op.schema.tensors) == 2)

    @functools.wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        is_pair = len(args) == 2 and not kwargs and type(args[0]) is Tensor
        if is_pair and (type(args[1]) is Tensor or takes_second):
            return function(*args)
        given = dict(zip(op.schema.by_name, args, strict=False), **kwargs)
        tensors = op.schema.tensors[: -1 if allowed == "last" else None]
        wrong = [each for each in tensors if isinstance(given.get(each.name), NUMBERS)]
        if wrong and (allowed != "not_all" or len(wrong) == len(tensors)):
            raise wrong_type(op.name, wrong[0], given[wrong[0].name])
        return function(*args, **kwargs)

    return cast(_Function, guarded)


def overloaded(
    name: str, module: str, choices: Sequence[tuple[Operator, Callable[..., Any]]]
) -> Callable[..., Any]:
    """One function for several signatures. The first that fits is remembered by argument types."""
    chosen: dict[tuple[Any, ...], Callable[..., Any]] = {}
    # A separate cache, lest a later call skip a subclass's handler.
    without_handlers = chosen.copy()

    def choose(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[..., Any]:
        for exactly in (True, False):
            for op, function in choices:
                try:
                    bound = inspect.signature(function).bind(*args, **kwargs).arguments
                except TypeError:
                    continue
                known = op.schema.by_name
                # `...` is the default of required arguments, and of their other spellings.
                parameters = inspect.signature(function).parameters
                marked = {key for key, each in parameters.items() if each.default is ...}
                if len(marked & bound.keys()) < len(marked & known.keys()):
                    continue
                given = [(known[key], value) for key, value in bound.items() if key in known]
                # A lone item stands for a list only where the list has a length or is variadic.
                variadic = "_more" in parameters
                if all(
                    _matches(each, value, exactly)
                    and (
                        not each.is_list
                        or each.length
                        or variadic
                        or isinstance(value, tuple | list | range | None)
                    )
                    for each, value in given
                ):
                    return function
        types = [type_name(value) for value in args]
        types += [f"{key}={type_name(value)}" for key, value in kwargs.items()]
        forms = "".join(f"\n  {op.schema.text}" for op, _ in choices)
        hint = conversion_hint((*args, *kwargs.values()))
        raise TypeError(f"{name}: no signature takes ({', '.join(types)}){hint}; there are:{forms}")

    def call(*args: Any, **kwargs: Any) -> Any:
        key = (*map(type, args), *kwargs, *map(type, kwargs.values()))
        function = chosen.get(key)
        if function is None:
            if list in key or tuple in key:  # the overload may depend on their items too
                values = (*args, *kwargs.values())
                key += tuple(type(v[0]) if v else None for v in values if type(v) in (list, tuple))
            remembered = without_handlers if scope.is_disabled else chosen
            function = remembered.get(key)
        if function is None:
            if overriding((*args, *kwargs.values())):
                return handle(call, args, kwargs)
            function = choose(args, kwargs)
            remembered[key] = function
        return function(*args, **kwargs)

    call.__name__, call.__qualname__, call.__module__ = name.rpartition(".")[2], name, module
    call.__doc__ = "\n\n".join(f"{op.signature}\n\n{op.function.__doc__}" for op, _ in choices)
    return call
