"""An operator's kernels and composite, and the dispatch keys that they serve."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from opgrad_codegen.calling.prepare import PreparePlan
from opgrad_codegen.calling.shapes import ShapePlan
from opgrad_codegen.parse.diagnostics import Mistake, Origin
from opgrad_codegen.parse.model import DERIVED, NOT_IMPLEMENTED, Declaration, DerivativeEntry
from opgrad_codegen.parse.nodes import Text
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.access import call_with
from opgrad_codegen.resolve.syntax import Function, dotted, literal, origin_comment
from opgrad_codegen.resolve.translate import Context
from opgrad_runtime.base import table
from opgrad_runtime.base.backends import BACKENDS, CPU, CUDA, META, SPARSE_CPU
from opgrad_runtime.base.schema import did_you_mean


@dataclass(frozen=True)
class KernelPlan:
    functions: Sequence[Function]
    registrations: Mapping[str, str]  # an expression for each dispatch key
    is_implicit: bool  # whether every call just runs the composite


def on_tensors(
    context: Context, name: str, parameters: Sequence[str], code: Text, label: str
) -> Function:
    body = context.with_names(parameters).on_tensors(syntax.function_body(code), code.origin)
    return Function(name, parameters, [origin_comment(code.origin, label), *syntax.lines_of(body)])


def _on_arrays(
    context: Context, name: str, parameters: Sequence[str], code: Text, label: str
) -> Function:
    body = context.as_kernel(syntax.function_body(code), code.origin)
    return Function(
        name, ["xp", *parameters], [origin_comment(code.origin, label), *syntax.lines_of(body)]
    )


@dataclass(frozen=True)
class _Registration:
    function: str | None
    origin: Origin
    option: str | None = None

    def __str__(self) -> str:
        arguments = [str(self.function), literal(str(self.origin)), self.option]
        return f"Kernel({', '.join(filter(None, arguments))})"


def plan_kernels(
    context: Context, declaration: Declaration, entry: DerivativeEntry | None, shape: ShapePlan
) -> KernelPlan:
    context = context.with_arguments(declaration)
    stem, names = context.table.stem(declaration), list(declaration.schema.by_name)
    prepare = PreparePlan(context, declaration)
    functions = [*prepare.functions]
    found: dict[str, _Registration] = {}

    def register(function: Function, keys: Iterable[str], code: Text, option: str | None) -> None:
        functions.append(function)
        found.update(dict.fromkeys(keys, _Registration(function.name, code.origin, option)))

    is_derived = entry is not None and entry.whole == DERIVED
    for key, code in declaration.kernels.items():
        if is_derived:
            found[CPU.name] = _Registration(f"KERNEL_{stem}", code.origin, "on_payloads=True")
            continue
        is_cpu = key == (CPU.name if CPU.name in declaration.kernels else "")
        name = f"kernel_{stem}" if is_cpu else f"{key or 'default'}_kernel_{stem}"
        takes_arrays = not key or key in BACKENDS
        if not takes_arrays and key not in table.dispatch_keys():
            hint = did_you_mean(key, table.dispatch_keys())
            raise Mistake(code.origin, f"`{key}` is not a dispatch key{hint}")
        make, option = (_on_arrays, "on_payloads=True") if takes_arrays else (on_tensors, None)
        with context.report.catching():
            if takes_arrays and declaration.prepare:
                inside = context.with_names(declaration.prepare)
                inner, function = prepare.around(make(inside, name, names, code, f"{key} kernel"))
                functions.append(inner)
            else:
                function = make(context, name, names, code, f"{key} kernel")
            register(function, [key] if key else _default_keys(context, declaration), code, option)
    if (form := declaration.on_arrays) is not None and form != "kernel":
        functions.append(_on_arrays(context, f"on_arrays_{stem}", names, form, "on_arrays"))
    if (large := declaration.large) is not None:
        if not declaration.schema.tensors or any(t.is_list for t in declaration.schema.tensors):
            raise Mistake(large.origin, "`large` needs tensor arguments, and no list of them")
        functions.append(_on_arrays(context, f"large_kernel_{stem}", names, large, "large"))
    if (sparse := declaration.sparse) is not None:
        function = _sparse_kernel(context, declaration, sparse)
        register(function, [SPARSE_CPU.name], sparse, "is_composite=True")
    differentiated = entry is None or entry.whole == "composite"
    if (composite := declaration.composite) is not None:
        function = on_tensors(context, f"composite_{stem}", names, composite, "composite")
        register(function, [table.IMPLICIT if differentiated else table.EXPLICIT], composite, None)
    is_implicit = not declaration.kernels and differentiated
    if not is_implicit and (shape.is_known or declaration.family == "view"):
        found.setdefault(META.name, _Registration(None, declaration.origin))
    _check_table(context, declaration, entry, found)
    return KernelPlan(functions, {key: str(each) for key, each in found.items()}, is_implicit)


def first_case(context: Context, declaration: Declaration) -> list[str]:
    """A built-in composite's opening `if ...: return`, which its operator runs to save a call."""
    code = declaration.composite
    if code is None or context.table.uses or len(declaration.schema.results) > 1:
        return []
    match syntax.function_body(code):
        case [ast.If(_, [ast.Return()], []) as opening, *_]:
            inside = context.with_arguments(declaration)
            return syntax.lines_of(inside.on_tensors([opening], code.origin))
    return []


