"""Matching an operator with its entry in derivatives.yaml."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from opgrad_codegen.derivatives.derived import snippet_of
from opgrad_codegen.derivatives.gradients import Backward, BackwardPlanner
from opgrad_codegen.derivatives.tangents import ArrayDual, Tangent, TangentPlanner
from opgrad_codegen.parse.diagnostics import Mistake
from opgrad_codegen.parse.model import (
    DERIVED,
    FINITE_DIFFERENCES,
    NON_DIFFERENTIABLE,
    NOT_IMPLEMENTED,
    Declaration,
    DerivativeEntry,
    Formulas,
)
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.syntax import Function
from opgrad_codegen.resolve.translate import Context
from opgrad_loops.parse.sources import Snippet
from opgrad_runtime.base.dtypes import NAMED
from opgrad_runtime.base.schema import Argument, did_you_mean


@dataclass(frozen=True)
class Transposition:
    """Reverse mode that the runtime derives from the tangent, or from finite differences."""

    values: tuple[str, ...]  # the operator's arguments and results
    unread: tuple[str, ...]  # the results that need not be saved
    tolerance: float | None


@dataclass(frozen=True)
class ScalarPlan:
    """The runtime's `ScalarFunction`, with a generated function for each result."""

    functions: Sequence[Function]
    arguments: Sequence[str]
    passes_saved: tuple[int, int]  # by a fused loop, at the least, in float32 and in float64


@dataclass(frozen=True)
class DerivativePlan:
    origin: str
    inputs: Sequence[Argument]
    results: tuple[int, ...]  # the positions of the differentiable ones
    origins: dict[str, str] = field(default_factory=dict)  # the line of each input's formula
    backward: Backward | None = None  # None if the entry has no formulas for reverse mode
    tangent: Tangent | None = None
    array_dual: ArrayDual | None = None
    scalar: ScalarPlan | None = None  # what it does to one element
    snippet: Snippet | None = None  # the kernel, if the entry is `derived`
    transposed: Transposition | None = None

    @property
    def input_names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.inputs)


def candidates(declaration: Declaration) -> tuple[list[Argument], list[Argument]]:
    """The arguments and results whose dtypes allow a derivative."""
    rule, schema = declaration.dtype, declaration.schema
    inputs = [t for t in schema.tensors if rule.arguments.get(t.name) not in ("bool", "index")]
    fixed = {name: NAMED.get(word) for name, word in rule.results.items()}
    exact = {name for name, dtype in fixed.items() if dtype and dtype.dtype.kind not in "fc"}
    results = [each for each in schema.results if each.is_tensor and each.name not in exact]
    return (inputs, results) if inputs and results and rule.inputs != "integral" else ([], [])


