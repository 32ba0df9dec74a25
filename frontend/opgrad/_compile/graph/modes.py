"""The three transforms, for functions from a list of tensors to a list of tensors."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from opgrad_runtime.tensor.tensor import Tensor, zeros_like
from opgrad_runtime.transforms.batch import BatchLevel
from opgrad_runtime.transforms.gradient import GradLevel
from opgrad_runtime.transforms.tangent import TangentLevel

Function: TypeAlias = Callable[[Sequence[Tensor]], Sequence[Tensor]]


def pull_back(
    function: Function, args: Sequence[Tensor], wanted: Sequence[int], seeds: Mapping[int, Tensor]
) -> tuple[list[Tensor], list[Tensor | None]]:
    """The results, and the gradients of the `wanted` arguments given some results' cotangents."""
    with GradLevel() as level:
        given = list(args)
        for position in wanted:
            given[position] = level.watch(args[position])
        results = function(given)
        roots, leaves = [level.node_of(results[n]) for n in seeds], [given[n]._node for n in wanted]
        results = [*map(level.lower, results)]
    return results, level.pull_back(roots, [*seeds.values()], leaves, retain_graph=False)


def gradients(
    function: Function, args: Sequence[Tensor], wanted: Sequence[int], seeds: Mapping[int, Tensor]
) -> list[Tensor]:
    found = pull_back(function, args, wanted, seeds)[1]
    return [zeros_like(args[n]) if x is None else x for n, x in zip(wanted, found, strict=True)]


def push_forward(
    function: Function,
    args: Sequence[Tensor],
    tangents: Mapping[int, Tensor],
    wanted: Sequence[int],
) -> tuple[list[Tensor], list[Tensor]]:
    """The results, and the tangents of the `wanted` ones given those of some arguments."""
    with TangentLevel() as level:
        given = list(args)
        for position, tangent in tangents.items():
            given[position] = level.wrap(args[position])
            given[position]._tangent = tangent
        duals = function(given)
        results = [*map(level.lower, duals)]
        pushed = [level.tangent_of(duals[n]) for n in wanted]
    pairs = zip(wanted, pushed, strict=True)
    return results, [zeros_like(results[n]) if each is None else each for n, each in pairs]


def over_batch(
    function: Function,
    args: Sequence[Tensor],
    batched: Sequence[bool],
    size: int,
    spread: Sequence[bool] | None = None,
) -> list[Tensor]:
    """The `batched` arguments have the batch in front, as the results have that are `spread`."""
    with BatchLevel(size) as level:
        given = [level.wrap(x) if flag else x for x, flag in zip(args, batched, strict=True)]
        results = enumerate(function(given))
        return [level.stacked(x) if spread is None or spread[n] else x for n, x in results]