def _default_keys(context: Context, declaration: Declaration) -> list[str]:
    """The dispatch keys of a bare `kernel`, which names none."""
    codes = [declaration.kernels[""], *declaration.prepare.values()]
    portable = all(_is_portable(context, code) for code in codes)
    keys = [CPU.name, CUDA.name] if portable else [CPU.name]
    return [key for key in keys if key not in declaration.kernels]


def _check_table(
    context: Context,
    declaration: Declaration,
    entry: DerivativeEntry | None,
    registrations: Mapping[str, _Registration],
) -> None:
    origins = {key: str(each.origin) for key, each in registrations.items()}
    if entry is not None and entry.whole != NOT_IMPLEMENTED:
        origins.setdefault(table.AUTOGRAD, str(entry.origin))
    name = f"{context.table.library.name}::{declaration.full_name}"
    computed = table.compute_table(name, origins)
    if table.AMBIGUOUS in computed.entries.values():
        raise Mistake(declaration.origin, computed.ambiguity())
    if entry is None and declaration.composite is not None and declaration.kernels:
        raise Mistake(
            declaration.origin,
            f"{declaration.full_name} has a kernel and a composite, so it needs an entry in "
            "derivatives.yaml: its formulas, or `composite`",
        )


def _sparse_kernel(context: Context, declaration: Declaration, code: Text) -> Function:
    """`values` is short for applying an operator that keeps zeros to the stored entries."""
    schema, stem = declaration.schema, context.table.stem(declaration)
    name, parameters = f"sparse_{stem}", list(schema.by_name)
    if code != "values":
        return on_tensors(context, name, parameters, code, "sparse")
    if declaration.family != "pointwise" or len(schema.tensors) != 1:
        raise Mistake(code.origin, "`sparse: values` needs a pointwise operator of one tensor")
    helper = context.table.builtin("with_values")
    with_values = ast.unparse(context.reference(helper.table, helper.topic, helper.identifier))
    first, call = schema.tensors[0].name, call_with(f"op_{stem}", declaration)
    line = f"return {with_values}({first}, lambda {first}: {call})"
    return Function(name, parameters, [origin_comment(code.origin, "sparse"), line])


def _is_portable(context: Context, code: Text) -> bool:
    """Whether only `xp` touches the arrays. An imported function counts if it is handed `xp`."""
    host = {"np", *(each.bound for each in context.topic.imports)}
    nodes = (node for tree in syntax.statements(code) for node in ast.walk(tree))
    calls = (node for node in nodes if isinstance(node, ast.Call))
    on_host = (call for call in calls if (dotted(call.func) or [""])[0] in host)
    return all(["xp"] in map(dotted, call.args) for call in on_host)
