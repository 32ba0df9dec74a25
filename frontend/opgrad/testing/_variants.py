"""Every other way to call an operator gives the same values and gradients."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import opgrad
from opgrad.testing._arrays import is_sparse
from opgrad.testing._calls import Call, Fault, described, flatten
from opgrad.testing._slices import gradients_of, output_weights
from opgrad_codegen.parse import model
from opgrad_runtime.tensor.tensor import Tensor

Variant: TypeAlias = Callable[..., Any]


def check_variants(call: Call) -> None:
    declaration = call.record.declaration
    args, kwargs = call.arguments({})
    result = call.record.function(*args, **kwargs)
    variants = list(_variants(call, result))
    weights = output_weights(call)
    gradients = gradients_of(call, weights) if variants else []
    if "out" in declaration.variants and not any(map(is_sparse, flatten(result))):
        variants.append(("out=", _with_out(call.record.function, result)))
    for label, variant in variants:
        try:
            outputs = call.run(function=variant)
            cause = call.mismatch(outputs, call.outputs)
            if cause is None and _dtypes(outputs) != _dtypes(call.outputs):
                cause = f"dtypes {_dtypes(outputs)}, expected {_dtypes(call.outputs)}"
            if cause is None and gradients and label != "out=":
                cause = call.differ(gradients_of(call, weights, variant), gradients, 0.3)
                cause = cause and f"among the gradients, {cause}"
        except Exception as error:
            cause = f"it raises {described(error)}"
        if cause:
            code = declaration.in_place if label.endswith("_") else None
            origin = code.origin if code else declaration.origin
            raise Fault(origin, f"the variant {label} differs: {cause}")


def _dtypes(outputs: list[Any]) -> list[Any]:
    return [each.dtype for each in outputs if isinstance(each, Tensor)]


def _variants(call: Call, result: Any) -> Iterator[tuple[str, Variant]]:
    declaration, function = call.record.declaration, call.record.function
    first = call.args[0] if call.args else None
    fits = (
        isinstance(first, Tensor)
        and isinstance(result, Tensor)
        and not call.has_sparse
        and result.dtype is first.dtype
        and (result.shape == first.shape or declaration.family == "view")
    )
    plain = all(key in declaration.schema.by_name for key in call.kwargs)
    for label, variant, in_place in call.record.spellings():
        if label == declaration.name or not plain:
            continue
        if in_place and fits:
            yield label, _in_place(variant)
        elif not in_place and (isinstance(first, Tensor) or not label.startswith("Tensor.")):
            yield label, variant
    if "inplace_argument" in declaration.variants and fits and plain:
        yield "inplace=True", _in_place(lambda *a, **k: function(*a, **k, inplace=True))
    for name in declaration.operators:
        operands = 1 if name in model.UNARY_OPERATORS else 2
        if call.kwargs or len(call.args) != operands:
            continue
        method = getattr(Tensor, name)
        if name in model.REFLECTED_OPERATORS:
            if isinstance(call.args[1], Tensor):
                yield name, lambda left, right, method=method: method(right, left)
        elif name in model.IN_PLACE_OPERATORS:
            if fits:
                yield name, _in_place(method)
        elif isinstance(first, Tensor):
            yield name, method


def _in_place(function: Variant) -> Variant:
    def variant(first: Tensor, *args: Any, **kwargs: Any) -> Any:
        target = first.clone()
        if function(target, *args, **kwargs) is not target:
            raise AssertionError("it does not return its first argument")
        return target

    return variant


def _with_out(function: Variant, like: Any) -> Variant:
    def variant(*args: Any, **kwargs: Any) -> Any:
        buffers = [opgrad.ones_like(each) for each in flatten(like)]
        out = buffers[0] if isinstance(like, Tensor) else tuple(buffers)
        returned = flatten(function(*args, **kwargs, out=out))
        if any(a is not b for a, b in zip(returned, buffers, strict=True)):
            raise AssertionError("it does not return `out`")
        return out

    return variant
