"""Everything that is generated for one declaration."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from opgrad_codegen.calling import kernels, signature
from opgrad_codegen.calling.batching import BatchFunction, plan_batch
from opgrad_codegen.calling.in_place import InPlace, plan_in_place
from opgrad_codegen.calling.prelude import (
    Prelude,
    dims_of,
    for_binary_operator,
    plan_prelude,
    promotes,
    result_dtype,
)
from opgrad_codegen.calling.prepare import prepared_from
from opgrad_codegen.calling.shapes import ShapePlan, plan_shape
from opgrad_codegen.derivatives.derived import check_kernel
from opgrad_codegen.derivatives.entries import DerivativePlan, ScalarPlan, plan_derivative
from opgrad_codegen.parse import model
from opgrad_codegen.parse.diagnostics import Mistake
from opgrad_codegen.parse.model import Declaration, DerivativeEntry
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.access import call_with
from opgrad_codegen.resolve.names import check_names
from opgrad_codegen.resolve.syntax import Function, literal, tuple_of
from opgrad_codegen.resolve.translate import Context
from opgrad_codegen.specialise import composite_derivatives, formulas, fusion
from opgrad_codegen.specialise.fast_path import FastPath, plan_fast_path


@dataclass(frozen=True)
class OperatorPlan:
    declaration: Declaration
    stem: str
    parameters: Sequence[str]
    returns: str
    doc: Sequence[str]
    prelude: Prelude
    operator_prelude: Prelude | None  # of its copy that serves `a + b`, if there is one
    arguments: str  # all of them, as a tuple
    shape: ShapePlan
    result_dtype: str | None  # None if `_dtype` is that already, or is not needed
    composite_call: str | None
    first_case: Sequence[str]  # the composite's opening `if`, copied here to save a call
    fast_path: FastPath | None  # if there is no `composite_call` either, every call is dispatched
    in_place: InPlace | None
    functions: Sequence[Function]
    batch_function: BatchFunction | None
    derivative: DerivativePlan | None
    registration: Sequence[str]
    kernels: dict[str, str]
    handover: str | None  # if the composite may find a `__torch_function__` in a subscript
    scalar: ScalarPlan | None = None  # what it does to one element


def plan_operator(
    context: Context, declaration: Declaration, entry: DerivativeEntry | None
) -> OperatorPlan:
    schema, table = declaration.schema, context.table
    stem, aliases = table.stem(declaration), table.library.keyword_aliases
    check_names(declaration, table.stems[context.topic.name])
    _check_variants(declaration)
    shape, derivative = ShapePlan(), None
    with context.report.catching():
        shape = plan_shape(context, declaration)
    with context.report.catching():
        derivative = _derivative(context, declaration, entry)
    served = kernels.plan_kernels(context, declaration, entry, shape)
    chain = composite_derivatives.differentiate(context, declaration, entry)
    scalar = chain.scalar if chain else fusion.forward_function(context, declaration)
    snippet = derivative.snippet if derivative else None
    if snippet is not None:
        scalar = None  # the loop compiler runs the kernel at every size
        check_kernel(
            context, declaration, snippet, shape.dimensions, shape.ranks, formulas.for_checking()
        )
    if chain is not None:
        derivative = _derivative(replace(context, is_derived=True), declaration, chain.entry)
    if not served.is_implicit:
        _check_results(declaration)
    batch = plan_batch(context, declaration, shape)
    prelude = plan_prelude(context, declaration, needs_dtype=not served.is_implicit)
    is_promoting = promotes(declaration)
    gives_bool = [declaration.dtype.results.get(each.name) for each in schema.results] == ["bool"]
    fused = entry is not None and entry.whole == "composite"
    names = ", ".join(schema.by_name)
    override = prelude.override
    recorded = "composite_derivative" if chain else "derivative"
    options = _keywords(
        call=_positional_call(declaration, stem),
        **{recorded: derivative and f"DERIVATIVE_{stem}"},
        loop=scalar and f"LOOP_{stem}",
        promotion=_record(
            "Promotion",
            promoted=is_promoting and literal(tuple(t.name for t in declaration.promoted)),
            rule=declaration.dtype.inputs != "keep" and literal(declaration.dtype.inputs),
            complex=is_promoting and declaration.complex,
            refuse=declaration.dtype.refuse and literal(declaration.dtype.refuse),
            compares=declaration.dtype.inputs == "promote" and gives_bool,
            wraps=declaration.wraps,
        ),
        shapes=_record(
            "ShapeRule",
            family=declaration.family and literal(declaration.family),
            pattern=shape.of_pattern and shape.of_pattern.pattern,
            batch=None if served.is_implicit else batch.rule,
            dims=batch.shifts_dims and literal(tuple(dims_of(declaration))),
        ),
        traits=_record(
            "Traits",
            random=declaration.random,
            effects=declaration.effects,
            raises=declaration.raises,
            fused=fused,
            prepares=declaration.prepare and literal(prepared_from(declaration)),
            overridable=override is not None,
            numbers=declaration.numbers and literal(declaration.numbers),
            role=declaration.role and literal(declaration.role),
            lowering=declaration.lowering and literal(declaration.lowering),
        ),
    )
    functions = [*served.functions, chain.kernel if chain else None, shape.function]
    in_place = None
    if declaration.has_in_place:
        saved = derivative.backward.saved_names if derivative and derivative.backward else ()
        may_save_first = served.is_implicit or fused or schema.arguments[0].name in saved
        saves_all = bool(snippet or (derivative and derivative.transposed))
        in_place = plan_in_place(
            context,
            declaration,
            prelude,
            may_save_target=may_save_first or saves_all,
            has_kernel=scalar is not None,
        )
    path = plan_fast_path(
        context,
        declaration,
        shape,
        derivative,
        is_fused=fused,
        has_composite_derivative=chain is not None,
        scalar=scalar,
    )
    return OperatorPlan(
        scalar=scalar,
        declaration=declaration,
        stem=stem,
        parameters=signature.parameters(declaration, aliases),
        returns=signature.returns(declaration),
        doc=syntax.docstring(declaration.doc) if declaration.doc else (),
        prelude=prelude,
        operator_prelude=for_binary_operator(prelude, declaration, stem)
        if has_operator(declaration)
        else None,
        arguments=tuple_of(list(schema.by_name)),
        shape=shape,
        result_dtype=None if served.is_implicit else result_dtype(declaration),
        composite_call=f"composite_{stem}({names})" if served.is_implicit and not path else None,
        first_case=kernels.first_case(context, declaration) if served.is_implicit else (),
        fast_path=path,
        handover=override.handover if override and override.is_subscript else None,
        in_place=in_place,
        functions=[each for each in functions if each is not None],
        batch_function=batch.function,
        derivative=derivative,
        registration=[
            *map(literal, (table.library.name, schema.text, str(declaration.origin))),
            f"op_{stem}",
            *options,
        ],
        kernels={literal(key): value for key, value in served.registrations.items()},
    )


def _derivative(
    context: Context, declaration: Declaration, entry: DerivativeEntry | None
) -> DerivativePlan | None:
    """The derivative, with the scalar function of its backward formulas if they have one."""
    plan = plan_derivative(context, declaration, entry)
    if entry is None or plan is None or plan.backward is None:
        return plan
    inputs, saved = plan.input_names, plan.backward.saved_names
    scalar = fusion.backward_function(context, declaration, entry, inputs, saved)
    return replace(plan, scalar=scalar)


def _keywords(**values: object) -> list[str]:
    """Keyword arguments. A false value is left out, as the runtime's default says the same."""
    return [f"{key}={value}" for key, value in values.items() if value]


