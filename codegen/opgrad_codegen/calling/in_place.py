"""An operator's in-place form. It assigns the out-of-place result, so it needs no rules."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from opgrad_codegen.calling import signature
from opgrad_codegen.calling.overriding import Override, plan_override
from opgrad_codegen.calling.prelude import Prelude
from opgrad_codegen.parse.model import Declaration
from opgrad_codegen.resolve.access import call_with, payload_of
from opgrad_codegen.resolve.direct_calls import kernel_or_ufunc
from opgrad_codegen.resolve.syntax import origin_comment
from opgrad_codegen.resolve.translate import Context

# The options that need no conversion, by their declared type.
_EXACT_TYPES = {"Scalar": "(int, float)", "float": "(float,)", "int": "(int,)", "bool": "(bool,)"}


@dataclass(frozen=True)
class DirectUpdate:
    """A call that may do the whole job, without a temporary."""

    tests: Sequence[str]  # the last sets `_operands`
    operands: Sequence[str]
    checks: Sequence[str]  # on those
    call: str


@dataclass(frozen=True)
class InPlace:
    operator: str  # the out-of-place name, as messages give it
    parameters: Sequence[str]
    override: Override | None
    target: str
    value: str
    comment: str | None  # cites the YAML line, if the declaration gives the value
    is_view: bool
    direct: DirectUpdate | None


def plan_in_place(
    context: Context,
    declaration: Declaration,
    prelude: Prelude,
    *,
    may_save_target: bool,
    has_kernel: bool,
) -> InPlace:
    """`may_save_target` says that backward may read the old value, which must then be copied."""
    schema, is_view = declaration.schema, declaration.family == "view"
    target, code = schema.arguments[0].name, declaration.in_place
    if code is not None:
        value = context.with_arguments(declaration).source(code)
    else:
        preserved = f"_preserved({', '.join(each.name for each in schema.tensors)})"
        replaced = {target: preserved} if may_save_target and not is_view else {}
        function = f"op_{context.table.stem(declaration)}"
        value = call_with(function, declaration, replaced, more=declaration.variadic)
    return InPlace(
        operator=declaration.name.rpartition(".")[2].lstrip("_"),
        parameters=signature.parameters(declaration, {}, in_place=True),
        override=plan_override(context.table, declaration, in_place=True),
        target=target,
        value=value,
        comment=None if code is None else origin_comment(code.origin, "in_place"),
        is_view=is_view,
        direct=_direct(context, declaration, prelude) if has_kernel else None,
    )


def _direct(context: Context, declaration: Declaration, prelude: Prelude) -> DirectUpdate | None:
    """For a built-in pointwise operator whose tensors all take the dtype of its result."""
    schema, stem = declaration.schema, context.table.stem(declaration)
    if context.table.uses or declaration.family != "pointwise" or not declaration.is_pure:
        return None
    if declaration.in_place or declaration.shape or declaration.dtype.inputs == "keep":
        return None
    options = [each for each in schema.arguments if not each.is_tensor]
    if set(declaration.dtype.results.values()) - {"real"} or declaration.dtype.arguments:
        return None
    if any(each.type not in _EXACT_TYPES for each in options):
        return None
    others = schema.tensors[1:]
    tests = [f"_type({each.name}) in {_EXACT_TYPES[each.type]}" for each in options]
    tests += [f"{each.name} is not None" for each in others if not each.optional]
    given = ", ".join(each.name for each in schema.tensors)
    tests.append(f"(_operands := _direct_operands(OP_{stem}, {given})) is not None")
    payloads = ", ".join(map(payload_of, schema.arguments))
    return DirectUpdate(
        tests,
        [each.name for each in others],
        [f"not ({check.failed})" for check in prelude.checks],
        f"_update_directly(OP_{stem}, {kernel_or_ufunc(context, declaration)}, {payloads})",
    )
