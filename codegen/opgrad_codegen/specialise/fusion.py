"""Scalar functions for pointwise operators, forward and backward."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from opgrad_codegen.derivatives.entries import ScalarPlan
from opgrad_codegen.derivatives.partials import times
from opgrad_codegen.parse.diagnostics import Mistake
from opgrad_codegen.parse.model import Declaration, DerivativeEntry
from opgrad_codegen.parse.nodes import Text
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.syntax import Function, literal, parsed
from opgrad_codegen.resolve.translate import Context, NoArrayForm
from opgrad_codegen.specialise.printers import BuilderPrinter
from opgrad_codegen.specialise.terms import (
    CHOICE,
    FUNCTIONS,
    NAME,
    Term,
    Untranslatable,
    in_order,
)
from opgrad_codegen.specialise.tracing import (
    Scope,
    Tracer,
    function_body,
)
from opgrad_runtime.base.scalar_functions import MASK, NUMBER, REAL, passes_saved


def unless_untranslatable() -> contextlib.AbstractContextManager[None]:
    # Fusion only ever adds speed. The other analyses report the mistakes.
    return contextlib.suppress(Untranslatable, NoArrayForm, Mistake, RecursionError)


def argument_terms(
    tracer: Tracer, declaration: Declaration, saved: Sequence[str] = ()
) -> list[Term]:
    if declaration.family != "pointwise" or not declaration.is_pure:
        raise Untranslatable
    if len(declaration.schema.results) != 1 or any(a.is_list for a in declaration.schema.arguments):
        raise Untranslatable
    terms = []
    for each in declaration.schema.arguments:
        is_mask = declaration.dtype.arguments.get(each.name) == "bool"
        kind = MASK if is_mask else REAL if each.is_tensor else NUMBER
        # To test a tensor for None, a node saves only its shape.
        witness = f"_{each.name}_shape" if f"_{each.name}_shape" in saved else each.name
        may_be_none = each.optional or each.kind == "Any"
        terms.append(tracer.name(each.name, kind, witness if may_be_none else None))
    return terms


def plan_scalar(kinds: Mapping[str, str], results: Mapping[str, Term]) -> ScalarPlan:
    """`results` go by the names of their functions."""
    apply = "apply"
    while apply in kinds:
        apply += "_"
    functions = [
        Function(name, [apply, *kinds], BuilderPrinter.lines(term, apply, kinds))
        for name, term in results.items()
    ]
    steps = [term.head for term in _fewest_steps(results.values(), {})]
    saved = passes_saved(steps, False), passes_saved(steps, True)
    return ScalarPlan(functions, [literal(dict(kinds)), *results], saved)


def _fewest_steps(terms: Iterable[Term], known: dict[Term, set[Term]]) -> set[Term]:
    """The functions that are applied to elements, when each choice goes the shorter way."""
    found: set[Term] = set()
    for term in terms:
        if term not in known:
            if term.head == CHOICE:
                known[term] = min([_fewest_steps([way], known) for way in term.args[1:]], key=len)
            else:
                own = {term} if term.head in FUNCTIONS else set()
                known[term] = own | _fewest_steps(term.args, known)
        found |= known[term]
    return found


def kinds_of(terms: Sequence[Term]) -> dict[str, str]:
    return {term.value[0]: term.kind for term in terms}


def forward_function(context: Context, declaration: Declaration) -> ScalarPlan | None:
    with unless_untranslatable():
        tracer, result = Tracer(), declaration.schema.results[:1]
        args = argument_terms(tracer, declaration)
        word = declaration.dtype.results.get(result[0].name)
        if declaration.cpu_kernel is None or word not in (None, "real", "bool"):
            return None
        if declaration.dtype.inputs == "integral" or declaration.shape is not None:
            return None
        scope = tracer.scope_of(context.table, declaration, args, on_arrays=True)
        term = tracer.block(function_body(declaration.cpu_kernel), scope)
        kind = MASK if word == "bool" else REAL
        if term.kind in (kind, MASK):
            name = f"loop_{context.table.stem(declaration)}"
            return plan_scalar(kinds_of(args), {name: tracer.cast(term, kind)})
    return None


def backward_function(
    context: Context,
    declaration: Declaration,
    entry: DerivativeEntry,
    inputs: Sequence[str],
    saved: Sequence[str],
) -> ScalarPlan | None:
    """None also if every gradient is just `grad`, which takes no loop."""
    with unless_untranslatable():
        tracer = Tracer()
        args = argument_terms(tracer, declaration, saved)
        grad, result = (tracer.name(n, REAL) for n in ("grad", declaration.schema.results[0].name))
        scope = tracer.scope_of(context.table, declaration, args, on_arrays=False)
        grads = {
            f"backward_loop_{context.table.stem(declaration)}_{name}": tracer.cast(
                tracer.lower(gradient_term(tracer, scope, declaration, entry, name, grad, result)),
                REAL,
            )
            for name in inputs
        }
        read = kinds_of([term for term in in_order(grads.values()) if term.head == NAME])
        kinds = read | kinds_of([grad, *args, result])
        if set(read) <= {"grad", *saved} and any(term is not grad for term in grads.values()):
            return plan_scalar(
                {name: kinds[name] for name in ("grad", *saved) if name in read}, grads
            )
    return None


def gradient_term(
    tracer: Tracer,
    scope: Scope,
    declaration: Declaration,
    entry: DerivativeEntry,
    name: str,
    grad: Term,
    result: Term,
) -> Term:
    formulas = entry.partials or entry.backward
    if formulas is None or name not in formulas.by_name:
        raise Untranslatable
    tree = syntax.expression(formulas.by_name[Text(name)])
    shared = [] if formulas.let is None else syntax.statements(formulas.let)
    values = {**scope.values, "grad": grad, declaration.schema.results[0].name: result}
    returned = ast.Return(times(parsed("grad"), tree, None) if entry.partials else tree)
    return tracer.block([*shared, returned], replace(scope, values=values))
