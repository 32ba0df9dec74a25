"""The checks and conversions that a generated function calls, around its kernel."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from opgrad_runtime.base.backends import PAYLOADS, Shape
from opgrad_runtime.base.dtypes import (
    CATEGORY,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT64,
    ArrayDType,
    DType,
    promote_types,
)
from opgrad_runtime.base.errors import blame, spoken
from opgrad_runtime.base.memory import owner
from opgrad_runtime.base.patterns import Pattern, broadcast_shapes
from opgrad_runtime.base.roles import roles
from opgrad_runtime.base.schema import Schema, parse_schema
from opgrad_runtime.base.state import default_float, quiet
from opgrad_runtime.operators.lists import holds
from opgrad_runtime.operators.results import result_type
from opgrad_runtime.tensor import arguments, promotion
from opgrad_runtime.tensor.overrides import (
    Overridden,
    handle_bound,
    inert_types,
    overriding,
    plain_types,
)
from opgrad_runtime.tensor.tensor import Tensor, tensors_in, wrap

if TYPE_CHECKING:
    from opgrad_runtime.autograd.derivative import Derivative
    from opgrad_runtime.operators.operator import Kernel

_ARRAY_LIKE = (np.generic, np.ndarray, *arguments.NUMBERS)
_asarray = np.asarray
_SEQUENCES = (list, tuple)


def _kinds(values: Sequence[Any]) -> tuple[Any, ...] | None:
    """All that promotion reads, or None if it may read the values too."""
    kinds: list[Any] = [default_float().char]
    for value in values:
        if type(value) in plain_types and value._data.dtype is not FLOAT16:
            kinds += value._data.dtype.char, not value._data.ndim
        elif value is None or type(value) is float or type(value) is int:
            kinds.append(type(value))
        else:
            return None
    return tuple(kinds)


class Checks:
    """The part of an operator that knows its signature, and words its errors."""

    name: str
    origin: str
    private: bool
    builtin: bool
    overridable: bool  # whether its function catches `Overridden`
    is_view: bool
    compares: bool
    wraps: bool
    numbers: Any
    family: str | None
    pattern: Pattern | None
    promoted: tuple[str, ...]
    dtype_rule: str
    dtypes: frozenset[ArrayDType]
    kernels: dict[str, Kernel]
    derivative: Derivative | None
    call: Callable[..., Any]
    function: Callable[..., Any]
    signature: str

    @cached_property
    def schema(self) -> Schema:
        return parse_schema(self.signature)

    @cached_property
    def leading_tensors(self) -> int:
        """The number of tensor arguments if all come first and are plain `Tensor`s; else 0."""
        count = len(self.schema.tensors)
        plain = all(each.type == "Tensor" for each in self.schema.arguments[:count])
        return count if plain else 0

    @cached_property
    def pack(self) -> Callable[[Any], Any]:
        """Makes the tuple of several results, named if the signature names them."""
        names = [result.name for result in self.schema.results]
        if not names or names[0] == "result0":
            return tuple
        return result_type(self.function.__name__, tuple(names))._make  # type: ignore[no-any-return]

    @cached_property
    def _tensor_lists(self) -> frozenset[str]:
        return frozenset(each.name for each in self.schema.tensors if each.is_list)

    @cached_property
    def _int_lists(self) -> frozenset[str]:
        lists = [each for each in self.schema.arguments if each.is_list]
        return frozenset(each.name for each in lists if each.kind == "int")

    @cached_property
    def _may_save(self) -> bool:
        """Whether backward may read an array that was passed beside another tensor."""
        tensors, derivative = self.schema.tensors, self.derivative
        is_alone = len(tensors) == 1 and not tensors[0].is_list and not self.untyped
        return not is_alone and (derivative is None or derivative.holds_values)

    @cached_property
    def _has_other_inputs(self) -> bool:
        """Whether a tensor outside promotion may be differentiated."""
        names = [each.name for each in self.schema.tensors]
        return not set(self.derivative.inputs if self.derivative else names) <= set(self.promoted)

    @cached_property
    def untyped(self) -> tuple[int, ...]:
        """The positions of the `Any` arguments."""
        return tuple(i for i, each in enumerate(self.schema.arguments) if each.kind == "Any")

    @cached_property
    def _promotions(self) -> dict[Any, ArrayDType]:
        """The float that calls compute in, by the `_kinds` of their arguments."""
        return {}

    @cached_property
    def wrap_dim(self) -> Callable[..., Any]:
        return lru_cache(maxsize=256)(self._wrap_dim)

    @cached_property
    def broadcast(self) -> Callable[..., Shape]:
        return lru_cache(maxsize=1024)(self._broadcast)

    def blame(self, error: Exception) -> Exception:
        return blame(error, self.name, self.origin, private=self.private, builtin=self.builtin)

    def refusal(self, message: str, kind: type[Exception] = RuntimeError) -> Exception:
        return self._own(kind(f"{spoken(self.name)}: {message}"))

    def _own(self, error: Exception) -> Exception:
        error._operator = self.name, self.private  # type: ignore[attr-defined]
        return error

    # Before the kernel

    def convert(
        self, name: str, value: Any, more: tuple[Any, ...] | None = None, recorded: bool = True
    ) -> Any:
        """`recorded` is false if the caller knows that this call records no node."""
        if type(value) is int and more is not None and name in self._int_lists:
            for item in more:
                if type(item) is not int:
                    break
            else:
                return (value, *more)
        elif type(value) in _SEQUENCES and name in self._int_lists and not more:
            for item in value:
                if type(item) is not int:
                    break
            else:
                return tuple(value)
        elif type(value) in _SEQUENCES and name in self._tensor_lists and not more:
            for item in value:
                if type(item) not in plain_types:
                    break
            else:
                return [*value]
        parameter = self.schema.by_name[name]
        if value is not None and parameter.kind in ("Tensor", "Any"):
            self._refuse_overriding((value, more))
        try:
            return arguments.convert(
                spoken(self.name), parameter, value, more, recorded and self._may_save
            )
        except TypeError as error:
            self._refuse_overriding((value, more))
            raise self._own(error) from None
        except RuntimeError as error:
            raise self.blame(error) from None

    def _refuse_overriding(self, values: Sequence[Any]) -> None:
        if self.overridable and overriding(values):
            raise Overridden

    def overridden(self, func: Callable[..., Any], *call: Any, **variants: Any) -> Any:
        """Leave a call of the public function `func` to its arguments' handlers."""
        return handle_bound(func, self.schema, *call, **variants)

    def _wrap_dim(self, name: str, dim: Any, rank: int) -> Any:
        try:
            return arguments.wrap_dim(self.name, name, dim, rank)
        except (IndexError, RuntimeError) as error:
            raise self._own(error) from None

    def require(self, name: str, value: Any, kind: str) -> None:
        """Check that an argument outside promotion is a mask (`bool`) or an `index`."""
        for tensor in tensors_in((value,)):
            dtype = tensor._data.dtype
            if dtype.kind != "b" if kind == "bool" else dtype.kind != "i" or dtype.itemsize < 4:
                wanted = "bool" if kind == "bool" else "int32 or int64"
                raise self.refusal(f"`{name}` must be {wanted}, got {dtype}")

    def promote(self, *values: Any, requested: DType | None = None) -> tuple[Any, ...]:
        """The dtype to compute in, followed by the promoted arguments cast to it."""
        kinds = None if requested else _kinds(values)
        if (dtype := self._promotions.get(kinds)) is not None:
            try:
                found: list[Any] = [dtype]
                for value in values:  # `_kinds` lets only plain tensors, numbers and None through
                    if type(value) is float or type(value) is int:
                        value = promotion.constant(value, dtype)
                    elif value is not None and value._data.dtype is not dtype:
                        value = promotion.cast(value, dtype)
                    found.append(value)
                return tuple(found)
            except RuntimeError as error:
                raise self.blame(error) from None
        numbers_too, has_arrays, given = self.family == "pointwise", False, []
        for name, value in zip(self.promoted, values, strict=True):
            if type(value) in plain_types or (numbers_too and isinstance(value, arguments.NUMBERS)):
                given.append(value)
            elif isinstance(value, np.ndarray):
                has_arrays = True
                recorded = self._has_other_inputs or arguments.any_recorded(values)
                given.append(self.convert(name, value, None, recorded))
            else:
                given.append(self.convert(name, value))
        if numbers_too:
            given = promotion.numbers_beside_halves(given)
        try:
            dtype = self._common_dtype(given, requested)
            if self.dtype_rule == "keep":
                return dtype, *given
            if has_arrays and requested is None:
                dtype = arguments.widened_for(dtype, values)
            if kinds and dtype in (FLOAT32, FLOAT64) and all(map(operator.is_, given, values)):
                self._promotions[kinds] = dtype
            return dtype, *[promotion.operand(value, dtype, self.wraps) for value in given]
        except RuntimeError as error:
            raise self.blame(error) from None

    def promote_pair(self, first: Any, second: Any) -> tuple[Any, ...]:
        """`promote` for a pointwise operator, but quicker for a tensor and a number of its kind."""
        tensor, number = (first, second) if type(first) in plain_types else (second, first)
        if (type(number) is float or type(number) is int) and type(tensor) in plain_types:
            dtype = tensor._data.dtype
            if (dtype is FLOAT32 or dtype is FLOAT64) and dtype in self.dtypes:
                number = (promotion.cached_constant if number else promotion.constant)(
                    number, dtype
                )
                return (dtype, tensor, number) if tensor is first else (dtype, number, tensor)
            fits = type(number) is int and dtype is INT64 and -(2**63) <= number < 2**63
            if fits and dtype in self.dtypes:
                number = promotion.cached_constant(number, dtype)
                return (dtype, tensor, number) if tensor is first else (dtype, number, tensor)
        return self.promote(first, second)

    def _common_dtype(self, given: list[Any], requested: DType | None) -> ArrayDType:
        numbers = [value for value in given if isinstance(value, arguments.NUMBERS)]
        tensors = tensors_in(given)
        dtype = promotion.common_dtype(self.dtype_rule, tensors + numbers, requested)
        # In a formula, `sqrt(2.0)` keeps its digits; being 0-d, it widens nothing. Only plain
        # arithmetic, as in `add(1.5, 2)`, gives callers the default float.
        keeps_digits = len(numbers) == 1 or self.numbers or not self.builtin
        if dtype is FLOAT32 and keeps_digits and 0 < len(numbers) == len(self.schema.tensors):
            dtype = FLOAT64
        if self.compares:
            dtype = promotion.comparing_dtype(dtype, tensors + numbers)
        if dtype not in self.dtypes and not (requested and self.dtype_rule == "accumulate"):
            raise RuntimeError(f"{dtype} input is not supported")
        return dtype

    def dtype_for(self, out: Any, *inputs: Any) -> DType | None:
        """The dtype of `out`, if a call without `dtype` loses nothing by working in it."""
        if not isinstance(out, Tensor):
            return None
        dtype = out._data.dtype
        fits = all(promote_types(each._data.dtype, dtype) == dtype for each in tensors_in(inputs))
        return out.dtype if fits else None

    def follow(self, name: str, value: Any, dtype: ArrayDType) -> Any:
        """Cast an argument to the common dtype, which it took no part in choosing."""
        if type(value) is Tensor:
            if value._data.dtype is dtype:
                return value
        elif (type(value) is float or type(value) is int) and dtype.kind == "f":
            return promotion.constant(value, dtype)
        if type(value) not in inert_types:
            self._refuse_overriding((value,))
        if not isinstance(value, (Tensor, *arguments.NUMBERS)):
            value = self.convert(name, value)
        if dtype.kind != "c" and any(each.is_complex() for each in tensors_in((value,))):
            raise self.refusal(f"`{name}` is complex, which does not fit {dtype}")
        try:
            return promotion.stored(value, dtype)
        except RuntimeError as error:
            raise self.blame(error) from None

    def _broadcast(self, *shapes: Shape | None) -> Shape:
        """The shape of a pointwise result, given each tensor's or None."""
        try:
            return broadcast_shapes(*[shape for shape in shapes if shape is not None])
        except RuntimeError:
            pairs = zip(self.schema.tensors, shapes, strict=True)
            listed = [
                f"`{each.name}` of shape {shape}" for each, shape in pairs if shape is not None
            ]
            raise self.refusal(f"{' and '.join(listed)} do not broadcast") from None

    def on_one_element(self, args: Sequence[Any]) -> Any:
        """Serve a 0-d input as a vector of one, so that kernels along a dimension never see it."""
        result = self.call(
            *[roles.reshape(a, (1,)) if isinstance(a, Tensor) and not a.ndim else a for a in args]
        )
        results = [result] if isinstance(result, Tensor) else result
        results = [roles.reshape(each, ()) if each.shape == (1,) else each for each in results]
        return results[0] if isinstance(result, Tensor) else self.pack(results)

    def payloads(self, xp: Any, args: Sequence[Any]) -> list[Any]:
        """The arguments as a kernel takes them, with a pattern's leading dimensions broadcast."""
        found: list[Any] = [
            arg._data
            if isinstance(arg, Tensor)
            else [getattr(item, "_data", item) for item in arg]
            if type(arg) is list
            else arg
            for arg in args
        ]
        if self.pattern is not None:
            places = [self.schema.positions[name] for name in self.pattern.core]
            leading, _ = self.pattern.match(*[getattr(found[i], "shape", None) for i in places])
            for i, core in zip(places, self.pattern.core.values(), strict=True):
                if leading and core is not None and found[i] is not None:
                    shape = leading + found[i].shape[found[i].ndim - core :]
                    if shape != found[i].shape:
                        found[i] = xp.broadcast_to(found[i], shape)
        return found

    # After the kernel

    def conform(
        self, result: Any, shape: Shape | None, dtype: ArrayDType, args: Sequence[Any]
    ) -> Any:
        """A kernel's result as a payload of the declared shape and dtype, on memory of its own."""
        if type(result) not in PAYLOADS:
            if shape == () and type(result) is dtype.type:
                return _asarray(result)
            if not isinstance(result, _ARRAY_LIKE):
                raise self._kernel_fault(f"{type(result).__name__}, not an array")
            result = np.asarray(result)
        if shape is not None and result.shape != shape:
            raise self._kernel_fault(f"shape {result.shape}, but the declaration gives {shape}")
        if result.dtype is not dtype:
            if CATEGORY.get(result.dtype.kind, len(CATEGORY)) > CATEGORY[dtype.kind]:
                raise self._kernel_fault(f"{result.dtype}, which does not fit the declared {dtype}")
            return quiet().run(result.astype, dtype)
        if self.is_view or not hasattr(result, "base"):
            return result
        block = result if result.base is None else owner(result)
        if block is not result and 0 in result.strides:
            return result.copy()
        for tensor in tensors_in(args):
            data = tensor._data
            if data is block or (block is not result and owner(data) is block):
                return result.copy()
        return result

    def results_of(self, arrays: Any, shapes: Any, dtypes: Any, args: Sequence[Any]) -> Any:
        """As `conform`, for several results, which become a tuple of tensors."""
        if not isinstance(arrays, tuple | list) or len(arrays) != len(dtypes):
            raise self._kernel_fault(f"something other than {len(dtypes)} arrays")
        taken = tensors_in(args)
        for position, array in enumerate(arrays):
            shape, dtype = shapes[position] if shapes else None, dtypes[position]
            is_new = type(array) is np.ndarray and array.base is None and not holds(taken, array)
            if not (is_new and array.dtype is dtype and array.shape == shape):
                array = self.conform(array, shape, dtype, taken)
            taken.append(wrap(array))
        return self.pack(taken[-len(dtypes) :])

    def _kernel_fault(self, what: str) -> Exception:
        origin = self.kernels["CPU"].origin if "CPU" in self.kernels else self.origin
        return self.refusal(f"the kernel at {origin} returned {what}")
