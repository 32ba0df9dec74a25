"""Evaluating a function's expressions, which writes the statements that compute them."""

from __future__ import annotations

import ast
import builtins
import contextlib
import functools
import inspect
import math
import sys
import types
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opgrad_loops.form.program import (
    BOOL,
    FALSE,
    ONE,
    TRUE,
    Atom,
    Constant,
    Failure,
    Line,
    constant,
)
from opgrad_loops.parse import (
    array_calls,
    arrays,
    comprehensions,
    indexing,
    reductions,
    scalar_calls,
)
from opgrad_loops.parse.arithmetic import OPERATORS, converted, number, operate
from opgrad_loops.parse.arrays import ARRAYS
from opgrad_loops.parse.context import Context
from opgrad_loops.parse.errors import Unreachable
from opgrad_loops.parse.numba_stand_in import NumberType, Part
from opgrad_loops.parse.registry import FUNCTIONS, METHODS
from opgrad_loops.parse.sources import Function, Sources
from opgrad_loops.parse.values import (
    ATOMS,
    NONE,
    UNBOUND,
    Conflict,
    List,
    Maybe,
    Record,
    Series,
    Static,
    describe,
    record_type,
)

_SPOKEN = {
    "Dict": "a dictionary", "Set": "a set", "SetComp": "a set", "DictComp": "a dictionary",
    "GeneratorExp": "a generator, unless it is the one argument of sum, min, max, any or all,",
    "JoinedStr": "an f-string", "NamedExpr": "`:=`", "Starred": "`*` here", "YieldFrom": "`yield`",
    "ImportFrom": "`import` inside a function", "Import": "`import` inside a function",
    "ClassDef": "a class", "Delete": "`del`",
}  # fmt: skip
_LIST_OUTSIDE_ARRAY = "unless it is given straight to np.array, a list comprehension"
_MOST_REPEATED = 1000  # items of a tuple, each of which is written out


def outside_the_language(node: ast.AST) -> str:
    kind = type(node).__name__
    return f"{_SPOKEN.get(kind, f'`{kind.lower()}`')} is not in the language of derived kernels"


@dataclass(frozen=True, eq=False)
class Closure:
    """A function that is defined inside a kernel."""

    function: Function
    outer: Expressions

    @property
    def __name__(self) -> str:
        return getattr(self.function.tree, "name", "lambda")


@dataclass(frozen=True)
class _Method:
    """Of an array. `handler` may be a function of the prelude."""

    handler: Callable[..., Any]


