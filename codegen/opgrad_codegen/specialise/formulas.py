"""What the loop compiler is told about the functions that built-in operators stand for.

An operator is one of the compiler's own functions, or a composite of others, or else a foreign
function. That keeps its declared derivative even if its kernel has a formula: differentiating the
kernel of `xlogy` or `logaddexp` would be wrong at the points that it treats apart.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from opgrad_codegen.parse.diagnostics import DeclarationError, Mistake
from opgrad_codegen.parse.model import Declaration, DerivativeEntry
from opgrad_codegen.parse.nodes import Text
from opgrad_codegen.resolve.builtin import builtin_file
from opgrad_codegen.resolve.symbols import SymbolTable
from opgrad_codegen.resolve.syntax import Function, literal, origin_comment
from opgrad_codegen.specialise.array_functions import array_function
from opgrad_codegen.specialise.fusion import gradient_term
from opgrad_codegen.specialise.printers import BuilderPrinter
from opgrad_codegen.specialise.terms import (
    CONSTANT,
    LIFT,
    NAME,
    Term,
    Untranslatable,
    in_order,
)
from opgrad_codegen.specialise.tracing import Primitive, Tracer, function_body
from opgrad_loops.form.catalogue import Catalogue, foreign_name
from opgrad_loops.form.formulas import Formulas
from opgrad_loops.form.functions import DECLARED
from opgrad_loops.form.program import Foreign
from opgrad_runtime.base.scalar_functions import MASK, NUMBER, REAL

ARITIES = "_formulas.json"  # in the built-in package
_MODULES = ("math", "numpy", "scipy.special")


@dataclass
class FormulasPlan:
    """The tables are those of a `Catalogue`, with source text for values."""

    functions: list[Function] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)
    partials: dict[str, str] = field(default_factory=dict)
    in_c: dict[str, str] = field(default_factory=dict)
    topics: list[str] = field(default_factory=list)  # those whose kernels are called
    arities: str = ""


def plan_formulas(table: SymbolTable) -> FormulasPlan:
    planner, arities = _Planner(table), {}
    for declaration in table.declarations.values():
        for path in declaration.stands_for:
            if path.rpartition(".")[0] not in _MODULES or path in arities:
                cause = f"`{path}` must name a function of {', '.join(_MODULES)}, and only here"
                raise DeclarationError([Mistake(path.origin, cause)])
            arities[path] = len(declaration.schema.tensors)
        try:
            if declaration.stands_for:
                planner.add(declaration)
        except Untranslatable:
            cause = "`stands_for` needs formulas that can be followed on one real element"
            raise DeclarationError([Mistake(declaration.origin, cause)]) from None
    planner.plan.arities = json.dumps(arities, indent=1, sort_keys=True) + "\n"
    return planner.plan


@functools.cache
def for_checking() -> Formulas:
    """The functions and arities of `opgrad_ops._formulas`, with placeholders for the formulas."""
    arities = json.loads(builtin_file(ARITIES).read_bytes())
    return Catalogue({path: _placeholder(path, n) for path, n in arities.items()}, {}, {})


def _placeholder(path: str, arity: int) -> Callable[..., Any]:
    function = Foreign(path, lambda *_: math.nan)
    by_arity: dict[int, Callable[..., Any]] = {
        1: lambda apply, x: apply(function, x),
        2: lambda apply, x, y: apply(function, x, y),
    }
    return by_arity[arity]


class _Planner:
    def __init__(self, table: SymbolTable) -> None:
        self.table, self.plan = table, FormulasPlan()
        self._foreign: set[str] = set()

    def add(self, declaration: Declaration) -> None:
        tracer, stem = _Tracer(), self._stem(declaration)
        given = {each.name: tracer.name(each.name, REAL) for each in declaration.schema.tensors}
        term = tracer.lower(tracer.call_operator(self.table, declaration, given))
        self._define(f"value_{stem}", declaration, ["apply", *given], term)
        self.plan.values |= dict.fromkeys(declaration.stands_for, f"value_{stem}")
        if (function := _own_function(declaration)) in DECLARED:
            self.plan.partials[function] = self._partials(declaration)
        elif isinstance(term.head, Primitive) and not declaration.stands_for[0].startswith("numpy"):
            options = tuple(arg.value for arg in term.args if arg.head == CONSTANT)
            if [arg for arg in term.args if arg.head != CONSTANT] == [*given.values()]:
                name = foreign_name(self._stem(term.head.declaration), options)
                self.plan.in_c[name] = literal(declaration.stands_for[0])

    def _stem(self, declaration: Declaration) -> str:
        return self.table.stem(declaration)

    def _define(
        self, name: str, origin: Declaration, parameters: Sequence[str], returned: Term | list[Term]
    ) -> str:
        roots = returned if isinstance(returned, list) else [returned]
        lines = _Printer.lines(returned, "apply", parameters)
        comment = origin_comment(origin.origin, origin.full_name)
        self.plan.functions.append(Function(name, parameters, [comment, *lines]))
        for term in in_order(roots):
            if isinstance(term.head, Primitive):
                self._add_foreign(term.head)
        return name

    def _add_foreign(self, primitive: Primitive) -> None:
        declaration = primitive.declaration
        stem, topic = self._stem(declaration), self.table.topic_of(declaration).name
        if stem in self._foreign:
            return
        self._foreign.add(stem)
        self.plan.topics = sorted({*self.plan.topics, topic})
        tracer, formula = _Tracer(), "None"
        options, tensors = _options_and_tensors(declaration)
        with contextlib.suppress(Untranslatable):
            term = tracer.expand(primitive, _arguments(tracer, declaration), REAL)
            parameters = [*options, "apply", *tensors]
            formula = self._define(f"formula_{stem}", declaration, parameters, term)
        call = f"topic_{topic}.kernel_{stem}(np, {', '.join(declaration.schema.by_name)})"
        arguments = [literal(stem), "kernel", formula, self._partials(declaration), *options]
        lines = [
            f"def kernel({', '.join(tensors)}):",
            f"    return {call}",
            "",
            f"return CATALOGUE.foreign({', '.join(arguments)})",
        ]
        self.plan.functions.append(Function(f"foreign_{stem}", options, lines))

    def _partials(self, declaration: Declaration) -> str:
        tracer, (options, tensors) = _Tracer(), _options_and_tensors(declaration)
        args = _arguments(tracer, declaration)
        scope = tracer.scope_of(self.table, declaration, args, on_arrays=False)
        entry, result = _entry(self.table, declaration), tracer.name("result", REAL)
        one = tracer.cast(tracer.constant(1), REAL)
        terms = [gradient_term(tracer, scope, declaration, entry, n, one, result) for n in tensors]
        terms = [tracer.cast(tracer.lower(term), REAL) for term in terms]
        parameters = [*options, "apply", *tensors, "result"]
        return self._define(f"partials_{self._stem(declaration)}", declaration, parameters, terms)


class _Tracer(Tracer):
    """Its lowering keeps the primitives that become foreign functions."""

    def __init__(self) -> None:
        super().__init__(checks=False)  # built-in formulas make valid calls

    def lower_call(self, primitive: Primitive, args: Sequence[Term], kind: str) -> Term:
        table, declaration = primitive.table, primitive.declaration
        if function := _own_function(declaration):
            return self.apply(function, *args)
        stand_ins = [
            a if a.kind == NUMBER else self.name(f"x{n}", a.kind) for n, a in enumerate(args)
        ]
        with contextlib.suppress(Untranslatable):
            if kind == MASK or _is_arithmetic(self.expand(primitive, stand_ins, kind)):
                term = self.expand(primitive, args, kind)
                one = self.cast(self.constant(1), REAL)  # the gradient that gives a partial
                return term.args[1] if term.head == "multiply" and term.args[0] is one else term
        if declaration.composite is not None:
            scope = self.scope_of(table, declaration, args, on_arrays=False)
            return self.lower(self.block(function_body(declaration.composite), scope))
        return self.make(primitive, args, kind)


class _Printer(BuilderPrinter):
    def call(self, term: Term, args: list[ast.expr]) -> ast.expr:
        if not isinstance(term.head, Primitive):
            return super().call(term, args)
        pairs = list(zip(term.args, args, strict=True))
        name = ast.Name(f"foreign_{term.head.table.stem(term.head.declaration)}")
        function = ast.Call(name, [tree for arg, tree in pairs if arg.kind == NUMBER], [])
        return self.applied(function, *[tree for arg, tree in pairs if arg.kind != NUMBER])


def _is_arithmetic(term: Term) -> bool:
    """Whether it is at most one step, which the compiler differentiates by itself."""
    is_short = term.head == NAME or all(arg.head in (NAME, LIFT, CONSTANT) for arg in term.args)
    return is_short and term.head not in DECLARED


def _own_function(declaration: Declaration) -> str:
    """The compiler's name for what the operator stands for, or "" if it has none."""
    tracer = Tracer()
    args = tuple(tracer.name(each.name, REAL) for each in declaration.schema.tensors)
    for path in declaration.stands_for:
        with contextlib.suppress(Untranslatable):
            term = array_function(tracer, path.replace("numpy.", "np."), args)
            if term.args == args:
                return str(term.head)
    return ""


def _entry(table: SymbolTable, declaration: Declaration) -> DerivativeEntry:
    entry = table.topic_of(declaration).derivatives.get(Text(declaration.full_name))
    if entry is None:
        raise Untranslatable
    return entry


def _arguments(tracer: Tracer, declaration: Declaration) -> list[Term]:
    return [
        tracer.name(each.name, REAL if each.is_tensor else NUMBER, each.name * each.optional)
        for each in declaration.schema.arguments
    ]


def _options_and_tensors(declaration: Declaration) -> tuple[list[str], list[str]]:
    tensors = [each.name for each in declaration.schema.tensors]
    return [name for name in declaration.schema.by_name if name not in tensors], tensors
