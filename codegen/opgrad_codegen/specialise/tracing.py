"""Following kernels and formulas on one real element, to get their terms."""

from __future__ import annotations

import ast
import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from opgrad_codegen.parse.model import Declaration, Topic
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.calls import fitting_overloads, helper_signature
from opgrad_codegen.resolve.symbols import Symbol, SymbolTable
from opgrad_codegen.specialise.array_functions import array_function, array_method
from opgrad_codegen.specialise.terms import (
    CHOICE,
    CONSTANT,
    LIFT,
    NAME,
    NUMERIC_CALL,
    OPERATORS,
    ElementType,
    Term,
    Terms,
    Untranslatable,
)
from opgrad_runtime.base.dtypes import NAMED
from opgrad_runtime.base.scalar_functions import MASK, NUMBER, REAL
from opgrad_runtime.tensor import promotion

SPECIAL_METHODS: dict[type[ast.AST], str] = {
    ast.Add: "__add__", ast.Sub: "__sub__", ast.Mult: "__mul__", ast.Div: "__truediv__",
    ast.FloorDiv: "__floordiv__", ast.Mod: "__mod__", ast.Pow: "__pow__", ast.USub: "__neg__",
    ast.BitAnd: "__and__", ast.BitOr: "__or__", ast.BitXor: "__xor__", ast.Invert: "__invert__",
    ast.Lt: "__lt__", ast.LtE: "__le__", ast.Gt: "__gt__", ast.GtE: "__ge__", ast.Eq: "__eq__",
    ast.NotEq: "__ne__",
}  # fmt: skip
_NUMERIC_BUILTINS = {"abs": abs, "float": float, "max": max, "min": min}
_SERIES: dict[str, Any] = {"range": range, "enumerate": lambda items: tuple(enumerate(items))}
_NUMBER_IN = f"{promotion.__name__}.{promotion.number_in.__name__}"
_MOST_STEPS = 20_000  # stops recursion, and the doubling that each `if` can cause
_MOST_UNROLLED = 64

function_body = functools.lru_cache(maxsize=4096)(syntax.function_body)


@dataclass(frozen=True, eq=False)
class Primitive:
    """The head of a term that calls an operator with array code. It takes every argument."""

    table: SymbolTable
    declaration: Declaration


@dataclass(frozen=True)
class Scope:
    table: SymbolTable
    topic: Topic
    values: Mapping[str, Term]
    on_arrays: bool = False


