"""The call on plain CPU tensors, which goes past the dispatcher."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from opgrad_codegen.analyse.access import (
    any_has,
    any_needs_gradient,
    attribute_of,
    edge_of,
    payload_of,
)
from opgrad_codegen.analyse.derivatives import DerivativePlan
from opgrad_codegen.analyse.kernels import DirectCall, direct_call
from opgrad_codegen.analyse.shapes import ShapePlan
from opgrad_codegen.analyse.syntax import tuple_of
from opgrad_codegen.analyse.translate import Context
from opgrad_codegen.model import Declaration


@dataclass(frozen=True)
class Recording:
    """How the fast path fills a node."""

    reads: Sequence[str]
    condition: str
    edges: str
    saved: str


@dataclass(frozen=True)
class FastPath:
    detour: str  # when the call must be dispatched after all
    kernel: str  # the function, then its arguments
    trusted: bool  # whether the result is sure to have its shape, and memory of its own or a view
    fits: str | None  # else, a test that its memory is its own, if that takes no call
    recording: Recording | None
    view_arguments: str | None
    large: tuple[str, str] | None  # the size that decides on the loop, and the call of it


def plan_fast_path(
    context: Context,
    declaration: Declaration,
    shape: ShapePlan,
    derivative: DerivativePlan | None,
    *,
    is_fused: bool,
    is_chained: bool,
    has_loop: bool,
) -> FastPath | None:
    """None if every call must be dispatched."""
    schema, stem = declaration.schema, context.table.stem(declaration)
    has_kernel = declaration.cpu_kernel is not None and len(schema.results) == 1
    if not (is_chained or (has_kernel and not declaration.random)):
        return None
    if derivative is not None and derivative.backward is None:
        return None
    if set(declaration.kernels) & {"Autograd", "AutogradCPU"}:
        return None
    detours = _detours(declaration, stem, is_fused)
    if is_chained:  # for other dtypes, the dispatcher runs the composite itself
        detours.insert(0, "_dtype not in LOOP_DTYPES")
    direct, is_view = direct_call(declaration), declaration.family == "view"
    is_builtin_view = is_view and not shape.lines and not context.table.uses
    # A ufunc's result is new and has the broadcast shape.
    is_ufunc = direct is not None and direct.is_ufunc
    broadcasts = declaration.family == "pointwise" or shape.has_leading
    return FastPath(
        detour=" or ".join(detours),
        kernel=", ".join(_kernel_call(declaration, stem, shape, direct)),
        trusted=is_builtin_view or (is_ufunc and broadcasts),
        fits=_is_fresh(declaration) if shape.lines and not is_view else None,
        recording=None if derivative is None else _recording(declaration, derivative),
        view_arguments=tuple_of(list(schema.by_name)[1:]) if is_view else None,
        large=_large(declaration, stem) if has_loop or declaration.large else None,
    )


def _is_fresh(declaration: Declaration) -> str | None:
    tensors = declaration.schema.tensors
    if any(each.is_list for each in tensors):
        return None
    others = [f"({payload_of(t)})" if t.optional else payload_of(t) for t in tensors]
    return " and ".join(["result.base is None", *(f"result is not {each}" for each in others)])


def _detours(declaration: Declaration, stem: str, is_fused: bool) -> list[str]:
    schema = declaration.schema
    detours = [any_has(each, "_gate.key") for each in schema.tensors]
    devices = [each.name for each in schema.arguments if each.kind == "Device"]
    detours += [f'({name} is not None and {name}.type != "cpu")' for name in devices]
    if is_fused:
        nodes = " or ".join(any_has(each, "_node") for each in schema.tensors)
        detours.append(f"(_state.recording and ({nodes}))")
    return [*detours, f"OP_{stem}.detour"]


def _kernel_call(
    declaration: Declaration, stem: str, shape: ShapePlan, direct: DirectCall | None
) -> list[str]:
    schema = declaration.schema
    if shape.has_leading and not (direct and direct.is_ufunc):  # ufuncs broadcast by themselves
        return [
            f"kernel_{stem}",
            "np",
            f"*OP_{stem}.payloads(np, {tuple_of(list(schema.by_name))})",
        ]
    if direct is not None:
        return [direct.function, *(payload_of(schema.by_name[name]) for name in direct.arguments)]
    return [f"kernel_{stem}", "np", *map(payload_of, schema.arguments)]


def _large(declaration: Declaration, stem: str) -> tuple[str, str]:
    first, *others = declaration.schema.tensors
    payloads = ", ".join(map(payload_of, declaration.schema.arguments))
    if declaration.large is not None:
        sizes = [f"{each.name}._data.size" for each in (first, *others) if not each.optional]
        return f"16 * ({' + '.join(sizes) or 0})", f"large_kernel_{stem}, np, {payloads}"
    size = "math.prod(_shape)" if others or first.optional else f"{first.name}._data.size"
    return size, f"OP_{stem}.run_large, kernel_{stem}, _shape, {payloads}"


def _recording(declaration: Declaration, derivative: DerivativePlan) -> Recording:
    schema, inputs, backward = declaration.schema, derivative.inputs, derivative.backward
    assert backward is not None
    needed = any_needs_gradient(inputs)
    tests = [f"({needed})" if len(inputs) > 1 else needed, "_state.recording"]
    dtype_source = declaration.dtype.results.get(schema.results[0].name)
    if (
        dtype_source in schema.by_name or "dtype" in schema.by_name
    ):  # the caller may ask for integers
        tests.append('_dtype.kind in "fc"')
    return Recording(
        reads=[f"{edge_of(each)} = {attribute_of(each, '_node')}" for each in inputs],
        condition=" and ".join(tests),
        edges=f"({backward.edges})",
        saved=tuple_of([each.from_arrays for each in backward.saved]),
    )
