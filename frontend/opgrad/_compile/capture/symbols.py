"""Stand-ins for floats and NumPy arrays, which write down what Python computes from them.

The guards repeat those steps for each call's own values. Where a result leaves the symbols as a
bool or an integer, a guard requires the same result. Any other way out pins the sources.
"""

from __future__ import annotations

import math
import operator
import threading
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from opgrad._compile.capture.guards import Guards, is_value
from opgrad_runtime.base.dtypes import DTYPES, FLOAT16
from opgrad_runtime.base.state import quiet
from opgrad_runtime.base.tracing import StandIn, settled
from opgrad_runtime.tensor import arguments, promotion
from opgrad_runtime.tensor.captures import items_in
from opgrad_runtime.tensor.tensor import Tensor, wrap


class Symbols:
    """The symbols of one run. To other threads, and after `close`, they are just their values."""

    def __init__(self, guards: Guards, admit: Callable[[Tensor], Any]) -> None:
        self.guards, self._admit = guards, admit
        self.pinned: set[int] = set()  # the ids of the sources' values
        self.inputs: dict[int, str] = {}  # by the id of each tensor, its name in the guards
        self.arrays: set[int] = set()  # the ids of those that lie on NumPy arrays
        self._made: dict[Any, Any] = {}
        self._thread: int | None = threading.get_ident()

    def close(self) -> None:
        self._thread = None

    @property
    def is_open(self) -> bool:
        return self._thread == threading.get_ident()

    def source(self, value: Any) -> Symbol:
        """Its name must be assigned before the statements of `guards`."""
        return self._symbol(self.guards.variable(), value, frozenset([id(value)]))

    def _symbol(self, name: str, value: Any, sources: frozenset[int]) -> Symbol:
        guards, is_array = self.guards, type(value) is np.ndarray
        guards.require_same(f"type({name})", type(value))
        if is_array:
            layout = guards.constant((value.shape, value.strides, value.dtype))
            guards.require(f"({name}.shape, {name}.strides, {name}.dtype) == {layout}")
        return (ArraySymbol if is_array else Symbol)(self, name, value, sources)

    def follow(self, function: Any, *args: Any, **options: Any) -> Any:
        """The result of a call in which some arguments are symbols."""
        leaves = [*items_in((args, options))]
        given = [each for each in leaves if isinstance(each, Symbol)]
        sources = frozenset[int]().union(*(each._sources for each in given))
        plain = _values(args)
        try:
            result = function(*plain, **{key: _values(each) for key, each in options.items()})
        except Exception:  # the function may catch it
            self.pinned |= sources
            raise
        if not self.is_open:
            return result
        # A call that writes to an array gives that array, or None.
        writes = isinstance(result, np.ndarray) and any(result is _values(x) for x in leaves)
        is_ours = all(each._symbols is self for each in given)
        is_known = is_ours and all(map(_is_operand, (*args, *options.values())))
        if writes or not is_known or not (_is_followed(result) or _is_outcome(result)):
            self.pinned |= sources
            return result
        is_scalar = not any(isinstance(each, np.ndarray) for each in (result, *leaves))
        key = (function, *map(_key, args)) if is_scalar and not options else object()
        if key not in self._made:
            texts = [*map(self._text, args)]
            texts += [f"**{{{self._text(k)}: {self._text(v)}}}" for k, v in options.items()]
            call = f"{self.guards.constant(function)}({', '.join(texts)})"
            if _is_followed(result):
                result = self._symbol(self.guards.bind(call), result, sources)
            else:
                self.guards.require_equal(call, result)
            self._made[key] = result
        return self._made[key]

    def _text(self, operand: Any) -> str:
        if isinstance(operand, Symbol):
            return operand._name
        if type(operand) in (list, tuple):
            items = "".join(f"{self._text(each)}, " for each in operand)
            return f"[{items}]" if type(operand) is list else f"({items})"
        return self.guards.constant(operand.copy("K") if type(operand) is np.ndarray else operand)

    def tensor(self, symbol: Symbol, dtype: Any) -> Tensor:
        """An input of the graph. An array keeps its own dtype."""
        value = symbol._value
        is_array = type(value) is np.ndarray
        if is_array:
            fits = value.dtype in DTYPES
        else:  # integers and float16 have checks of range
            fits = dtype.kind == "c" or (dtype.kind == "f" and not np.iscomplexobj(value))
            fits = fits and dtype != FLOAT16
        if not (fits and self.is_open):
            value = symbol._settle()
            return arguments.from_numpy(value) if is_array else promotion.constant(value, dtype)
        key = symbol._name, dtype
        if key not in self._made:
            make, dtype = (
                (_of_array, DTYPES[value.dtype].dtype) if is_array else (_of_number, dtype)
            )
            tensor = self._made[key] = make(value, dtype)
            tensor._number = None if is_array else symbol
            call = f"{self.guards.constant(make)}({symbol._name}, {self.guards.constant(dtype)})"
            self.inputs[id(tensor)] = self.guards.bind(call)
            self.arrays.update([id(tensor)] * is_array)
            self._admit(tensor)
        return self._made[key]  # type: ignore[no-any-return]

    def following(self, thing: Any) -> Any:
        """The module `math` or one of its functions as one that takes symbols; else `thing`."""
        if thing is math:
            module = types.ModuleType("math")
            vars(module).update({k: self.following(v) for k, v in vars(math).items()})
            return module
        if type(thing) is types.BuiltinFunctionType and thing.__self__ is math:
            return _Following(thing, self)
        return thing


