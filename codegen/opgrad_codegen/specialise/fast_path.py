"""The call on plain CPU tensors, which bypasses the dispatcher."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from opgrad_codegen.calling.kernel_calls import KernelCalls
from opgrad_codegen.calling.shapes import ShapePlan
from opgrad_codegen.derivatives.entries import DerivativePlan, ScalarPlan
from opgrad_codegen.parse.model import Declaration
from opgrad_codegen.resolve.access import (
    any_dispatched,
    any_has,
    any_needs_gradient,
    attribute_of,
    edge_of,
)
from opgrad_codegen.resolve.syntax import tuple_of
from opgrad_codegen.resolve.translate import Context
from opgrad_runtime.base.schema import Argument


@dataclass(frozen=True)
class NodePlan:
    """How the fast path fills a node."""

    reads: Sequence[str]
    condition: str
    rule: str
    edges: str
    saved: str


@dataclass(frozen=True)
class UncheckedCall:
    """A way past the prelude, for when one operand is a small real result that decides all.

    Its node holds the shape and dtype, and is quicker to read than the array.
    """

    operand: str
    like: str  # its node
    tests: Sequence[str]  # of it and of the call, given that it is a plain tensor
    partner: str  # the other operand, if there is one; it may be a number
    partner_edge: str
    on_scalars: str
    on_arrays: str


@dataclass(frozen=True)
class FastPath:
    detour: str  # when the call must be dispatched after all
    calls: Sequence[tuple[str, str]]  # each with its condition; the last has none
    gives_array: bool  # whether the kernel's result is an array, and never a NumPy scalar
    trusted: bool  # whether the result's shape and the ownership of its memory need no check
    owns_memory: str | None  # a test that the result aliases no input, if its shape is declared
    node: NodePlan | None
    view_arguments: str | None
    unchecked: Sequence[UncheckedCall]  # for each operand, if there are any
    size_test: str | None  # what sets `_is_small`, if that is needed twice


def plan_fast_path(
    context: Context,
    declaration: Declaration,
    shape: ShapePlan,
    derivative: DerivativePlan | None,
    *,
    is_fused: bool,
    has_composite_derivative: bool,
    scalar: ScalarPlan | None,
) -> FastPath | None:
    """None if every call must be dispatched."""
    schema, stem = declaration.schema, context.table.stem(declaration)
    is_several = len(schema.results) > 1 and declaration.family not in ("pointwise", "view")
    has_kernel = declaration.cpu_kernel is not None and (len(schema.results) == 1 or is_several)
    if not (has_composite_derivative or (has_kernel and not declaration.random)):
        return None
    if declaration.prepare or (derivative is not None and derivative.backward is None):
        return None
    if set(declaration.kernels) & {"Autograd", "AutogradCPU"}:
        return None
    detours = _detours(declaration, stem, is_fused)
    if has_composite_derivative:  # for other dtypes, the dispatcher runs the composite itself
        scalars = [each.name for each in schema.arguments if each.kind == "Scalar"]
        detours[:0] = ["_dtype not in LOOP_DTYPES"]
        detours += [f"_type({name}) is _complex" for name in scalars if declaration.complex]
    loops = [each for each in (scalar, derivative and derivative.scalar) if scalar and each]
    calls = KernelCalls(context, declaration, shape, [each.passes_saved for each in loops])
    is_view = declaration.family == "view"
    if not calls.is_builtin:  # an `Any` argument may hide tensors, which the dispatcher tracks
        detours += [f"_is_opaque({each.name})" for each in schema.arguments if each.kind == "Any"]
    backward = derivative.backward if derivative else None
    is_quick = backward is not None and backward.has_quick_form
    return FastPath(
        detour=" or ".join(detours),
        calls=calls.branches(scalar is not None or calls.is_separable, knows_size=is_quick),
        gives_array=calls.is_pointwise_ufunc,
        trusted=calls.gives_fresh or (calls.is_builtin and is_view and not shape.is_known),
        owns_memory=_is_fresh(declaration) if shape.is_known and not is_view else None,
        node=None if derivative is None else _node_plan(declaration, stem, derivative),
        view_arguments=tuple_of(list(schema.by_name)[1:]) if is_view else None,
        unchecked=_unchecked_calls(calls, derivative) if derivative and is_quick else (),
        size_test=calls.smallness() if is_quick else None,
    )


def _unchecked_calls(calls: KernelCalls, derivative: DerivativePlan) -> list[UncheckedCall]:
    """For a built-in ufunc of tensors alone, with nothing to do before it but promotion."""
    declaration, tensors = calls.declaration, calls.schema.arguments
    has_options = declaration.checks or declaration.variants & {"inplace_argument", "requires_grad"}
    if has_options or not (calls.is_builtin and calls.is_pointwise_ufunc):
        return []
    if derivative.backward is None or len(derivative.inputs) != len(tensors):
        return []
    if not all(each.is_tensor for each in derivative.backward.saved):
        return []
    found = []
    for operand in tensors:
        name, like = operand.name, edge_of(operand)
        tests = [f"({like} := {name}._node) is not None", f"{like}.rule.quick is not None"]
        if weight := calls.weight(f"{like}.dtype"):
            tests.append(f"{name}._data.size{weight} < LIMITS.large")
        tests += [f"not ({name}._tag.key or OP_{calls.stem}.detour)", "_state.recording"]
        others = [(each.name, edge_of(each)) for each in tensors if each is not operand]
        [partner] = others or [("", "")]
        found.append(UncheckedCall(name, like, tests, *partner, calls.on_scalars(), calls.plain()))
    return found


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
    detours = [any_dispatched(each) for each in schema.tensors]
    devices = [each.name for each in schema.arguments if each.kind == "Device"]
    detours += [f'({name} is not None and {name}.type != "cpu")' for name in devices]
    if is_fused:
        nodes = " or ".join(any_has(each, "_node") for each in schema.tensors)
        detours.append(f"(_state.recording and ({nodes}))")
    return [*detours, f"OP_{stem}.detour"]


def _edge_slots(inputs: Sequence[Argument], listed: str) -> str:
    """What goes in a node's `first_edge` and `second_edge`."""
    if len(inputs) > 2 or any(each.is_list for each in inputs):
        return f"({listed}), LISTED"
    return ", ".join([*map(edge_of, inputs), "NO_EDGE"][:2])