class Tracer(Terms):
    """Formulas become calls of primitives, which `lower` turns into scalar functions."""

    def __init__(self, *, checks: bool = True) -> None:
        """With `checks`, a call is followed only if its operator's `check` is sure to hold."""
        super().__init__()
        self._checks = checks
        self._primitives: dict[int, Primitive] = {}
        self._lowered: dict[Term, Term] = {}
        self._steps = 0

    def scope_of(
        self, table: SymbolTable, declaration: Declaration, args: Sequence[Term], on_arrays: bool
    ) -> Scope:
        values = dict(zip(declaration.schema.by_name, args, strict=True))
        return Scope(table, table.topic_of(declaration), values, on_arrays)

    def lower(self, term: Term) -> Term:
        if term not in self._lowered:
            args = [self.lower(arg) for arg in term.args]
            if isinstance(term.head, Primitive):
                lowered = self.lower_call(term.head, args, term.kind)
            else:
                lowered = self.make(term.head, args, term.kind, term.value)
            self._lowered[term] = lowered
        return self._lowered[term]

    def lower_call(self, primitive: Primitive, args: Sequence[Term], kind: str) -> Term:
        return self.expand(primitive, args, kind)

    def expand(self, primitive: Primitive, args: Sequence[Term], kind: str) -> Term:
        """What a primitive's array code does to one element."""
        scope = self.scope_of(primitive.table, primitive.declaration, args, on_arrays=True)
        return self.cast(
            self.block(function_body(_element_code(primitive.declaration)), scope), kind
        )

    def block(self, statements: Sequence[ast.stmt], scope: Scope) -> Term:
        values = dict(scope.values)
        scope = replace(scope, values=values)
        for position, statement in enumerate(statements, 1):
            match statement:
                case ast.Return(ast.expr() as value):
                    return self.expression(value, scope)
                case ast.Assign([ast.Name(name)], value):
                    values[name] = self.expression(value, scope)
                case ast.Assign([ast.Tuple(targets)], ast.Tuple(items)):
                    terms = [self.expression(item, scope) for item in items]
                    names = [each.id for each in targets if isinstance(each, ast.Name)]
                    if not len(names) == len(targets) == len(terms):
                        break
                    values.update(zip(names, terms, strict=True))
                case ast.If(test, body, orelse):
                    rest = statements[position:]
                    sides = [
                        functools.partial(self.block, [*s, *rest], scope) for s in (body, orelse)
                    ]
                    return self.choice(self.expression(test, scope), *sides)
                case ast.For(target, series, body, []):
                    unrolled = _unrolled(target, self.expression(series, scope), body)
                    return self.block([*unrolled, *statements[position:]], scope)
                case _:
                    break
        raise Untranslatable

    def expression(self, tree: ast.expr, scope: Scope) -> Term:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise Untranslatable
        term_of = functools.partial(self.expression, scope=scope)
        match tree:
            case ast.Constant(value):
                return self.constant(value)
            case ast.Name(name) if name in scope.values:
                return scope.values[name]
            case ast.Name() | ast.Attribute() if path := self._path(tree, scope):
                return self._global(path)
            case ast.Attribute(value, attribute):
                return self._attribute(term_of(value), attribute)
            case ast.Tuple(items) if found := self.folded(lambda *a: a, [*map(term_of, items)]):
                return found
            case ast.IfExp(test, body, orelse):
                return self.choice(term_of(test), lambda: term_of(body), lambda: term_of(orelse))
            case ast.BoolOp(op, [first, *others]):
                rest, term = ast.BoolOp(op, others) if others[1:] else others[0], term_of(first)
                sides = [lambda: term, lambda: term_of(rest)]
                return self.choice(term, *sides[:: 1 if isinstance(op, ast.Or) else -1])
            case ast.Compare(left, [ast.In() | ast.NotIn() as op], [right]):
                found = self._contains(left, right, scope)
                return found if isinstance(op, ast.In) else self.on_numbers(ast.Not, found)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return self.operate(type(op), [term_of(left), term_of(right)], scope)
            case ast.UnaryOp(op, operand):
                return self.operate(type(op), [term_of(operand)], scope)
            case ast.Call():
                return self._call(tree, scope)
        raise Untranslatable

    def operate(self, op: type[ast.AST], args: list[Term], scope: Scope) -> Term:
        if (
            op in (ast.Is, ast.IsNot, ast.Eq, ast.NotEq)
            and (same := _same_dtype(*args)) is not None
        ):
            return self.constant(same == (op in (ast.Is, ast.Eq)))
        if op in (ast.Is, ast.IsNot):
            if args[1] is not self.constant(None):
                raise Untranslatable
            is_none = self._is_none(args[0])
            return is_none if op is ast.Is else self.on_numbers(ast.Not, is_none)
        if all(arg.kind == NUMBER for arg in args):
            return self.on_numbers(op, *args)
        if op in (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Invert) and REAL in [a.kind for a in args]:
            raise Untranslatable
        if scope.on_arrays:
            function = "logical_not" if op is ast.Invert else OPERATORS.get(op, (0, None))[1]
            if function is None:
                raise Untranslatable
            return self.apply(function, *args)
        method = SPECIAL_METHODS.get(op, "")
        for table in scope.table.tables(method):
            if declaration := table.special_methods.get(method):
                given = dict(zip(declaration.schema.by_name, args, strict=False))
                return self.call_operator(table, declaration, given)
        raise Untranslatable

    def _is_none(self, term: Term) -> Term:
        none = self.constant(None)
        if term.head == CHOICE:
            sides = [functools.partial(self._is_none, side) for side in term.args[1:]]
            return self.choice(term.args[0], *sides)
        if term.head == LIFT:
            return self._is_none(term.args[0])
        if term.head == NAME and term.value[1]:
            return self.on_numbers(ast.Is, self.name(term.value[1], NUMBER), none)
        return self.constant(term is none)

    def _contains(self, item: ast.expr, among: ast.expr, scope: Scope) -> Term:
        if isinstance(among, ast.Tuple | ast.List) and among.elts:
            tests: list[ast.expr] = [ast.Compare(item, [ast.Eq()], [each]) for each in among.elts]
            return self.expression(ast.BoolOp(ast.Or(), [*tests, ast.Constant(False)]), scope)
        args = self.expression(among, scope), self.expression(item, scope)
        if found := self.folded(lambda whole, part: part in whole, args):
            return found
        raise Untranslatable

    def _path(self, tree: ast.expr, scope: Scope) -> str | None:
        """The dotted name of something that is not local, with an import's alias spelt out."""
        parts = syntax.dotted(tree)
        if parts is None or parts[0] in scope.values:
            return None
        aliases = {each.alias: str(each.module) for each in scope.topic.imports}
        return ".".join([aliases.get(parts[0], parts[0]), *parts[1:]])

    def _global(self, path: str) -> Term:
        module, _, name = path.rpartition(".")
        if module in ("", "math", "xp", "np"):
            if name in ("pi", "e", "inf", "nan") and path != "e":
                return self.constant(getattr(math, name))
            if name.rstrip("_") in NAMED:
                return self.constant(NAMED[name.rstrip("_")])
        raise Untranslatable

    def _attribute(self, term: Term, name: str) -> Term:
        if isinstance(term.value, ElementType) and hasattr(term.value, name):
            return self.constant(getattr(term.value, name))
        if name == "real":
            return term
        if name == "dtype" and term.kind != NUMBER:
            return self.constant(ElementType("f" if term.kind == REAL else "b"))
        raise Untranslatable

    def _call(self, tree: ast.Call, scope: Scope) -> Term:
        function, path = tree.func, self._path(tree.func, scope)
        symbol = scope.table.find(".".join(syntax.dotted(function) or ())) if path else None
        if symbol and not scope.on_arrays:
            return self._symbol(symbol, tree.args, tree.keywords, scope)
        if path is None and isinstance(function, ast.Attribute) and not scope.on_arrays:
            if function.attr in ("is_complex", "is_floating_point"):
                dtype = self._attribute(self.expression(function.value, scope), "dtype")
                return self._attribute(dtype, function.attr)
            if method := scope.table.find_method(function.attr):
                return self._symbol(method, [function.value, *tree.args], tree.keywords, scope)
        if path == "isinstance" and len(tree.args) == 2:
            return self._isinstance(self.expression(tree.args[0], scope), ast.unparse(tree.args[1]))
        args = [self.expression(arg, scope) for arg in tree.args]
        if any(keyword.arg != "copy" for keyword in tree.keywords):  # elements have no memory
            raise Untranslatable
        if path is None:
            if not isinstance(function, ast.Attribute) or not scope.on_arrays:
                raise Untranslatable
            return array_method(self, self.expression(function.value, scope), function.attr, args)
        if path == _NUMBER_IN and len(args) == 1:
            return args[0].args[0] if args[0].head == LIFT else self.constant(None)
        if path in _SERIES and (found := self.folded(_SERIES[path], args)):
            return found
        if found := self._numeric_call(path, args):
            return found
        if not scope.on_arrays:
            raise Untranslatable
        return array_function(self, path, args)

    def _isinstance(self, term: Term, kind: str) -> Term:
        if term.kind == NUMBER and kind.removeprefix("builtins.") == "complex":
            return self.constant(False)
        if term.head != CONSTANT or kind not in ("int", "float"):
            raise Untranslatable
        return self.constant(isinstance(term.value, int if kind == "int" else float))

    def _numeric_call(self, path: str, args: list[Term]) -> Term | None:
        module, _, name = path.rpartition(".")
        known = {"": _NUMERIC_BUILTINS, "builtins": _NUMERIC_BUILTINS, "math": vars(math)}
        function = known.get(module, {}).get(name)
        if function is None or any(arg.kind != NUMBER for arg in args):
            return None
        made = self.make(NUMERIC_CALL, args, NUMBER, f"{module or 'builtins'}.{name}")
        return self.folded(function, args) or made

    def _symbol(
        self, symbol: Symbol, args: list[ast.expr], keywords: list[ast.keyword], scope: Scope
    ) -> Term:
        if symbol.in_place:
            raise Untranslatable
        if symbol.helper is not None:
            signature = helper_signature(symbol.helper)
            names, outside = [a.arg for a in signature.args], Scope(symbol.table, symbol.topic, {})
            defaults = zip(reversed(names), reversed(signature.defaults), strict=False)
            values = {name: self.expression(tree, outside) for name, tree in defaults}
            pairs = [*zip(names, args, strict=False), *[(str(k.arg), k.value) for k in keywords]]
            values.update({name: self.expression(tree, scope) for name, tree in pairs})
            if set(values) != set(names) or len(args) > len(names):
                raise Untranslatable
            return self.block(function_body(symbol.helper.body), replace(outside, values=values))
        for declaration, trees in fitting_overloads(symbol, args, keywords):
            if trees is None:
                break
            given = {name: self.expression(tree, scope) for name, tree in trees.items()}
            if all(_fits(declaration.schema.by_name[name].kind, t) for name, t in given.items()):
                return self.call_operator(symbol.table, declaration, given)
        raise Untranslatable

    def call_operator(
        self, table: SymbolTable, declaration: Declaration, given: dict[str, Term]
    ) -> Term:
        schema, rule, absent = declaration.schema, declaration.dtype, self.constant(None)
        if not declaration.is_pure or len(schema.results) != 1:
            raise Untranslatable
        values = {a.name: given.get(a.name) or self.constant(a.default) for a in schema.arguments}
        promoted = [values[each.name] for each in declaration.promoted]
        # A Python number beside a mask makes it a number too, unless it is True or False.
        on_masks = rule.inputs not in ("float", "accumulate") and all(
            each.kind == MASK or type(each.value) is bool for each in promoted
        )
        common = MASK if on_masks else REAL
        for each in schema.tensors:
            term, own = values[each.name], rule.arguments.get(each.name)
            if term is not absent and (rule.inputs != "keep" or term.kind == NUMBER):
                values[each.name] = self.cast(term, MASK if own == "bool" else common)
        scope = self.scope_of(table, declaration, list(values.values()), on_arrays=False)
        for check in declaration.checks if self._checks else ():
            if not _always_true(self.block(function_body(check.condition), scope)):
                raise Untranslatable
        if declaration.composite is not None and not declaration.kernels:
            try:
                return self.block(function_body(declaration.composite), scope)
            except Untranslatable:
                if declaration.on_arrays is None:
                    raise
        _element_code(declaration)  # raises if it has none
        word = rule.results.get(schema.results[0].name)
        if word in values and isinstance(values[word].value, ElementType):
            word = "bool" if values[word].value.kind == "b" else "real"
        if (
            word not in (None, "real", "bool")
            or values.get("dtype", absent).value in NAMED.values()
        ):
            raise Untranslatable
        head = self._primitives.setdefault(id(declaration), Primitive(table, declaration))
        return self.make(
            head, values.values(), {"real": REAL, "bool": MASK}.get(word or "", common)
        )