def _of_number(value: Any, dtype: Any) -> Tensor:
    return wrap(quiet().run(np.array, value, dtype))


def _of_array(value: Any, dtype: Any) -> Tensor:
    return wrap(value.view(dtype))


def _values(thing: Any) -> Any:
    if type(thing) in (list, tuple):
        return type(thing)(map(_values, thing))
    return thing._value if isinstance(thing, Symbol) else thing


def _key(operand: Any) -> Any:
    if type(operand) in (list, tuple):
        return type(operand), *map(_key, operand)
    return operand._name if isinstance(operand, Symbol) else (type(operand), repr(operand))


def _is_operand(thing: Any) -> bool:
    if type(thing) in (list, tuple):
        return all(map(_is_operand, thing))
    if type(thing) is slice:
        return is_value(thing)
    return isinstance(thing, Symbol | type) or is_value(thing) or _is_followed(thing)


def _is_followed(thing: Any) -> bool:
    if type(thing) is np.ndarray:
        return not thing.dtype.hasobject
    return type(thing) in (float, complex) or issubclass(type(thing), np.inexact)


def _is_outcome(thing: Any) -> bool:
    if type(thing) is tuple:
        return all(map(_is_outcome, thing))
    return isinstance(thing, int | np.integer | np.bool_ | np.dtype)


class _Following(StandIn):
    def __init__(self, function: Any, symbols: Symbols) -> None:
        self._value, self._symbols = function, symbols

    def _settle(self) -> Any:
        return self._value

    def __call__(self, *args: Any, **options: Any) -> Any:
        if any(isinstance(each, Symbol) for each in items_in(args)):
            return self._symbols.follow(self._value, *args, **options)
        return self._value(*args, **options)