class Expressions:
    """One call of a function. `variables` has each local name."""

    variables: dict[str, Any]

    def __init__(
        self, c: Context, sources: Sources, function: Function, outer: Expressions | None
    ) -> None:
        self.c, self.sources, self.function, self.outer = c, sources, function, outer

    def inline(self, called: Function | Closure, args: list[Any], named: dict[str, Any]) -> Any:
        raise NotImplementedError

    @contextlib.contextmanager
    def at(self, node: ast.expr | ast.stmt) -> Iterator[None]:
        outer = self.c.line
        self.c.line = Line(self.function.file, node.lineno) if self.function.file else outer
        try:
            yield
        finally:
            self.c.line = outer

    def value(self, node: ast.expr) -> Any:
        what = f"`{node.id}`" if isinstance(node, ast.Name) else "this value"
        return self.c.present(self.optional(node), what)

    def optional(self, node: ast.expr) -> Any:
        """The value, which may be None on some paths."""
        if node.lineno == self.c.line.number and self.function.file == self.c.line.file:
            return self._evaluate(node)
        with self.at(node):
            return self._evaluate(node)

    def values(self, nodes: Sequence[ast.expr], *, optional: bool = False) -> list[Any]:
        """In order. A lazy array is computed before a later call might write to what it reads."""
        found: list[Any] = []
        for node in nodes:
            if self._may_write(node):
                found = [arrays.stored(self.c, each) for each in found]
            if isinstance(node, ast.Starred):
                found += indexing.listed(self.c, self.value(node.value), "`*`")
            else:
                found.append(self.optional(node) if optional else self.value(node))
        return found

    def _may_write(self, node: ast.AST) -> bool:
        return not all(map(self._is_library, _callees_in(node)))

    def _is_library(self, callee: ast.expr) -> bool:
        match callee:
            case ast.Attribute(ast.Name(name), _) if name not in self.variables:
                return any(self.function.scope.get(name) is module for module in (np, math))
        return False

    def truth(self, node: ast.expr) -> Atom:
        if isinstance(node, ast.BoolOp):
            return self._all_or_any(isinstance(node.op, ast.Or), node.values)
        with self.at(node):
            return self._truth_of(self.optional(node))

    def _all_or_any(self, is_any: bool, tests: Sequence[ast.expr]) -> Atom:
        first = self.truth(tests[0])
        sides = [lambda: self._all_or_any(is_any, tests[1:]), lambda: constant(is_any)]
        return self.c.either(first, *sides[:: -1 if is_any else 1]) if tests[1:] else first

    def _truth_of(self, value: Any) -> Atom:
        c = self.c
        if isinstance(value, Maybe):
            return c.apply("logical_and", value.flag, self._truth_of(value.value))
        if isinstance(value, Static | tuple):
            return constant(bool(value.object if isinstance(value, Static) else value))
        if not isinstance(value, ATOMS):
            c.mistyped(f"{describe(value)} is neither true nor false; use any() or all()")
        return c.cast(value, BOOL)

    def _evaluate(self, node: ast.expr) -> Any:
        c = self.c
        match node:
            case ast.Name(name):
                return self._look_up(name)
            case ast.Call():
                return self._call(node)
            case ast.Constant(value) if not isinstance(value, complex | bytes):
                return c.lifted(value)
            case ast.Constant():
                c.refuse("complex numbers and bytes are not in the language of derived kernels")
            case ast.Tuple(items) | ast.List(items):
                found = arrays.stored(c, tuple(self.values(items, optional=True)))
                return List(found) if isinstance(node, ast.List) else found
            case ast.Attribute(owner, name):
                return self._attribute(self.value(owner), name)
            case ast.Subscript(owner, key):
                return indexing.subscript(c, arrays.stored(c, self.value(owner)), self.value(key))
            case ast.Slice(lower, upper, step):
                return indexing.Slice(*(self.value(x) if x else NONE for x in (lower, upper, step)))
            case ast.UnaryOp(ast.Not(), operand):
                return c.apply("logical_not", self.truth(operand))
            case ast.UnaryOp(op, operand):
                return self.operate(op, self.value(operand))
            case ast.BinOp(left, op, right):
                return self.operate(op, *self.values([left, right]))
            case ast.BoolOp(op, operands):
                return self._short_circuit(op, operands)
            case ast.Compare(left, ops, others):
                first, second = self.values([left, others[0]], optional=True)
                return self._chain(first, second, ops, others[1:])
            case ast.IfExp(test, chosen, other):
                return c.either(self.truth(test), self._later(chosen), self._later(other))
            case ast.ListComp():
                return List(indexing.listed(c, self._comprehended(node), _LIST_OUTSIDE_ARRAY))
            case ast.Lambda():
                return self.closure(node)
        c.refuse(outside_the_language(node))

    def _later(self, node: ast.expr) -> Callable[[], Any]:
        return lambda: arrays.stored(self.c, self.optional(node))

    def closure(self, node: ast.FunctionDef | ast.Lambda) -> Static:
        if (
            node.args.defaults
            or any(node.args.kw_defaults)
            or getattr(node, "decorator_list", None)
        ):
            self.c.refuse("a function inside a kernel takes neither defaults nor decorators")
        return Static(Closure(Function(node, self.function.file, self.function.scope, {}), self))

    def _look_up(self, name: str) -> Any:
        c, frame = self.c, self
        while name not in frame.variables and frame.outer is not None:
            frame = frame.outer
        if name not in frame.variables:
            for scope in (self.function.scope, vars(builtins)):
                if name in scope:
                    return c.lifted(scope[name])
            c.refuse(f"`{name}` is not defined")
        found = frame.variables[name]
        if isinstance(found, Conflict):
            c.mistyped(f"`{name}` is {found}")
        early = f"`{name}` is read before it is assigned"
        if found is UNBOUND and not c.loops:
            c.mistyped(early)
        if found is UNBOUND:  # so far, for a later iteration may find it assigned
            c.fail(Failure(UnboundLocalError, (early,), c.line))
        if isinstance(found, Maybe) and found.absent is UNBOUND:
            c.require(found.flag, UnboundLocalError, early)
            return found.value
        return found

    def _attribute(self, owner: Any, name: str) -> Any:
        c = self.c
        if isinstance(owner, Static):
            try:
                return c.lifted(getattr(owner.object, name))
            except AttributeError:
                (c.mistyped if owner is NONE else c.refuse)(
                    f"{describe(owner)} has no attribute `{name}`"
                )
        if isinstance(owner, Record) and name in owner.fields:
            return owner[owner.fields.index(name)]
        if isinstance(owner, (*ARRAYS, *ATOMS)):
            source = arrays.lazy(c, owner)
            match name:
                case "shape":
                    return source.shape
                case "ndim":
                    return constant(len(source.shape))
                case "size":
                    return c.total("multiply", ONE, source.shape)
                case "dtype":
                    return Static(np.dtype(source.element.value))
                case "T":
                    return array_calls.transpose(c, owner)
                case "flat":
                    return array_calls.flat(c, owner)
                case "real":
                    return owner
        hint = "; fill an array in place of a list" * isinstance(owner, List)
        c.refuse(f"`.{name}` of {describe(owner)} is not in the language of derived kernels{hint}")

    def operate(self, op: ast.AST, *args: Any) -> Any:
        c, name = self.c, OPERATORS.get(type(op), "")
        if isinstance(op, ast.MatMult):
            return reductions.matmul(c, *args)
        if not any(isinstance(each, ARRAYS) for each in args):
            match name, args:
                case ("add", [tuple(first), tuple(second)]) if type(first) is type(second):
                    return (List if isinstance(first, List) else tuple)((*first, *second))
                case ("multiply", [tuple(items), Constant(value=int(n))]) if n <= _MOST_REPEATED:
                    return (List if isinstance(items, List) else tuple)(items * n)
                case (_, [tuple(), *_] | [_, tuple()]):
                    c.mistyped("arithmetic on a list or a tuple needs np.array")
        if name in ("add", "subtract", "negative") and all(
            getattr(x, "element", 0) is BOOL for x in args
        ):
            c.mistyped("arithmetic on masks alone is ambiguous; use `|`, `~` or astype")
        return arrays.elementwise(c, functools.partial(operate, c, name), *args)

    def _short_circuit(self, op: ast.boolop, operands: Sequence[ast.expr]) -> Any:
        first = self._later(operands[0])()
        if len(operands) == 1:
            return first
        sides = [lambda: self._short_circuit(op, operands[1:]), lambda: first]
        return self.c.either(self._truth_of(first), *sides[:: -1 if isinstance(op, ast.Or) else 1])

    def _chain(self, left: Any, right: Any, ops: list[ast.cmpop], rest: list[ast.expr]) -> Any:
        holds = self._compare(ops[0], left, right)
        if not rest:
            return holds
        return self.c.either(
            self._truth_of(holds),
            lambda: self._truth_of(self._chain(right, self.optional(rest[0]), ops[1:], rest[1:])),
            lambda: FALSE,
        )

    def _compare(self, op: ast.cmpop, left: Any, right: Any) -> Any:
        c = self.c
        opposite = {ast.IsNot: ast.Is, ast.NotIn: ast.In}.get(type(op))
        is_whole = isinstance(left, Static | tuple) or isinstance(right, Static)
        if opposite or (is_whole and isinstance(op, ast.NotEq)):
            return c.apply("logical_not", self._compare((opposite or ast.Eq)(), left, right))
        match op, left, right:
            case (ast.Is(), Maybe(flag), Static(None)):
                return c.apply("logical_not", flag)
            case (ast.Is(), Static(first), Static(second)):
                return constant(first is second)
            case (ast.Is(), _, Static()):
                return FALSE
            case (ast.Is(), _, _):
                c.refuse("`is` can only test for None; use `==`")
            case (ast.In(), _, tuple(items)):
                tests = [self._truth_of(self._compare(ast.Eq(), left, each)) for each in items]
                return c.total("logical_or", FALSE, tests)
            case (ast.In(), Static(item), Static(dict() | set() | frozenset() as items)):
                return constant(item in items)
            case (ast.In(), _, _):
                c.refuse("`in` can only search a tuple")
            case (ast.Eq(), Static(first), Static(second)):
                return constant(bool(first == second))
            case (ast.Eq(), tuple(), tuple()):
                if type(left) is not type(right) or len(left) != len(right):
                    return FALSE
                tests = [
                    self._truth_of(self._compare(op, a, b))
                    for a, b in zip(left, right, strict=True)
                ]
                return c.total("logical_and", TRUE, tests)
        return self.operate(op, left, right)

    # Calls

    def _call(self, node: ast.Call) -> Any:
        c, (target, args) = self.c, self._callee(node)
        if any(each.arg is None for each in node.keywords):
            c.refuse("`**` in a call is not in the language of derived kernels")
        nodes = [*node.args, *(each.value for each in node.keywords)]
        match nodes:
            case [ast.ListComp() | ast.GeneratorExp() as first] if comprehensions.is_fold(target):
                scope = {**self.function.scope, **comprehensions.SCOPE}
                tree = comprehensions.folded(target, first)
                loops = Closure(Function(tree, self.function.file, scope, {}), self)
                return self.inline(loops, [self.value(first.generators[0].iter)], {})
            case [ast.GeneratorExp() as first] if target is tuple:
                args, nodes = [self._comprehended(first)], []
            case [ast.ListComp() as first, *nodes_after] if comprehensions.takes_array(target):
                args, nodes = [reductions.tabulated(c, self._comprehended(first))], nodes_after
        args += self.values(nodes, optional=True)
        named = {str(each.arg): args.pop() for each in reversed(node.keywords)}
        return self._invoke(_spelling(node.func), target, args, named)

    def _callee(self, node: ast.Call) -> tuple[Any, list[Any]]:
        """What is called, and if it is a method of an array, that array as the first argument."""
        if isinstance(node.func, ast.Attribute):
            owner, name = self.value(node.func.value), node.func.attr
            if isinstance(owner, (*ARRAYS, *ATOMS)) and name in METHODS:
                return _Method(METHODS[name]), [
                    arrays.stored(self.c, owner) if node.args else owner
                ]
            called = self._attribute(owner, name)
        else:
            called = self.value(node.func)
        if not isinstance(called, Static):
            self.c.mistyped(f"{describe(called)} cannot be called")
        return called.object, []

    def _invoke(self, spelt: str, target: Any, args: list[Any], named: dict[str, Any]) -> Any:
        c = self.c
        match target:
            case Closure():
                return self.inline(target, args, named)
            case functools.partial(func=inner):
                fixed = {name: c.lifted(each) for name, each in target.keywords.items()}
                return self._invoke(spelt, inner, [*c.lifted(target.args), *args], fixed | named)
            case types.MethodType(__func__=inner) if self.sources.function(inner):
                return self._invoke(spelt, inner, [c.lifted(target.__self__), *args], named)
            case np.vectorize(signature=None) if not (target.excluded or named):
                return self._vectorised(spelt, target, args)
            case NumberType(dtype=dtype):
                target = dtype.type
        if own := self.sources.function(target.handler if isinstance(target, _Method) else target):
            return self.inline(own, args, named)
        handler = self._handler(target)
        if handler is None:
            c.refuse(f"`{spelt}` is not in the language of derived kernels{_advice(target)}")
        try:
            _check_call(handler, len(args), *named)
        except TypeError as error:
            c.refuse(f"in a derived kernel, `{spelt}` cannot be called like this: {error}")
        return handler(
            c, *map(c.present, args), **{name: c.present(x) for name, x in named.items()}
        )

    def _vectorised(self, spelt: str, ufunc: np.vectorize, args: list[Any]) -> Any:
        def element(*numbers: Atom) -> Atom:
            found = number(self.c, self._element(spelt, ufunc.pyfunc, *numbers), "the result")
            return (
                converted(self.c, found, self.c.element_type(ufunc.otypes[0]))
                if ufunc.otypes
                else found
            )

        return arrays.stored(self.c, arrays.elementwise(self.c, element, *args))

    def _element(self, spelt: str, target: Any, *args: Any) -> Any:
        """A call whose result gives an array its type, so that it must be able to return."""
        try:
            return self._invoke(spelt, target, [*args], {})
        except Unreachable as end:
            self.c.mistyped(f"{spelt} always raises {end.error!r}")

    def _handler(self, target: Any) -> Callable[..., Any] | None:
        if isinstance(target, _Method):
            return target.handler
        if isinstance(target, type) and issubclass(target, tuple) and hasattr(target, "_fields"):
            return functools.partial(_record, target)
        if not callable(target) or type(target).__hash__ is None:
            return None
        return FUNCTIONS.get(target) or scalar_calls.declared(self.c, target)

    def _comprehended(self, node: comprehensions.Comprehension) -> Series:
        [clause, *others] = node.generators
        if others or clause.ifs:
            self.c.refuse(
                "only in sum, min, max, any and all may a comprehension have `if` or a second `for`"
            )
        items = indexing.series(self.c, self.value(clause.iter))
        element = self.closure(comprehensions.element(node)).object
        return Series(items.count, lambda index: self._element("this", element, items.item(index)))