def _unrolled(target: ast.expr, series: Term, body: list[ast.stmt]) -> list[ast.stmt]:
    items = series.value
    if series.head != CONSTANT or not isinstance(items, range | tuple) or items[_MOST_UNROLLED:]:
        raise Untranslatable
    return [s for item in items for s in (ast.Assign([target], _spelt(item)), *body)]


def _spelt(value: Any) -> ast.expr:
    return ast.Tuple([*map(_spelt, value)]) if isinstance(value, tuple) else ast.Constant(value)


def _element_code(declaration: Declaration) -> Any:
    if declaration.prepare:
        raise Untranslatable
    if declaration.family == "pointwise" and declaration.cpu_kernel is not None:
        return declaration.cpu_kernel
    code = declaration.cpu_kernel if declaration.on_arrays == "kernel" else declaration.on_arrays
    if code is None:
        raise Untranslatable
    return code


def _fits(kind: str, term: Term) -> bool:
    is_dtype = isinstance(term.value, ElementType) or term.value in NAMED.values()
    if kind == "Any" or (term.head == CONSTANT and term.value is None):
        return True
    return is_dtype == (kind == "ScalarType") and (kind == "Tensor" or term.kind == NUMBER)


def _always_true(term: Term, assumed: tuple[Term, ...] = ()) -> bool:
    if term.head == CHOICE:
        test, chosen, other = term.args
        return _always_true(chosen, (*assumed, test)) and _always_true(other, assumed)
    return bool(term.value) if term.head == CONSTANT else term in assumed


def _same_dtype(first: Term, second: Term) -> bool | None:
    """None unless a term's dtype is being compared."""
    if not isinstance(first.value, ElementType):
        return _same_dtype(second, first) if isinstance(second.value, ElementType) else None
    if isinstance(second.value, ElementType):
        return first.value == second.value
    other = NAMED.get(second.value, second.value) if second.head == CONSTANT else None
    if other not in NAMED.values() or other in (NAMED["float32"], NAMED["float64"]):
        raise Untranslatable
    return first.value.kind == "b" and other is NAMED["bool"]
