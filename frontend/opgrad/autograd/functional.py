"""Derivatives of functions of tensors, through the recorded graph.

`inputs` is a tensor or a tuple of them. Results require grad only with `create_graph`. A
derivative that is zero because nothing connects its two ends is an error with `strict`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

from opgrad import func as transforms
from opgrad._trees import is_leaf, map_leaves
from opgrad.autograd._grad import grad
from opgrad.func._derivatives import push_forward
from opgrad.func._jacobians import blocks_by_rows
from opgrad_runtime.autograd.reverse import seed_for
from opgrad_runtime.base.state import GradMode
from opgrad_runtime.tensor.escapes import as_transform
from opgrad_runtime.tensor.tensor import Tensor, describe, zeros_like

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]
__dir__ = __all__.copy

_Tensors: TypeAlias = Tensor | tuple[Tensor, ...]
_Results = TypeVar("_Results")
_Function: TypeAlias = Callable[..., Any]


def vjp(
    func: _Function,
    inputs: _Tensors,
    v: _Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """The output of `func`, and `v` times its Jacobian. One element needs no `v`."""
    with GradMode(True):
        sources = _sources("vjp", inputs, create_graph)
        output = _called("vjp", func, sources)
        outputs = _listed("vjp", "outputs", output)
        found = _pull("vjp", outputs, sources, _vectors("vjp", v, outputs), create_graph, strict)
    return _finished((output, _like(inputs, found)), create_graph)


def jvp(
    func: _Function,
    inputs: _Tensors,
    v: _Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """The output of `func`, and its Jacobian times `v`, by forward mode."""
    with GradMode(True):
        sources = _sources("jvp", inputs, create_graph)
        vectors = _vectors("jvp", v, sources)
        structure, values, pushed, _ = push_forward(
            "jvp", lambda duals: func(*duals), sources, vectors, False, strict
        )
    pair = (values[0], pushed[0]) if is_leaf(structure) else (tuple(values), tuple(pushed))
    return _finished(pair, create_graph)


def jacobian(
    func: _Function,
    inputs: _Tensors,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """The Jacobian of `func`, indexed by output and then by input where those are tuples.

    `vectorize` computes all rows in one batched pass. "forward-mode" computes all columns so.
    """
    if strategy not in ("reverse-mode", "forward-mode"):
        raise ValueError(f"strategy must be 'reverse-mode' or 'forward-mode', not {strategy!r}")
    with GradMode(True):
        sources = _sources("jacobian", inputs, create_graph)
        if strategy == "forward-mode":
            if strict:
                raise RuntimeError("jacobian: strict=True needs the reverse-mode strategy")
            argnums = _like(inputs, range(len(sources)))
            found = transforms.jacfwd(func, argnums, randomness="same")(*sources)
            return _finished(found, create_graph)
        output = _called("jacobian", func, sources)

        def rows_of(end: Tensor) -> Any:
            def pull(seeds: Sequence[Tensor]) -> list[Tensor]:
                return _pull("jacobian", [end], sources, seeds, create_graph, strict)

            return _like(inputs, blocks_by_rows(pull, [end], None if vectorize else 1)[0])

        found = _like(output, [rows_of(end) for end in _listed("jacobian", "outputs", output)])
    return _finished(found, create_graph)


def hessian(
    func: _Function,
    inputs: _Tensors,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """The second derivatives of the scalar `func`, indexed twice by input if that is a tuple."""

    def gradient(*sources: Tensor) -> Any:
        if outer_jacobian_strategy == "forward-mode":
            scalar = lambda *args: _scalar("hessian", func(*args)).sum()  # noqa: E731
            return transforms.grad(scalar, _like(inputs, range(len(sources))))(*sources)
        return _like(inputs, _gradient("hessian", func, sources, strict)[1])

    return jacobian(gradient, inputs, create_graph, strict, vectorize, outer_jacobian_strategy)


def vhp(
    func: _Function,
    inputs: _Tensors,
    v: _Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """The output of the scalar `func`, and `v` times its Hessian."""
    with GradMode(True):
        sources = _sources("vhp", inputs, create_graph)
        vectors = _vectors("vhp", v, sources)
        output, grads = _gradient("vhp", func, sources, strict)
        found = _pull("vhp", grads, sources, vectors, create_graph, strict)
    return _finished((output, _like(inputs, found)), create_graph)


def hvp(
    func: _Function,
    inputs: _Tensors,
    v: _Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """The output of the scalar `func`, and its Hessian times `v`. `vhp` is faster."""
    with GradMode(True):
        sources = _sources("hvp", inputs, create_graph)
        vectors = _vectors("hvp", v, sources)
        output, grads = _gradient("hvp", func, sources, strict)
        # A custom backward can make the Hessian asymmetric, so transpose the product.
        seeds = [zeros_like(each).requires_grad_() for each in grads]
        transposed = _pull("hvp", grads, sources, seeds, True, strict)
        found = _pull("hvp", transposed, seeds, vectors, create_graph, strict)
    return _finished((output, _like(inputs, found)), create_graph)


def _listed(name: str, what: str, values: Any) -> list[Tensor]:
    found = list(values) if isinstance(values, tuple) else [values]
    for each in found:
        if not isinstance(each, Tensor):
            kind = type(each).__name__
            raise TypeError(f"{name}: the {what} must be a tensor or a tuple of them, not {kind}")
    return found


def _like(model: Any, values: Sequence[Any]) -> Any:
    return tuple(values) if isinstance(model, tuple) else values[0]


def _sources(name: str, inputs: Any, create_graph: bool) -> list[Tensor]:
    """The inputs with a node each, even if one is given twice."""
    return [
        each[...] if create_graph and each.requires_grad else each.detach().requires_grad_()
        for each in _listed(name, "inputs", inputs)
    ]


def _vectors(name: str, v: Any, partners: Sequence[Tensor]) -> list[Tensor]:
    if v is None and (len(partners) != 1 or partners[0].numel() != 1):
        raise RuntimeError(f"{name}: v can be left out only where it would have one element")
    vectors = [None] if v is None else _listed(name, "vectors", v)
    if len(vectors) != len(partners):
        raise RuntimeError(f"{name}: v must have {len(partners)} tensors, not {len(vectors)}")
    return [seed_for(*pair) for pair in zip(partners, vectors, strict=True)]


def _scalar(name: str, output: Any) -> Tensor:
    if not isinstance(output, Tensor) or output.numel() != 1:
        given = describe(output) if isinstance(output, Tensor) else f"a {type(output).__name__}"
        raise RuntimeError(f"{name}: the function must return one element, not {given}")
    return output


def _called(name: str, func: _Function, sources: Sequence[Tensor]) -> Any:
    with as_transform(name):
        return func(*sources)


def _gradient(
    name: str, func: _Function, sources: Sequence[Tensor], strict: bool
) -> tuple[Tensor, list[Tensor]]:
    output = _scalar(name, _called(name, func, sources))
    return output, _pull(name, [output], sources, [seed_for(output, None)], True, strict)


def _pull(
    name: str,
    outputs: Sequence[Tensor],
    sources: Sequence[Tensor],
    seeds: Sequence[Tensor],
    create_graph: bool,
    strict: bool,
) -> list[Tensor]:
    live = [i for i, output in enumerate(outputs) if output.requires_grad]
    if strict and len(live) < len(outputs):
        raise RuntimeError(f"{name}: strict=True, but an output is independent of the inputs")
    ends, weights = [outputs[i] for i in live], [seeds[i] for i in live]
    found = grad(ends, sources, weights, True, create_graph, allow_unused=True)
    unused = [position for position, each in enumerate(found) if each is None]
    if strict and unused:
        raise RuntimeError(
            f"{name}: strict=True, but an output is independent of input {unused[0]}"
        )
    return [zeros_like(s) if each is None else each for each, s in zip(found, sources, strict=True)]


def _finished(results: _Results, create_graph: bool) -> _Results:
    return results if create_graph else map_leaves(Tensor.detach, results)
