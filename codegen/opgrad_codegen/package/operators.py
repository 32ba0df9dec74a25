"""Everything that is generated for one declaration."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from opgrad_codegen.calling import kernels, signature
from opgrad_codegen.calling.overriding import plan_override
from opgrad_codegen.calling.prelude import Prelude, dims_of, result_dtypes
from opgrad_codegen.calling.shapes import ShapePlan, plan_shape
from opgrad_codegen.derivatives.entries import DerivativePlan, plan_derivative
from opgrad_codegen.parse import model
from opgrad_codegen.parse.diagnostics import Mistake
from opgrad_codegen.parse.model import Declaration, DerivativeEntry
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.access import call_with
from opgrad_codegen.resolve.names import check_names
from opgrad_codegen.resolve.syntax import Function, literal, tuple_of
from opgrad_codegen.resolve.translate import Context
from opgrad_codegen.specialise import composite_derivatives, fusion
from opgrad_codegen.specialise.fast_path import FastPath, plan_fast_path


@dataclass(frozen=True)
class InPlace:
    parameters: Sequence[str]
    doc: Sequence[str]
    lines: Sequence[str]


@dataclass(frozen=True)
class OperatorPlan:
    declaration: Declaration
    stem: str
    parameters: Sequence[str]
    returns: str
    doc: Sequence[str]
    prelude: Sequence[str]
    operator_prelude: Sequence[str] | None  # of its copy that serves `a + b`, if there is one
    arguments: str  # all of them, as a tuple
    shape: str
    composite_call: str | None
    first_case: Sequence[str]  # of the composite, which then takes no call
    fast_path: FastPath | None  # without this and a composite, every call is dispatched
    in_place: InPlace | None
    functions: Sequence[Function]
    derivative: DerivativePlan | None
    registration: Sequence[str]
    kernels: dict[str, str]
    handover: str | None  # if the composite may find a `__torch_function__` in a subscript
    program: Sequence[str] | None = None  # the arguments of its scalar program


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
    program = chain.program if chain else fusion.forward_program(context, declaration)
    if chain is not None:
        derivative = _derivative(replace(context, is_derived=True), declaration, chain.entry)
    if not served.is_implicit:
        _check_results(declaration)
    batch, batch_function = kernels.plan_batch(context, declaration, shape)
    prelude = Prelude(context, declaration, needs_dtype=not served.is_implicit)
    lines, dtypes = list(shape.lines), result_dtypes(declaration)
    if not served.is_implicit and dtypes != ["_dtype"]:
        lines.append(f"_dtype = {dtypes[0] if len(dtypes) == 1 else tuple_of(dtypes)}")
    fused = entry is not None and entry.whole == "composite"
    names = ", ".join(schema.by_name)
    override = prelude.override
    recorded = "composite_derivative" if chain else "derivative"
    options = _keywords(
        call=_positional_call(declaration, stem),
        **{recorded: derivative and f"DERIVATIVE_{stem}"},
        loop=program and f"LOOP_{stem}",
        promotion=_record(
            "Promotion",
            promoted=prelude.promotes and literal(tuple(t.name for t in declaration.promoted)),
            rule=declaration.dtype.inputs != "keep" and literal(declaration.dtype.inputs),
            complex=prelude.promotes and declaration.complex,
            refuse=declaration.dtype.refuse and literal(declaration.dtype.refuse),
            compares=declaration.dtype.inputs == "promote" and dtypes == ["BOOL"],
            wraps=declaration.wraps,
        ),
        shapes=_record(
            "ShapeRule",
            family=declaration.family and literal(declaration.family),
            pattern=shape.pattern,
            batch=None if served.is_implicit else batch,
            dims=batch == "_batching.along" and literal(tuple(dims_of(declaration))),
        ),
        traits=_record(
            "Traits",
            random=declaration.random,
            effects=declaration.effects,
            fused=fused,
            overridable=override is not None,
            numbers=declaration.numbers and literal(declaration.numbers),
            role=declaration.role and literal(declaration.role),
        ),
    )
    functions = [
        *served.functions,
        chain.kernel if chain else None,
        shape.function,
        batch_function,
    ]
    path = plan_fast_path(
        context,
        declaration,
        shape,
        derivative,
        is_fused=fused,
        has_composite_derivative=chain is not None,
        has_loop=program is not None,
    )
    return OperatorPlan(
        program=program,
        declaration=declaration,
        stem=stem,
        parameters=signature.parameters(declaration, aliases),
        returns=signature.returns(declaration),
        doc=syntax.docstring(declaration.doc) if declaration.doc else (),
        prelude=[*prelude.lines(), *lines],
        operator_prelude=[*prelude.lines(True), *lines] if has_operator(declaration) else None,
        arguments=tuple_of(list(schema.by_name)),
        shape="_shape" if shape.lines else "None",
        composite_call=f"composite_{stem}({names})" if served.is_implicit and not path else None,
        first_case=kernels.first_case(context, declaration) if served.is_implicit else (),
        fast_path=path,
        handover=override.handover if override and override.is_subscript else None,
        in_place=_in_place(context, declaration, derivative, served.is_implicit or fused),
        functions=[each for each in functions if each is not None],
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
    """The derivative, with the scalar program of its backward formulas if they have one."""
    plan = plan_derivative(context, declaration, entry)
    if entry is None or plan is None or plan.backward is None:
        return plan
    inputs, saved = plan.input_names, plan.backward.saved_names
    program = fusion.backward_program(context, declaration, entry, inputs, saved)
    return replace(plan, program=program)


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


def _in_place(
    context: Context,
    declaration: Declaration,
    derivative: DerivativePlan | None,
    is_composite: bool,
) -> InPlace | None:
    """Compute out of place and assign, so that no operator needs a rule of its own for this."""
    if not declaration.has_in_place:
        return None
    stem, first = context.table.stem(declaration), declaration.schema.arguments[0].name
    name = f"{declaration.name.rpartition('.')[2].lstrip('_')}_"
    saved = derivative.backward.saved if derivative and derivative.backward else ()
    replaced = {}
    if declaration.family != "view" and (is_composite or any(each.name == first for each in saved)):
        tensors = ", ".join(each.name for each in declaration.schema.tensors)
        replaced[first] = f"_preserved({tensors})"
    value = call_with(f"op_{stem}", declaration, replaced, more=declaration.variadic)
    override = plan_override(context.table, declaration, in_place=True)
    lines = override.asking() if override else []
    if declaration.in_place is not None:
        lines.append(syntax.origin_comment(declaration.in_place.origin, "in_place"))
        value = context.with_arguments(declaration).source(declaration.in_place)
    if declaration.family == "view":
        lines.append(f"return _become_view({first}, lambda {first}: {value})")
    else:
        lines.append(f"return _update({literal(name)}, {first}, {value})")
    doc = syntax.docstring(f"`{name[:-1]}`, in place on `{first}`, which it returns.")
    return InPlace(signature.parameters(declaration, {}, in_place=True), doc, lines)