class Symbol(StandIn):
    """A number. It is no subclass of `float`, whose value code in C would read unnoticed."""

    __slots__ = ("_name", "_sources", "_symbols", "_value")

    def __init__(self, symbols: Symbols, name: str, value: Any, sources: frozenset[int]) -> None:
        self._symbols, self._name, self._value, self._sources = symbols, name, value, sources

    def _settle(self) -> Any:
        self._symbols.pinned |= self._sources
        return self._value

    def _as_tensor(self, dtype: Any) -> Tensor:
        return self._symbols.tensor(self, dtype)

    def __getattribute__(self, name: str) -> Any:
        if name in _OWN:
            return object.__getattribute__(self, name)
        value = self._value
        if name == "__class__":  # which `isinstance` asks
            return type(value)
        found = getattr(value, name)
        if name in ("__array_ufunc__", "__array_function__"):
            return object.__getattribute__(self, name)
        if name.startswith("__"):
            return getattr(self._settle(), name)
        if not callable(found):
            return self._symbols.follow(getattr, self, name)
        method = getattr(type(value), name)
        return lambda *args, **options: self._symbols.follow(method, self, *args, **options)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **options: Any) -> Any:
        if any(isinstance(each, Tensor) for each in items_in((args, options))):
            return NotImplemented
        return self._symbols.follow(getattr(ufunc, method), *args, **options)

    def __array_function__(self, function: Any, _: Any, args: Any, options: Any) -> Any:
        for each in items_in((args, options)):
            if isinstance(each, Tensor):
                return each.__array_function__(function, [type(each)], args, options)  # type: ignore[attr-defined]
        return self._symbols.follow(function, *args, **options)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self._settle(), dtype, copy=copy)


class ArraySymbol(Symbol):
    __slots__ = ()

    def __iter__(self) -> Iterator[Any]:
        return (self._symbols.follow(operator.getitem, self, n) for n in range(len(self._value)))


_OWN = frozenset({*Symbol.__slots__, "_settle", "_as_tensor", "__array__"})


def _followed(function: Any) -> Callable[..., Any]:
    return lambda self, *args: self._symbols.follow(function, self, *args)


def _pinning(function: Any) -> Callable[..., Any]:
    return lambda self, *args: function(self._settle(), *settled(args))


def _binary(function: Any, ufunc: Any, *, reflected: bool = False) -> Callable[..., Any]:
    def method(self: Symbol, other: Any) -> Any:
        pair: Sequence[Any] = (other, self) if reflected else (self, other)
        if not isinstance(self._value, np.ndarray | np.generic):
            if not isinstance(other, (*arguments.NUMBERS, np.ndarray)):
                return NotImplemented
        elif isinstance(other, Tensor):
            return ufunc(*pair)
        return self._symbols.follow(function, *pair)

    return method


def _install() -> None:
    arithmetic = """add:add sub:subtract mul:multiply truediv:divide floordiv:floor_divide
        mod:remainder pow:power matmul:matmul and:bitwise_and or:bitwise_or xor:bitwise_xor
        lshift:left_shift rshift:right_shift"""
    comparisons = "lt:less le:less_equal gt:greater ge:greater_equal eq:equal ne:not_equal"
    for pair in (*arithmetic.split(), *comparisons.split()):
        name, ufunc = pair.split(":")
        parts = getattr(operator, f"__{name}__"), getattr(np, ufunc)
        setattr(Symbol, f"__{name}__", _binary(*parts))
        if pair not in comparisons:
            setattr(Symbol, f"__r{name}__", _binary(*parts, reflected=True))
            setattr(ArraySymbol, f"__i{name}__", _pinning(getattr(operator, f"__i{name}__")))
    each: Any
    unary = (operator.neg, operator.pos, operator.invert, abs, bool, int, round)
    for each in (*unary, math.floor, math.ceil, math.trunc):
        setattr(Symbol, f"__{each.__name__}__", _followed(each))
    for each in (float, complex, hash, repr, str, format, divmod):
        setattr(Symbol, f"__{each.__name__}__", _pinning(each))
    Symbol.__rdivmod__ = _pinning(lambda value, other: divmod(other, value))  # type: ignore[attr-defined]
    for each in (operator.getitem, operator.contains, len):
        setattr(ArraySymbol, f"__{each.__name__}__", _followed(each))
    for each in (operator.setitem, operator.index):
        setattr(ArraySymbol, f"__{each.__name__}__", _pinning(each))


_install()
