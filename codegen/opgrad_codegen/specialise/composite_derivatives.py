"""Pointwise composites, differentiated at generation so that a call is one graph node."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from opgrad_codegen.derivatives.entries import ScalarPlan
from opgrad_codegen.parse.model import NON_DIFFERENTIABLE, Declaration, DerivativeEntry, Formulas
from opgrad_codegen.parse.nodes import Text, text_at
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.syntax import Function, literal, origin_comment, parsed
from opgrad_codegen.resolve.translate import Context
from opgrad_codegen.specialise.fusion import (
    argument_terms,
    gradient_term,
    kinds_of,
    plan_scalar,
    unless_untranslatable,
)
from opgrad_codegen.specialise.printers import Printer, operation
from opgrad_codegen.specialise.terms import (
    CHOICE,
    LIFT,
    NAME,
    Term,
    Untranslatable,
    in_order,
)
from opgrad_codegen.specialise.tracing import (
    SPECIAL_METHODS,
    Primitive,
    Tracer,
    function_body,
)
from opgrad_runtime.base.scalar_functions import MASK, NUMBER, REAL
from opgrad_runtime.base.schema import REQUIRED

_NUMBER_KINDS = ("int", "float", "bool", "str", "Scalar")


@dataclass(frozen=True)
class DifferentiatedComposite:
    """A composite as a kernel and backward formulas, for real floats outside any transform."""

    kernel: Function
    entry: DerivativeEntry
    scalar: ScalarPlan


def differentiate(
    context: Context, declaration: Declaration, entry: DerivativeEntry | None
) -> DifferentiatedComposite | None:
    """None if the operator is not a pointwise composite that gains from this."""
    code, rule, schema = declaration.composite, declaration.dtype, declaration.schema
    if code is None or entry is not None or declaration.kernels or declaration.shape is not None:
        return None
    if (
        rule.results
        or rule.inputs in ("keep", "integral")
        or set(rule.arguments.values()) - {"bool"}
    ):
        return None
    for each in schema.arguments:
        if each.optional if each.is_tensor else each.kind not in _NUMBER_KINDS:
            return None
    with unless_untranslatable():
        return _ReversePass(context, declaration, code).run()
    return None


class _ReversePass:
    """Applies the chain rule to the composite's terms, with each operator's own formulas."""

    def __init__(self, context: Context, declaration: Declaration, code: Text) -> None:
        self.context, self.declaration, self.code = context, declaration, code
        self.tracer = Tracer()
        self.args = argument_terms(self.tracer, declaration)
        self.scope = self.tracer.scope_of(context.table, declaration, self.args, on_arrays=False)

    def run(self) -> DifferentiatedComposite | None:
        declaration, origin = self.declaration, self.code.origin
        value = self.tracer.block(function_body(self.code), self.scope)
        branches = list(_branches(value))
        tensors = {arg for arg in self.args if arg.kind != NUMBER}
        if any(o.kind != REAL or o.head == NAME or tensors - set(in_order([o])) for o in branches):
            return None
        if all(sum(isinstance(t.head, Primitive) for t in in_order([o])) < 2 for o in branches):
            return None
        name = declaration.schema.results[0].name
        stem = self.context.table.stem(declaration)
        scalar = plan_scalar(kinds_of(self.args), {f"loop_{stem}": self.tracer.lower(value)})

        printer = _FormulaPrinter(self.context, declaration, [value], {})
        returned = ast.Return(printer.tree(value))
        body = [*map(ast.fix_missing_locations, [*printer.statements, returned])]
        context = replace(self.context.with_arguments(declaration), is_derived=True)
        lines = syntax.lines_of(context.on_arrays(body, origin))
        kernel = Function(
            f"kernel_{stem}",
            ["xp", *declaration.schema.by_name],
            [origin_comment(origin, "composite, on arrays"), *lines],
        )

        grads = {arg.value[0]: self._gradient(value, arg) for arg in self.args if arg.kind == REAL}
        printer = _FormulaPrinter(self.context, declaration, list(grads.values()), {value: name})
        by_name = {
            text_at(origin, input): syntax.written(origin, [ast.Expr(printer.tree(grad))])
            for input, grad in grads.items()
        }
        let = syntax.written(origin, printer.statements) if printer.statements else None
        return DifferentiatedComposite(
            kernel, DerivativeEntry(origin, backward=Formulas(origin, by_name, let)), scalar
        )

    def _gradient(self, value: Term, input: Term) -> Term:
        tracer = self.tracer
        if value.head == CHOICE:
            sides = [functools.partial(self._gradient, side, input) for side in value.args[1:]]
            return tracer.choice(value.args[0], *sides)
        order, dependent = in_order([value]), {input}
        for term in order:
            if term.kind == REAL and not dependent.isdisjoint(term.args):
                dependent.add(term)
        grads = {value: tracer.name("grad", REAL)}
        for term in reversed(order):
            if term in grads and term is not input:
                for arg, grad in self._backward(term, grads[term], dependent):
                    earlier = grads.get(arg)
                    sum_of = functools.partial(tracer.operate, ast.Add, scope=self.scope)
                    grads[arg] = grad if earlier is None else sum_of([earlier, grad])
        if input not in grads:
            raise Untranslatable
        return grads[input]

    def _backward(self, term: Term, grad: Term, wanted: set[Term]) -> Iterator[tuple[Term, Term]]:
        if not isinstance(term.head, Primitive):
            raise Untranslatable
        table, declaration = term.head.table, term.head.declaration
        entry = table.topic_of(declaration).derivatives.get(Text(declaration.full_name))
        if entry is None:
            raise Untranslatable
        formulas = entry.partials or entry.backward
        scope = self.tracer.scope_of(table, declaration, term.args, on_arrays=False)
        for name, arg in scope.values.items():
            code = formulas.by_name.get(Text(name)) if formulas else entry.whole
            if arg in wanted and code != NON_DIFFERENTIABLE:
                yield arg, gradient_term(self.tracer, scope, declaration, entry, name, grad, term)


def _branches(term: Term) -> Iterator[Term]:
    if term.head != CHOICE:
        yield term
        return
    for side in term.args[1:]:
        yield from _branches(side)


class _FormulaPrinter(Printer):
    """Prints terms as formulas of the composite, which call operators by name."""

    def __init__(
        self, context: Context, owner: Declaration, roots: list[Term], names: Mapping[Term, str]
    ) -> None:
        self.table = context.table
        self.locals = [each.name for each in (*owner.schema.arguments, *owner.schema.results)]
        super().__init__(roots, self.locals, names)

    def call(self, term: Term, args: list[ast.expr]) -> ast.expr:
        if not isinstance(term.head, Primitive):
            return args[0] if _is_cast(term) else self._on_numbers(term, args)
        declaration = term.head.declaration
        on_tensors = all(arg.kind == REAL for arg in term.args) or term.kind == MASK
        on_numbers = all(arg.head == LIFT for arg in term.args)
        for op, method in SPECIAL_METHODS.items():
            if method in declaration.operators and on_tensors and not on_numbers:
                return operation(op, args)
        name = declaration.full_name
        symbol, is_hidden = self.table.find(name), name.partition(".")[0] in self.locals
        if is_hidden or symbol is None or not any(d is declaration for d in symbol.declarations):
            raise Untranslatable
        pairs = list(zip(declaration.schema.arguments, args, strict=True))
        keywords = [
            ast.keyword(each.name, arg)
            for each, arg in pairs
            if each.default is not REQUIRED and ast.unparse(arg) != literal(each.default)
        ]
        return ast.Call(parsed(name), [a for e, a in pairs if e.default is REQUIRED], keywords)

    def _on_numbers(self, term: Term, args: list[ast.expr]) -> ast.expr:
        if term.kind != NUMBER:
            raise Untranslatable
        return super().call(term, args)


def _is_cast(term: Term) -> bool:
    """Whether the term only converts a mask to a float, as an operator's promotion will."""
    return bool(term.head == "where")
