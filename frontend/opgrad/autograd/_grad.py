"""Gradients that are returned, and not added to `grad`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from opgrad_runtime.autograd.reverse import gradients, listed
from opgrad_runtime.tensor.tensor import Tensor, zeros_like
from opgrad_runtime.transforms.batch import BatchLevel


def grad(
    outputs: Tensor | Sequence[Tensor],
    inputs: Tensor | Iterable[Tensor] | dict[str, Tensor],
    grad_outputs: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Any, ...] | Any:
    """The gradient of `outputs`, weighted by `grad_outputs`, for each of `inputs`.

    The results are a tuple, or a dict if `inputs` is one.

    An input that the outputs do not depend on is an error, unless `allow_unused` asks for None
    or `materialize_grads` for zeros. With `is_grads_batched`, `grad_outputs` and the results have
    one more dimension in front, and one batched pass serves all its rows.
    """
    options = retain_graph, create_graph, only_inputs, allow_unused
    if isinstance(inputs, dict):
        found = grad(
            outputs, inputs.values(), grad_outputs, *options, is_grads_batched, materialize_grads
        )
        return dict(zip(inputs, found, strict=True))
    sources = listed(inputs)
    if not sources:
        raise RuntimeError("grad: inputs is empty")
    if materialize_grads and allow_unused is False:
        raise ValueError("grad: materialize_grads=True contradicts allow_unused=False")
    if is_grads_batched:
        seeds = [] if grad_outputs is None else listed(grad_outputs)
        sizes = {each.shape[:1] if isinstance(each, Tensor) else () for each in seeds}
        size: tuple[int, ...] = sizes.pop() if len(sizes) == 1 else ()
        if not size:
            raise RuntimeError("grad: batched grad_outputs must all have one first dimension")
        with BatchLevel(size[0]) as level:
            rows = [level.admit(each) for each in seeds if each is not None]
            batched = grad(outputs, sources, rows, *options, materialize_grads=materialize_grads)
            return tuple(level.stacked(list(batched)))
    found = gradients(outputs, sources, grad_outputs, retain_graph, create_graph)
    for position, each in enumerate(found):
        if each is None and materialize_grads:
            found[position] = zeros_like(sources[position]).requires_grad_(create_graph)
        elif each is None and not allow_unused:
            raise RuntimeError(
                f"the outputs do not depend on input {position}; allow_unused=True gives it None"
            )
    return tuple(found)
