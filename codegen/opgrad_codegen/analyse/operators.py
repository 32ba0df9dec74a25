"""Everything that is generated for one declaration."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from opgrad_codegen import model
from opgrad_codegen.analyse import fusion, kernels, signature, syntax
from opgrad_codegen.analyse.derivatives import DerivativePlan, plan_derivative
from opgrad_codegen.analyse.gradients import edge_of, wanted
from opgrad_codegen.analyse.prelude import Prelude, dims_of, result_dtypes
from opgrad_codegen.analyse.shapes import ShapePlan, plan_shape
from opgrad_codegen.analyse.syntax import Function, literal, tuple_of
from opgrad_codegen.analyse.translate import Context
from opgrad_codegen.diagnostics import Mistake
from opgrad_codegen.model import Declaration, DerivativeEntry
from opgrad_runtime.schema import Parameter


@dataclass(frozen=True)
class Recording:
    """How the fast path fills a node."""

    reads: Sequence[str]
    condition: str
    edges: str
    saved: str


@dataclass(frozen=True)
class FastPath:
    """The call on plain tensors, straight through."""

    detour: str
    kernel: str
    trusted: bool  # whether the result is sure to have its shape, and memory of its own or a view
    recording: Recording | None
    view_arguments: str | None
    large: tuple[str, str] | None = None  # the size that decides on the loop, and the call of it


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
    arguments: str  # all of them, as a tuple
    shape: str
    dtype: str
    composite_call: str | None
    fast_path: FastPath | None  # without this and a composite, every call is dispatched
    in_place: InPlace | None
    functions: Sequence[Function]
    derivative: DerivativePlan | None
    registration: Sequence[str]
    kernels: dict[str, str]
    program: Sequence[str] | None = None  # the arguments of its scalar program


def plan_operator(
    context: Context, declaration: Declaration, entry: DerivativeEntry | None
) -> OperatorPlan:
    schema, table = declaration.schema, context.table
    stem, aliases = table.stem(declaration), table.library.keyword_aliases
    signature.check_names(declaration, table.stems)
    _check_variants(declaration)
    shape, derivative = ShapePlan(), None
    with context.report.catching():
        shape = plan_shape(context, declaration)
    with context.report.catching():
        derivative = plan_derivative(context, declaration, entry)
    served = kernels.plan_kernels(context, declaration, entry, shape)
    chain = fusion.chain(context, declaration, entry)
    program = chain.program if chain else fusion.forward_program(context, declaration)
    if chain is not None:
        derivative = plan_derivative(context, declaration, chain.entry)
    if not served.is_implicit and (
        not schema.results or any(not r.is_tensor or r.is_list for r in schema.results)
    ):
        raise Mistake(
            declaration.origin, "only a composite can return a list, or anything but tensors"
        )
    batch, batch_function = kernels.plan_batch(context, declaration, shape)
    prelude = Prelude(context, declaration, needs_dtype=not served.is_implicit)
    lines = [*prelude.lines(), *shape.lines]
    dtypes = result_dtypes(declaration)
    dtype = "None" if served.is_implicit else "_dtype"
    if not served.is_implicit and dtypes != ["_dtype"]:
        lines.append(f"_dtype = {dtypes[0] if len(dtypes) == 1 else tuple_of(dtypes)}")
    fused = entry is not None and entry.whole == "composite"
    names = ", ".join(schema.by_name)
    options = {
        "call": f"lambda {names}: {signature.call_with(f'op_{stem}', declaration)}"
        if any(each.keyword_only for each in schema.arguments)
        else None,
        "family": declaration.family and literal(declaration.family),
        "chained" if chain else "derivative": derivative and f"DERIVATIVE_{stem}",
        "loop": program and f"LOOP_{stem}",
        "fused": fused,
        "batch": None if served.is_implicit else batch,
        "pattern": shape.pattern,
        "dims": batch == "_batching.along" and literal(tuple(dims_of(declaration))),
        "promoted": prelude.promotes and literal(tuple(each.name for each in declaration.promoted)),
        "dtype": declaration.dtype.inputs != "keep" and literal(declaration.dtype.inputs),
        "complex": prelude.promotes and declaration.complex,
        "refuse": declaration.dtype.refuse and literal(declaration.dtype.refuse),
        "compares": declaration.dtype.inputs == "promote" and dtypes == ["BOOL"],
        "numbers": declaration.numbers and literal(declaration.numbers),
        "random": declaration.random,
        "role": declaration.role and literal(declaration.role),
    }
    inline = (
        declaration.cpu_kernel is not None and len(schema.results) == 1 and not declaration.random
    )
    functions = [
        *served.functions,
        chain.kernel if chain else None,
        shape.function,
        batch_function,
        *(derivative.functions if derivative else ()),
    ]
    path = (
        _fast_path(declaration, stem, shape, derivative, fused, not table.uses)
        if inline or chain
        else None
    )
    if path is not None and program is not None:
        path = replace(path, large=_large(declaration, stem))
    if path is not None and chain is not None:  # the dispatcher runs the composite itself
        path = replace(path, detour=f"_dtype not in LOOP_DTYPES or {path.detour}")
    return OperatorPlan(
        program=program,
        declaration=declaration,
        stem=stem,
        parameters=signature.parameters(declaration, aliases),
        returns=signature.returns(declaration),
        doc=syntax.docstring(declaration.doc) if declaration.doc else (),
        prelude=lines,
        arguments=tuple_of(list(schema.by_name)),
        shape="_shape" if shape.lines else "None",
        dtype=dtype,
        composite_call=f"composite_{stem}({names})" if served.is_implicit and not path else None,
        fast_path=path,
        in_place=_in_place(context, declaration, derivative, served.is_implicit or fused),
        functions=[each for each in functions if each is not None],
        derivative=derivative,
        registration=[
            *map(literal, (table.library.name, schema.text, str(declaration.origin))),
            f"op_{stem}",
            *(f"{key}={value}" for key, value in options.items() if value),
        ],
        kernels={literal(key): value for key, value in served.registrations.items()},
    )


def _check_variants(declaration: Declaration) -> None:
    arguments = declaration.schema.arguments
    on_tensor = bool(arguments) and arguments[0].is_tensor and not arguments[0].is_list
    as_method = not declaration.variants.isdisjoint(("method", "property")) or declaration.operators
    if not on_tensor and (
        as_method or declaration.has_in_place or declaration.family in ("view", "reduction")
    ):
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


def _over(each: Parameter, form: str, join: str) -> str:
    """`form` with the argument in place of `{}`: for each item of a list, and unless it is None."""
    if not each.is_list:
        return (
            f"({each.name} is not None and {form.format(each.name)})"
            if each.optional
            else form.format(each.name)
        )
    items = (
        f"for _item in {each.name}{' or ()' * each.optional}{' if _item is not None' * each.holes}"
    )
    return f"_{join}([{form.format('_item')} {items}])"


def _payload(each: Parameter) -> str:
    if not each.is_tensor:
        return each.name
    if not each.is_list:
        return (
            f"None if {each.name} is None else {each.name}._data"
            if each.optional
            else f"{each.name}._data"
        )
    items = f"[{'None if _item is None else ' * each.holes}_item._data for _item in {each.name}]"
    return f"None if {each.name} is None else {items}" if each.optional else items


def _fast_path(
    declaration: Declaration,
    stem: str,
    shape: ShapePlan,
    derivative: DerivativePlan | None,
    fused: bool,
    builtin: bool,
) -> FastPath | None:
    schema = declaration.schema
    if derivative is not None and derivative.backward is None:
        return None
    if set(declaration.kernels) & {"Autograd", "AutogradCPU"}:
        return None
    detours = [_over(each, "{}._gate.key", "any") for each in schema.tensors]
    devices = [each.name for each in schema.arguments if each.kind == "Device"]
    detours += [f'({name} is not None and {name}.type != "cpu")' for name in devices]
    if fused:
        nodes = " or ".join(_over(each, "{}._node", "any") for each in schema.tensors)
        detours.append(f"(_state.recording and ({nodes}))")
    detours.append(f"OP_{stem}.detour")

    direct = kernels.direct_call(declaration)
    if shape.has_leading and not (direct and direct.is_ufunc):  # ufuncs broadcast by themselves
        kernel = f"kernel_{stem}, np, *OP_{stem}.payloads(np, {tuple_of(list(schema.by_name))})"
    elif direct is not None:
        kernel = ", ".join(
            [direct.function, *(_payload(schema.by_name[name]) for name in direct.arguments)]
        )
    else:
        kernel = ", ".join([f"kernel_{stem}", "np", *map(_payload, schema.arguments)])
    is_view = declaration.family == "view"
    # A ufunc's result is new and has the broadcast shape.
    trusted = (is_view and not shape.lines and builtin) or (
        direct is not None
        and direct.is_ufunc
        and (declaration.family == "pointwise" or shape.has_leading)
    )
    return FastPath(
        detour=" or ".join(detours),
        kernel=kernel,
        trusted=trusted,
        recording=derivative and _recording(declaration, derivative),
        view_arguments=tuple_of(list(schema.by_name)[1:]) if is_view else None,
    )


def _large(declaration: Declaration, stem: str) -> tuple[str, str]:
    first, *others = declaration.schema.tensors
    size = "math.prod(_shape)" if others or first.optional else f"{first.name}._data.size"
    payloads = ", ".join(map(_payload, declaration.schema.arguments))
    return size, f"OP_{stem}.run_large, kernel_{stem}, _shape, {payloads}"


def _recording(declaration: Declaration, derivative: DerivativePlan) -> Recording:
    assert derivative.backward is not None
    reads = []
    for each in derivative.inputs:
        node = (
            f"None if {each.name} is None else {each.name}._node"
            if each.optional
            else f"{each.name}._node"
        )
        if each.is_list:
            node = f"[{'None if _item is None else ' * each.holes}_item._node for _item in {each.name}{' or ()' * each.optional}]"
        reads.append(f"{edge_of(each.name)} = {node}")
    condition = wanted(derivative.inputs)
    condition = (
        f"({condition}) and _state.recording"
        if " or " in condition
        else f"{condition} and _state.recording"
    )
    if (
        declaration.dtype.results.get(declaration.schema.results[0].name)
        in declaration.schema.by_name
        or "dtype" in declaration.schema.by_name
    ):
        condition += ' and _dtype.kind in "fc"'
    saved = tuple_of([each.from_arrays for each in derivative.backward.saved])
    return Recording(reads, condition, f"({derivative.backward.edges})", saved)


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
        replaced[first] = (
            f"_preserved({', '.join(each.name for each in declaration.schema.tensors)})"
        )
    value = signature.call_with(f"op_{stem}", declaration, replaced, more=declaration.variadic)
    lines = []
    if declaration.in_place is not None:
        lines.append(syntax.origin_comment(declaration.in_place.origin, "in_place"))
        value = context.with_arguments(declaration).source(declaration.in_place)
    if declaration.family == "view":
        lines.append(f"return _become_view({first}, lambda {first}: {value})")
    else:
        lines.append(f"return _update({literal(name)}, {first}, {value})")
    doc = syntax.docstring(f"`{name[:-1]}`, in place on `{first}`, which it returns.")
    return InPlace(signature.parameters(declaration, {}, in_place=True), doc, lines)