def _saved_slots(saved: Sequence[str]) -> str:
    """What goes in a node's `first_saved` and `second_saved`."""
    if len(saved) in (1, 2):
        return ", ".join([*saved, "ONE_SAVED"][:2])
    return f"{tuple_of(saved)}, LISTED"


def _node_plan(declaration: Declaration, stem: str, derivative: DerivativePlan) -> NodePlan:
    schema, inputs, backward = declaration.schema, derivative.inputs, derivative.backward
    assert backward is not None
    needed = any_needs_gradient(inputs)
    tests = [f"({needed})" if len(inputs) > 1 else needed, "_state.recording"]
    dtype_source = declaration.dtype.results.get(schema.results[0].name)
    # The caller may ask for integers, which have no gradient.
    is_several = len(schema.results) > 1
    if not is_several and (dtype_source in schema.by_name or "dtype" in schema.by_name):
        tests.append('_dtype.kind in "fc"')
    rule = f"DERIVATIVE_{stem}"
    if backward.has_quick_form:
        scalars = [each.name for each in schema.arguments if each.kind == "Scalar"]
        usual = ["_is_small", "(_dtype is FLOAT32 or _dtype is FLOAT64)"]
        usual += [f"_type({name}) is not _complex" for name in scalars]
        rule = f"{rule}.small if {' and '.join(usual)} else {rule}"
    elif declaration.family == "reduction" and any(each.is_tensor for each in backward.saved):
        # For large inputs the formulas run on tensors, as only operators use several threads.
        is_small = f"{schema.tensors[0].name}._data.size < LIMITS.large"
        rule = f"{rule} if {is_small} else {rule}.off_fast_path"
    saved = [each.from_arrays for each in backward.saved]
    return NodePlan(
        rule=rule,
        reads=[f"{edge_of(each)} = {attribute_of(each, '_node')}" for each in inputs],
        condition=" and ".join(tests),
        edges=f"({backward.edges})" if is_several else _edge_slots(inputs, backward.edges),
        saved=tuple_of(saved) if is_several else _saved_slots(saved),
    )
