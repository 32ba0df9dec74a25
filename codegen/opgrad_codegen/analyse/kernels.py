"""An operator's kernels, composite and batching rule, and the dispatch keys that they serve."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from opgrad_codegen.analyse import syntax
from opgrad_codegen.analyse.shapes import ShapePlan
from opgrad_codegen.analyse.signature import call_with
from opgrad_codegen.analyse.syntax import Function, dotted, literal, origin_comment
from opgrad_codegen.analyse.translate import Context
from opgrad_codegen.diagnostics import Mistake
from opgrad_codegen.model import Declaration, DerivativeEntry
from opgrad_codegen.parse.nodes import Text
from opgrad_runtime import table
from opgrad_runtime.backends import BACKENDS, CPU, CUDA, META, SPARSE_CPU
from opgrad_runtime.schema import did_you_mean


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


def plan_kernels(
    context: Context, declaration: Declaration, entry: DerivativeEntry | None, shape: ShapePlan
) -> KernelPlan:
    context = context.with_arguments(declaration)
    stem, names = context.table.stem(declaration), list(declaration.schema.by_name)
    functions: list[Function] = []
    found: dict[str, tuple[str | None, Text | Declaration, bool]] = {}
    for key, code in declaration.kernels.items():
        name = (
            f"kernel_{stem}"
            if code is declaration.cpu_kernel
            else f"{key or 'default'}_kernel_{stem}"
        )
        takes_arrays = not key or key in BACKENDS
        if not takes_arrays and key not in table.dispatch_keys():
            raise Mistake(
                code.origin,
                f"`{key}` is not a dispatch key{did_you_mean(key, table.dispatch_keys())}",
            )
        with context.report.catching():
            make = _on_arrays if takes_arrays else on_tensors
            functions.append(make(context, name, names, code, f"{key} kernel"))
            if key:
                found[key] = name, code, takes_arrays
            else:
                served = [CPU.name, *[CUDA.name] * _is_portable(context, declaration, code)]
                found.update(
                    {each: (name, code, True) for each in served if each not in declaration.kernels}
                )
    if declaration.on_arrays not in (None, "kernel"):
        assert declaration.on_arrays is not None
        functions.append(
            _on_arrays(context, f"on_arrays_{stem}", names, declaration.on_arrays, "on_arrays")
        )
    if declaration.sparse is not None:
        functions.append(_sparse_kernel(context, declaration, declaration.sparse))
        found[SPARSE_CPU.name] = f"sparse_{stem}", declaration.sparse, False
    differentiated = entry is None or entry.whole == "composite"
    if declaration.composite is not None:
        functions.append(
            on_tensors(context, f"composite_{stem}", names, declaration.composite, "composite")
        )
        key = table.IMPLICIT if differentiated else table.EXPLICIT
        found[key] = f"composite_{stem}", declaration.composite, False
    is_implicit = not declaration.kernels and differentiated
    if not is_implicit and (shape.lines or declaration.family == "view"):
        found.setdefault(META.name, (None, declaration, False))

    origins = {key: str(source.origin) for key, (_, source, _) in found.items()}
    if entry is not None and entry.whole not in ("not_implemented",):
        origins.setdefault(table.AUTOGRAD, str(entry.origin))
    computed = table.compute_table(
        f"{context.table.library.name}::{declaration.full_name}", origins
    )
    if table.AMBIGUOUS in computed.entries.values():
        raise Mistake(declaration.origin, computed.ambiguity())
    if entry is None and declaration.composite is not None and declaration.kernels:
        raise Mistake(
            declaration.origin,
            f"{declaration.full_name} has a kernel and a composite, so it needs an entry in "
            "derivatives.yaml: its formulas, or `composite`",
        )
    registrations = {
        key: f"Kernel({name}, {literal(origins[key])}{', on_payloads=True' * on_payloads})"
        for key, (name, _, on_payloads) in found.items()
    }
    if declaration.sparse is not None:
        registrations[SPARSE_CPU.name] = (
            registrations[SPARSE_CPU.name][:-1] + ", is_composite=True)"
        )
    return KernelPlan(functions, registrations, is_implicit)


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


def _is_portable(context: Context, declaration: Declaration, code: Text) -> bool:
    """Whether only `xp` touches the arrays. An imported function counts if it is handed `xp`."""
    host = {"np", *(each.bound for each in context.topic.imports)}
    for tree in syntax.statements(code):
        for node in ast.walk(tree):
            on_host = isinstance(node, ast.Call) and (dotted(node.func) or [""])[0] in host
            if on_host and ["xp"] not in [dotted(arg) for arg in node.args]:  # type: ignore[attr-defined]
                return False
    return True


@dataclass(frozen=True)
class DirectCall:
    function: str
    arguments: Sequence[str]
    is_ufunc: bool  # and given every tensor


def direct_call(declaration: Declaration) -> DirectCall | None:
    """If the CPU kernel is `xp.f(arguments)`, the fast path calls f itself."""
    tree = syntax.sole_expression(declaration.cpu_kernel) if declaration.cpu_kernel else None
    if not isinstance(tree, ast.Call) or tree.keywords:
        return None
    path, names = dotted(tree.func), [arg.id for arg in tree.args if isinstance(arg, ast.Name)]
    if path is None or path[0] != "xp" or len(path) != 2 or len(names) != len(tree.args):
        return None
    if not set(names) <= set(declaration.schema.by_name):
        return None
    function = getattr(np, path[1], None)
    is_ufunc = isinstance(function, np.ufunc) and function.nin == len(names)
    covers = {each.name for each in declaration.schema.tensors} <= set(names)
    return DirectCall(f"np.{path[1]}", names, is_ufunc and covers) if function else None


def plan_batch(
    context: Context, declaration: Declaration, shape: ShapePlan
) -> tuple[str | None, Function | None]:
    """The rule's expression, and its function if the declaration writes one."""
    code = declaration.batch
    if code is None:
        if declaration.family in ("pointwise", "reduction", "along"):
            return (
                f"_batching.{'pointwise' if declaration.family == 'pointwise' else 'along'}",
                None,
            )
        return ("_batching.leading" if shape.has_leading else None), None
    if code in ("along", "loop"):
        return ("_batching.along" if code == "along" else None), None
    schema, name = declaration.schema, f"batch_{context.table.stem(declaration)}"
    flags = {f"{each.name}_batched": each for each in schema.tensors}
    inside = context.with_arguments(declaration).with_names(["batch_size", *flags])
    rule = on_tensors(inside, name, [], code, "batch")
    read = syntax.names_read(syntax.statements(code))
    lines = [f"{syntax.tuple_of(list(schema.by_name))} = _args"]
    lines += ["batch_size = _level.size"] * ("batch_size" in read)
    for flag, each in flags.items():
        if flag not in read:
            lines.append(f"{each.name} = _level.stacked({each.name})")
            continue
        owns = (
            f"[_level.owns(_item) for _item in {each.name}]"
            if each.is_list
            else f"_level.owns({each.name})"
        )
        lines += [f"{flag} = {owns}", f"[{each.name}] = _level.below([{each.name}])"]
    return name, Function(name, ["_level", "_op", "_args", "_shape"], [*lines, *rule.lines])
