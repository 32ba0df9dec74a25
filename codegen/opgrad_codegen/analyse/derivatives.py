"""Matching an operator with its entry in derivatives.yaml."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from opgrad_codegen.analyse.fusion import backward_program
from opgrad_codegen.analyse.gradients import Backward, BackwardPlanner
from opgrad_codegen.analyse.syntax import Function, literal
from opgrad_codegen.analyse.tangents import TangentPlanner
from opgrad_codegen.analyse.translate import Context
from opgrad_codegen.diagnostics import Mistake
from opgrad_codegen.model import (
    NON_DIFFERENTIABLE,
    NOT_IMPLEMENTED,
    Declaration,
    DerivativeEntry,
    Formulas,
)
from opgrad_runtime.dtypes import NAMED
from opgrad_runtime.schema import Parameter, did_you_mean


@dataclass(frozen=True)
class DerivativePlan:
    kind: str  # the runtime's class
    arguments: Sequence[str]
    inputs: Sequence[Parameter]
    functions: Sequence[Function] = ()
    backward: Backward | None = None
    program: Sequence[str] | None = None  # the arguments of its scalar program


def candidates(declaration: Declaration) -> tuple[list[Parameter], list[Parameter]]:
    """The arguments and results whose dtypes allow a derivative."""
    rule, schema = declaration.dtype, declaration.schema
    inputs = [t for t in schema.tensors if rule.arguments.get(t.name) not in ("bool", "index")]
    fixed = {name: NAMED.get(word) for name, word in rule.results.items()}
    exact = {name for name, dtype in fixed.items() if dtype and dtype.dtype.kind not in "fc"}
    results = [each for each in schema.results if each.is_tensor and each.name not in exact]
    return (inputs, results) if inputs and results and rule.inputs != "integral" else ([], [])


def plan_derivative(
    context: Context, declaration: Declaration, entry: DerivativeEntry | None
) -> DerivativePlan | None:
    """None if the operator needs no node: it is constant, or differentiated as a composite."""
    name, schema = declaration.full_name, declaration.schema
    inputs, results = candidates(declaration)
    if entry is None:
        excused = f"derivative of {name}" in context.table.library.unreadable
        if inputs and declaration.composite is None and not excused:
            raise Mistake(
                declaration.origin,
                f"{name} has no entry in derivatives.yaml; give its formulas, "
                f"`{NON_DIFFERENTIABLE}` or `{NOT_IMPLEMENTED}`",
            )
        return None
    if entry.whole == "composite":
        if declaration.composite is None or not declaration.kernels:
            raise Mistake(entry.origin, f"this entry needs {name} to have a kernel and a composite")
        return None
    if entry.whole == NON_DIFFERENTIABLE:
        return None
    for key in entry.constant_results:
        if key not in [each.name for each in results]:
            raise Mistake(key.origin, f"{name} has no differentiable result `{key}`")
    results = [each for each in results if each.name not in entry.constant_results]
    if not results:
        raise Mistake(entry.origin, f"nothing about {name} can have a derivative, given its dtypes")
    positions = tuple(schema.results.index(each) for each in results)
    arguments = [f"results={positions}"] if positions != (0,) else []
    origin = literal(str(entry.origin))
    if entry.whole == NOT_IMPLEMENTED:
        names = literal(tuple(each.name for each in inputs))
        return DerivativePlan("NoDerivative", [origin, names, *arguments], inputs)

    formulas = entry.partials or entry.backward
    assert formulas is not None
    if entry.partials and (declaration.family != "pointwise" or len(schema.results) > 1):
        raise Mistake(formulas.origin, f"`partials` needs {name} to be pointwise, with one result")
    inputs = _differentiable(context, declaration, formulas, inputs)
    if not inputs:
        return None
    planner = BackwardPlanner(context, declaration, formulas, inputs, results, bool(entry.partials))
    backward = planner.plan(entry.add_into)
    forward = TangentPlanner(context, declaration, inputs, results)
    is_bare = declaration.cpu_kernel is not None and not context.table.uses
    tangent, on_arrays = forward.plan(entry), forward.on_arrays(entry) if is_bare else None
    stem = context.table.stem(declaration)
    lines = {each.name: str(planner.codes[each.name].origin) for each in inputs}
    arguments = [origin, literal(lines), *arguments]
    if backward.saved:
        arguments += [
            f"saved={literal(tuple(s.name for s in backward.saved))}",
            f"save=save_{stem}",
        ]
    options = {
        "holds_values=True": any(each.is_tensor for each in backward.saved),
        f"backward=backward_{stem}": True,
        f"on_arrays=array_backward_{stem}": backward.has_array_form,
        f"quick=quick_backward_{stem}": backward.has_quick_form,
        f"add_into=add_into_{stem}": entry.add_into is not None,
        f'linearity="{entry.forward}"': entry.forward in ("linear", "multilinear"),
        f"absent_grads={backward.absent_grads}": bool(backward.absent_grads),
    }
    arguments += [option for option, applies in options.items() if applies]
    functions = list(backward.functions)
    saved = [each.name for each in backward.saved]
    program = backward_program(context, declaration, entry, list(lines), saved)
    if program is not None:
        arguments.append(f"loop=BACKWARD_LOOP_{stem}")
        functions = [_trying_the_loop(each, stem) for each in functions]
    if tangent is not None:
        functions.append(tangent[0])
        arguments += [
            f"tangent=tangent_{stem}",
            f"tangent_origins={literal(tuple(map(str, tangent[1])))}",
        ]
    if on_arrays is not None:
        functions.append(on_arrays)
        arguments.append(f"array_dual={on_arrays.name}")
    return DerivativePlan("Derivative", arguments, inputs, functions, backward, program)


def _trying_the_loop(function: Function, stem: str) -> Function:
    if function.name != f"array_backward_{stem}":
        return function
    call = f"DERIVATIVE_{stem}.run_large(grad, _edges, _saved)"
    attempt = [f"if grad.size >= LIMITS.large and (_grads := {call}):", "    return _grads"]
    return replace(function, lines=[*attempt, *function.lines])


def _differentiable(
    context: Context, declaration: Declaration, formulas: Formulas, inputs: list[Parameter]
) -> list[Parameter]:
    name, known = declaration.full_name, [each.name for each in inputs]
    for key in formulas.by_name:
        if key not in known:
            cause = f"{name} has no differentiable input `{key}`{did_you_mean(key, known)}"
            context.report.add(key.origin, cause)
    if missing := [each for each in known if each not in formulas.by_name]:
        listed = ", ".join(f"`{each}`" for each in missing)
        raise Mistake(
            formulas.origin, f"{name} needs a formula for {listed}, or `{NON_DIFFERENTIABLE}`"
        )
    constant = {key for key, code in formulas.by_name.items() if code == NON_DIFFERENTIABLE}
    inputs = [each for each in inputs if each.name not in constant]
    if sum(each.is_list for each in inputs) > 1:
        raise Mistake(
            formulas.origin, f"only one list among the inputs of {name} can have a formula"
        )
    return inputs
