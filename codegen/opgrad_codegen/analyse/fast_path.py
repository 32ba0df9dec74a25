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
from opgrad_codegen.analyse.direct_calls import DirectCall, direct_call
from opgrad_codegen.analyse.shapes import ShapePlan
from opgrad_codegen.analyse.syntax import tuple_of
from opgrad_codegen.analyse.translate import Context
from opgrad_codegen.model import Declaration


@dataclass(frozen=True)
class Recording:
    """How the fast path fills a node."""

    reads: Sequence[str]
    condition: str
    rule: str
    edges: str
    saved: str


@dataclass(frozen=True)
class FastPath:
    detour: str  # when the call must be dispatched after all
    calls: Sequence[tuple[str, str]]  # each with its condition; the last has none
    gives_array: bool  # and never one of NumPy's scalars
    trusted: bool  # whether the result is sure to have its shape, and memory of its own or a view
    fits: str | None  # else, a test that its memory is its own, if its shape is declared
    recording: Recording | None
    view_arguments: str | None
    size_test: str | None  # what sets `_is_small`, if that is needed twice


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
    direct, is_view = direct_call(context, declaration), declaration.family == "view"
    is_builtin = not context.table.uses
    is_ufunc = direct is not None and direct.is_ufunc
    # A ufunc's result is new and has the broadcast shape. So is that of a built-in product.
    is_fresh = is_ufunc and (declaration.family == "pointwise" or shape.has_leading)
    is_fresh |= is_builtin and direct is not None and direct.is_product
    is_pointwise_ufunc = is_ufunc and declaration.family == "pointwise" and not declaration.shape
    backward = derivative and derivative.backward
    size_test = _smallness(declaration) if backward and backward.has_quick_form else None
    calls = [("", _kernel_call(declaration, stem, shape, direct))]
    if has_loop or declaration.large:
        is_small = "_is_small" if size_test else _smallness(declaration)
        calls = [(is_small, calls[0][1]), ("", _large_call(declaration, stem))]
    if direct is not None and is_pointwise_ufunc:
        if size_test and has_loop and is_builtin and len(schema.tensors) == 2:
            crossed = ", ".join(direct.parts(lambda name: f"{name}._data"))
            one_fills = "_is_small and (_shape is _first or _shape == _first or _shape == _second)"
            calls[:1] = [
                (one_fills, calls[0][1]),
                ("_is_small", f"_quiet().run(_crossed, {crossed}, _shape, _dtype)"),
            ]
        calls.insert(0, ("not _shape", _call_on_scalars(declaration, direct)))
    return FastPath(
        detour=" or ".join(detours),
        calls=calls,
        gives_array=is_pointwise_ufunc,
        trusted=(is_builtin and is_view and not shape.lines) or is_fresh,
        fits=_is_fresh(declaration) if shape.lines and not is_view else None,
        recording=None if derivative is None else _recording(declaration, stem, derivative),
        view_arguments=tuple_of(list(schema.by_name)[1:]) if is_view else None,
        size_test=size_test,
    )


def _is_fresh(declaration: Declaration) -> str:
    tests = ["result.base is None"]
    for each in declaration.schema.tensors:
        if each.is_list:
            tests.append(f"not _holds({each.name}, result)")
        else:
            test = f"result is not {each.name}._data"
            tests.append(f"({each.name} is None or {test})" if each.optional else test)
    return " and ".join(tests)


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
) -> str:
    schema = declaration.schema
    function, arguments = f"kernel_{stem}", ["np", *map(payload_of, schema.arguments)]
    if shape.has_leading and not (direct and direct.is_ufunc):  # ufuncs broadcast by themselves
        arguments = ["np", f"*OP_{stem}.payloads(np, {tuple_of(list(schema.by_name))})"]
    elif direct is not None:
        function, *arguments = direct.parts(lambda name: payload_of(schema.by_name[name]))
    if declaration.family == "view":  # it does no arithmetic
        return f"{function}({', '.join(arguments)})"
    return f"_quiet().run({', '.join([function, *arguments])})"


def _call_on_scalars(declaration: Declaration, direct: DirectCall) -> str:
    """For a 0-d result, where NumPy gives a scalar. Its scalars' own arithmetic is quicker."""
    values = [declaration.schema.by_name[name] for name in direct.arguments]
    function, arguments = direct.function, [payload_of(each) for each in values]
    if direct.on_scalars and all(each.is_tensor and not each.optional for each in values):
        function, arguments = direct.on_scalars, [f"{each}[()]" for each in arguments]
    return f"_asarray(_quiet().run({', '.join([function, *arguments])}))"


def _smallness(declaration: Declaration) -> str:
    tensors = declaration.schema.tensors
    sizes = [f"{each.name}._data.size" for each in tensors if not each.optional]
    if declaration.large is not None:
        return f"{' + '.join(sizes) or 0} < LIMITS.large_operands"
    if len(tensors) == len(sizes) == 1 and declaration.shape is None:
        return f"{sizes[0]} < LIMITS.large"
    if len(tensors) == len(sizes) == 2 and declaration.shape is None:
        return f"({sizes[0]} if _shape is _first else math.prod(_shape)) < LIMITS.large"
    return "math.prod(_shape) < LIMITS.large"


def _large_call(declaration: Declaration, stem: str) -> str:
    payloads = ", ".join(map(payload_of, declaration.schema.arguments))
    if declaration.large is not None:
        return f"_quiet().run(large_kernel_{stem}, np, {payloads})"
    return f"_quiet().run(OP_{stem}.run_large, kernel_{stem}, _shape, {payloads})"


def _recording(declaration: Declaration, stem: str, derivative: DerivativePlan) -> Recording:
    schema, inputs, backward = declaration.schema, derivative.inputs, derivative.backward
    assert backward is not None
    needed = any_needs_gradient(inputs)
    tests = [f"({needed})" if len(inputs) > 1 else needed, "_state.recording"]
    dtype_source = declaration.dtype.results.get(schema.results[0].name)
    if (
        dtype_source in schema.by_name or "dtype" in schema.by_name
    ):  # the caller may ask for integers
        tests.append('_dtype.kind in "fc"')
    rule = f"DERIVATIVE_{stem}"
    if backward.has_quick_form:
        scalars = [each.name for each in schema.arguments if each.kind == "Scalar"]
        usual = ["_is_small", "(_dtype is FLOAT32 or _dtype is FLOAT64)"]
        usual += [f"_type({name}) is not _complex" for name in scalars]
        rule = f"{rule}.small if {' and '.join(usual)} else {rule}"
    elif declaration.family == "reduction" and any(each.is_tensor for each in backward.saved):
        # Operators share large work out among the threads, which array code does not.
        is_small = f"{schema.tensors[0].name}._data.size < LIMITS.large"
        rule = f"{rule} if {is_small} else {rule}.off_fast_path"
    return Recording(
        rule=rule,
        reads=[f"{edge_of(each)} = {attribute_of(each, '_node')}" for each in inputs],
        condition=" and ".join(tests),
        edges=f"({backward.edges})",
        saved=tuple_of([each.from_arrays for each in backward.saved]),
    )