def _record(kind: str, **fields: object) -> str | None:
    given = _keywords(**fields)
    return f"{kind}({', '.join(given)})" if given else None


def has_operator(declaration: Declaration) -> bool:
    """Whether a binary operator gets a copy of the function, which saves it a call."""
    arguments = declaration.schema.arguments
    is_binary = any(name in model.BINARY_OPERATORS for name in declaration.operators)
    is_plain = all(each.type == "Tensor" for each in arguments) and not declaration.checks
    return is_binary and len(arguments) == 2 and is_plain


def _check_results(declaration: Declaration) -> None:
    results = declaration.schema.results
    if not results or any(not each.is_tensor or each.is_list for each in results):
        cause = "only a composite can return a list, or anything but tensors"
        raise Mistake(declaration.origin, cause)


def _positional_call(declaration: Declaration, stem: str) -> str | None:
    """A function that takes every argument by position, if the operator's own does not."""
    if not any(each.keyword_only for each in declaration.schema.arguments):
        return None
    names = ", ".join(declaration.schema.by_name)
    return f"lambda {names}: {call_with(f'op_{stem}', declaration)}"


def _check_variants(declaration: Declaration) -> None:
    arguments = declaration.schema.arguments
    on_tensor = bool(arguments) and arguments[0].is_tensor and not arguments[0].is_list
    as_method = not declaration.variants.isdisjoint(("method", "property")) or declaration.operators
    acts_on_first = declaration.has_in_place or declaration.family in ("view", "reduction")
    if (as_method or acts_on_first) and not on_tensor:
        raise Mistake(
            declaration.origin, f"{declaration.full_name} needs a tensor as its first argument"
        )
    if declaration.in_place is not None and not declaration.has_in_place:
        raise Mistake(declaration.in_place.origin, "this field needs `in_place` under `variants`")
    for name in declaration.operators:
        if (name in model.UNARY_OPERATORS) != (len(declaration.schema.tensors) == 1):
            raise Mistake(
                name.origin, f"`{name}` does not take {len(declaration.schema.tensors)} tensors"
            )
