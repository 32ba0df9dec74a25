"""Reverse and forward mode as transforms."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from opgrad._trees import is_leaf, map_leaves, unflatten
from opgrad.func._arguments import Argnums, leaves_like, select, split_aux, tensors_of
from opgrad_runtime.autograd.reverse import seed_for
from opgrad_runtime.base.state import GradMode, state
from opgrad_runtime.methods.subclasses import keep_class
from opgrad_runtime.tensor.tensor import Tensor, describe, zeros_like
from opgrad_runtime.transforms.gradient import GradLevel
from opgrad_runtime.transforms.tangent import TangentLevel


class Pullback:
    """One recorded run of a function of one tree of tensors."""

    def __init__(
        self, name: str, func: Callable[[Any], Any], tree: Any, has_aux: bool, kinds: str = "fc"
    ) -> None:
        self.inputs, self.input_structure = tensors_of(name, "the inputs", tree, kinds, ValueError)
        with GradLevel() as level:
            watched = [level.watch(each) for each in self.inputs]
            self._leaves = [each._node for each in watched]
            inputs = unflatten(self.input_structure, list(map(keep_class, self.inputs, watched)))
            output, aux = split_aux(name, func(inputs), has_aux)
            outputs, self.output_structure = tensors_of(name, "the outputs", output, kinds)
            self._roots = [level.node_of(each) for each in outputs]
            self.outputs = [level.lower(each) for each in outputs]
            self.aux = map_leaves(level.lower, aux, plain=True) if has_aux else None
        self._level = level

    def pull(self, cotangents: Sequence[Tensor], retain_graph: bool = True) -> list[Tensor]:
        found = self._level.pull_back(self._roots, cotangents, self._leaves, retain_graph)
        return [
            zeros_like(primal) if each is None else each
            for each, primal in zip(found, self.inputs, strict=True)
        ]


def push_forward(
    name: str,
    func: Callable[[list[Tensor]], Any],
    primals: Sequence[Tensor],
    tangents: Sequence[Tensor],
    has_aux: bool,
    strict: bool = False,
) -> tuple[Any, list[Tensor], list[Tensor], Any]:
    """The structure of the outputs, their values, their tangents, and the auxiliary output."""
    with TangentLevel() as level:
        duals = [level.make_dual(*pair) for pair in zip(primals, tangents, strict=True)]
        output, aux = split_aux(name, func(list(map(keep_class, primals, duals))), has_aux)
        outputs, structure = tensors_of(name, "the outputs", output)
        values, pushed = [], []
        for each in outputs:
            value, tangent = level.unpack(each)
            if tangent is None and strict:
                raise RuntimeError(f"{name}: strict=True, but an output depends on no input")
            values.append(value)
            pushed.append(zeros_like(value) if tangent is None else tangent)
        return (
            structure,
            values,
            pushed,
            map_leaves(level.lower, aux, plain=True) if has_aux else None,
        )


def _gradient(name: str, tree: Any, func: Callable[[Any], Any], has_aux: bool) -> tuple[Any, ...]:
    run = Pullback(name, func, tree, has_aux)
    value = run.outputs[0]
    if not is_leaf(run.output_structure):
        raise RuntimeError(
            f"{name}: the function must return one tensor; has_aux=True lets it return more"
        )
    if value._data.ndim or value._data.dtype.kind != "f":
        raise RuntimeError(
            f"{name}: the function must return a real scalar, not {describe(value)}; "
            "vjp and jacrev take other outputs"
        )
    grads = run.pull([seed_for(value, None)], retain_graph=False)
    return unflatten(run.input_structure, grads), unflatten(run.output_structure, [value]), run.aux


def grad(
    func: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """A function giving the gradient of the scalar `func` for the arguments at `argnums`.

    With `has_aux`, `func` returns `(output, aux)` and the new function `(gradient, aux)`.
    """

    @functools.wraps(func)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        grads, _, aux = _gradient("grad", *select("grad", func, argnums, args, kwargs), has_aux)
        return (grads, aux) if has_aux else grads

    return gradient


def grad_and_value(
    func: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """As `grad`, giving `(gradient, output)`, or `(gradient, (output, aux))` with `has_aux`."""
    name = "grad_and_value"

    @functools.wraps(func)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        grads, value, aux = _gradient(name, *select(name, func, argnums, args, kwargs), has_aux)
        return grads, (value, aux) if has_aux else value

    return gradient


def vjp(func: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`func(*primals)`, and a function from cotangents of that to a gradient for each primal.

    With `has_aux`, `func` returns `(output, aux)`, and `aux` is a third result.
    """
    run = Pullback("vjp", lambda args: func(*args), primals, has_aux)

    def pull(cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None) -> Any:
        given = leaves_like("vjp", "the cotangents", run.output_structure, cotangents)
        if any(each is None for each in given):
            raise TypeError("vjp: a cotangent must be a tensor, not None")
        with GradMode(state.recording if create_graph is None else create_graph):
            seeds = [seed_for(*pair) for pair in zip(run.outputs, given, strict=True)]
            return unflatten(run.input_structure, run.pull(seeds, retain_graph))

    output = unflatten(run.output_structure, run.outputs)
    return (output, pull, run.aux) if has_aux else (output, pull)


def jvp(
    func: Callable[..., Any],
    primals: tuple[Any, ...],
    tangents: tuple[Any, ...],
    *,
    strict: bool = False,
    has_aux: bool = False,
) -> tuple[Any, ...]:
    """`func(*primals)`, and its derivative in the direction `tangents`.

    With `strict`, an output that depends on no primal is an error. With `has_aux`, `func` returns
    `(output, aux)`, and `aux` is a third result.
    """
    if not isinstance(primals, tuple):
        raise RuntimeError(f"jvp: the primals must be a tuple, not {type(primals).__name__}")
    inputs, layout = tensors_of("jvp", "the primals", primals, "fc")
    directions = leaves_like("jvp", "the tangents", layout, tangents)
    structure, values, pushed, aux = push_forward(
        "jvp", lambda duals: func(*unflatten(layout, duals)), inputs, directions, has_aux, strict
    )
    results = unflatten(structure, values), unflatten(structure, pushed)
    return (*results, aux) if has_aux else results
