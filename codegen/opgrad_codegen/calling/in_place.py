"""An operator's in-place form. It assigns the out-of-place result, so it needs no rules."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from opgrad_codegen.calling import signature
from opgrad_codegen.calling.overriding import Override, plan_override
from opgrad_codegen.parse.model import Declaration
from opgrad_codegen.resolve.access import call_with
from opgrad_codegen.resolve.direct_calls import direct_call
from opgrad_codegen.resolve.syntax import origin_comment
from opgrad_codegen.resolve.translate import Context


@dataclass(frozen=True)
class InPlace:
    operator: str  # the out-of-place name, as messages give it
    parameters: Sequence[str]
    override: Override | None
    target: str
    value: str
    comment: str | None  # cites the YAML line, if the declaration gives the value
    is_view: bool
    direct: str | None  # a call that may do the whole job, without a temporary


def plan_in_place(context: Context, declaration: Declaration, may_save_target: bool) -> InPlace:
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
        direct=_direct(context, declaration),
    )


def _direct(context: Context, declaration: Declaration) -> str | None:
    """For a built-in ufunc of two tensors, with nothing to do before it but promotion."""
    call, names = direct_call(context, declaration), list(declaration.schema.by_name)
    if call is None or not call.is_ufunc or context.table.uses or declaration.family != "pointwise":
        return None
    if declaration.in_place or declaration.checks or declaration.shape or declaration.dtype.results:
        return None
    function, *arguments = call.parts(lambda name: name)
    if arguments != names or not len(names) == len(declaration.promoted) == 2:
        return None
    return f"_update_directly(OP_{context.table.stem(declaration)}, {function}, {', '.join(names)})"