_spelling = functools.lru_cache(maxsize=1024)(ast.unparse)


@functools.lru_cache(maxsize=4096)
def _callees_in(node: ast.AST) -> list[ast.expr]:
    return [each.func for each in ast.walk(node) if isinstance(each, ast.Call)]


@functools.lru_cache(maxsize=1024)
def _check_call(handler: Callable[..., Any], count: int, *names: str) -> None:
    inspect.signature(handler).bind(None, *[None] * count, **dict.fromkeys(names))


def _record(kind: Any, c: Context, /, *args: Any, **named: Any) -> Record:
    try:
        made = kind(*args, **named)
    except TypeError as error:
        c.refuse(f"`{kind.__name__}` cannot be called like this: {error}")
    given = {*kind._fields[: len(args)], *named}
    items = [x if name in given else c.lifted(x) for name, x in made._asdict().items()]
    return record_type(kind._fields)(arrays.stored(c, each) for each in items)


def _advice(called: object) -> str:
    if isinstance(called, Part):
        return f", as it comes from {called.__name__}"
    package = (getattr(called, "__module__", None) or "").partition(".")[0]
    is_function = isinstance(called, types.FunctionType) or hasattr(called, "py_func")
    is_own = is_function and package not in ("numpy", "scipy", *sys.stdlib_module_names)
    return "; a function of your own must be in a module beside the YAML" * is_own