def plan_derivative(
    context: Context, declaration: Declaration, entry: DerivativeEntry | None
) -> DerivativePlan | None:
    """None if the operator needs no node: it is constant, or differentiated as a composite."""
    name, schema = declaration.full_name, declaration.schema
    inputs, results = candidates(declaration)
    if entry is None:
        excused = f"derivative of {name}" in context.table.library.unreadable
        if inputs and declaration.composite is None and not excused:
            raise Mistake(
                declaration.origin,
                f"{name} has no entry in derivatives.yaml; give its formulas, "
                f"`{DERIVED}`, `{NON_DIFFERENTIABLE}` or `{NOT_IMPLEMENTED}`",
            )
        return None
    if entry.whole == "composite":
        if declaration.composite is None or not declaration.kernels:
            raise Mistake(entry.origin, f"this entry needs {name} to have a kernel and a composite")
        return None
    if entry.whole == NON_DIFFERENTIABLE:
        return None
    for key in entry.constant_results:
        if key not in [each.name for each in results]:
            raise Mistake(key.origin, f"{name} has no differentiable result `{key}`")
    results = [each for each in results if each.name not in entry.constant_results]
    if not results:
        raise Mistake(entry.origin, f"nothing about {name} can have a derivative, given its dtypes")
    positions = tuple(schema.results.index(each) for each in results)
    if entry.whole == NOT_IMPLEMENTED:
        return DerivativePlan(str(entry.origin), inputs, positions)
    if entry.whole == FINITE_DIFFERENCES or entry.is_transposed:
        return _transposed(context, declaration, entry, inputs, results)
    if entry.whole == DERIVED:
        if declaration.prepare:
            raise Mistake(entry.origin, f"a `{DERIVED}` kernel cannot have `prepare`")
        snippet = snippet_of(context, declaration, entry)
        return DerivativePlan(str(entry.origin), inputs, positions, snippet=snippet)

    formulas = entry.partials or entry.backward
    assert formulas is not None
    if entry.partials and (declaration.family != "pointwise" or len(schema.results) > 1):
        raise Mistake(formulas.origin, f"`partials` needs {name} to be pointwise, with one result")
    inputs = _differentiable(context, declaration, formulas, inputs)
    if not inputs:
        return None
    planner = BackwardPlanner(context, declaration, formulas, inputs, results, bool(entry.partials))
    backward = planner.plan(entry.add_into)
    forward = TangentPlanner(context, declaration, inputs, results)
    has_builtin_kernel = declaration.cpu_kernel is not None and not context.table.uses
    tangent, array_dual = forward.plan(entry, with_array_dual=has_builtin_kernel)
    origins = {each.name: str(planner.codes[each.name].origin) for each in inputs}
    return DerivativePlan(
        str(entry.origin), inputs, positions, origins, backward, tangent, array_dual
    )


def _transposed(
    context: Context,
    declaration: Declaration,
    entry: DerivativeEntry,
    inputs: list[Argument],
    results: list[Argument],
) -> DerivativePlan | None:
    schema, tangent = declaration.schema, None
    if entry.add_into is not None:
        raise Mistake(entry.add_into.origin, "`add_into` needs `backward` formulas")
    if not (entry.has_forward or declaration.is_pure):
        raise Mistake(entry.origin, "finite differences need a kernel that can be repeated")
    constants = entry.backward or Formulas(entry.origin, {})
    inputs = _differentiable(context, declaration, constants, inputs, is_whole=False)
    if not inputs:
        return None
    if entry.has_forward:
        planner = TangentPlanner(context, declaration, inputs, results)
        tangent, _ = planner.plan(entry, with_array_dual=False)
    read = syntax.names_read([tree for code in entry.formulas for tree in syntax.statements(code)])
    values = tuple(each.name for each in (*schema.arguments, *schema.results))
    unread = tuple(each.name for each in schema.results if each.name not in read)
    return DerivativePlan(
        str(entry.origin),
        inputs,
        tuple(schema.results.index(each) for each in results),
        tangent=tangent,
        transposed=Transposition(values, unread, declaration.tolerance),
    )


def _differentiable(
    context: Context,
    declaration: Declaration,
    formulas: Formulas,
    inputs: list[Argument],
    is_whole: bool = True,
) -> list[Argument]:
    """The inputs that have a derivative. If `is_whole`, the formulas must name every input."""
    name, known = declaration.full_name, [each.name for each in inputs]
    for key in formulas.by_name:
        if key not in known:
            cause = f"{name} has no differentiable input `{key}`{did_you_mean(key, known)}"
            context.report.add(key.origin, cause)
    if is_whole and (missing := [each for each in known if each not in formulas.by_name]):
        listed = ", ".join(f"`{each}`" for each in missing)
        raise Mistake(
            formulas.origin, f"{name} needs a formula for {listed}, or `{NON_DIFFERENTIABLE}`"
        )
    constant = {key for key, code in formulas.by_name.items() if code == NON_DIFFERENTIABLE}
    inputs = [each for each in inputs if each.name not in constant]
    if sum(each.is_list for each in inputs) > 1:
        raise Mistake(
            formulas.origin, f"only one list among the inputs of {name} can have a formula"
        )
    return inputs
