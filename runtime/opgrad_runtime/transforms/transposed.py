"""Reverse mode for an operator that has only a tangent: by transposing, or column by column."""

from __future__ import annotations

import functools
import math
import threading
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from opgrad_runtime.autograd.derivative import (
    Derivative,
    ForwardMode,
    ReverseMode,
    SavedValues,
    conjugate,
)
from opgrad_runtime.base.dtypes import DTYPES, real_of
from opgrad_runtime.base.graph import Edges
from opgrad_runtime.base.interrupts import Setting
from opgrad_runtime.base.roles import roles
from opgrad_runtime.tensor import creation
from opgrad_runtime.tensor.tensor import Tensor, zeros_like
from opgrad_runtime.transforms.gradient import TransposingLevel


class _Running(threading.local):
    transposing: tuple[Derivative, ...] = ()


_running = _Running()


class Transposed(Derivative):
    """`values` names the arguments and the results. Of the `unread` results, no node keeps more
    than the shape and dtype.
    """

    def __init__(
        self,
        origin: str,
        inputs: Sequence[str],
        results: tuple[int, ...],
        values: Sequence[str],
        unread: Collection[str],
        forward: ForwardMode,
    ) -> None:
        super().__init__(
            origin,
            dict.fromkeys(inputs, origin),
            results=results,
            saved=SavedValues(tuple(values), self._save, holds_values=True),
            reverse=ReverseMode(self._backward),
            forward=forward,
        )
        self._unread = [position for position, name in enumerate(values) if name in unread]

    def _save(self, edges: Edges, *values: Any) -> tuple[Any, ...]:
        kept = [None if position in self._unread else each for position, each in enumerate(values)]
        return *kept, tuple([_kind(values[position]) for position in self._unread])

    def _backward(self, grad: Any, edges: Edges, saved: Sequence[Any]) -> list[Tensor | None]:
        *values, kinds = saved
        for position, (shape, dtype, device) in zip(self._unread, kinds, strict=True):
            values[position] = roles.expand(roles.full((), 0, dtype, device), shape)
        grads = grad if len(self.results) > 1 else [grad]
        inputs = self.differentiable(values)
        wanted = {place: inputs[place] for place, edge in enumerate(edges) if edge is not None}
        found = self._transpose(values, wanted, grads)
        if found is None:
            found = {place: self._by_columns(values, place, grads) for place in wanted}
        return [found.get(place) for place in range(len(edges))]

    def _push(self, values: Sequence[Any], tangents: dict[int, Tensor]) -> list[Tensor | None]:
        """The results' tangents, for those of some inputs by the places of their edges."""
        assert self.tangent is not None
        count = len(self.differentiable(values))
        given = self._edges_by_name([tangents.get(place) for place in range(count)])  # type: ignore[misc]
        pushed = self.tangent(*values, *map(_unless_absent, given.values()))
        results = values[len(self.op.schema.arguments) :]
        return [
            None if each is None else self.fit_tangent(place, each, results[self.results[place]])
            for place, each in enumerate(pushed if len(self.results) > 1 else [pushed])
        ]

    def _transpose(
        self, values: Sequence[Any], wanted: dict[int, Tensor], grads: Sequence[Tensor]
    ) -> dict[int, Tensor | None] | None:
        """The formula is linear in the tangents, so its own reverse pass is the VJP.

        The result is None if it is opaque, or if its reverse pass needs this one again.
        """
        if self in _running.transposing:
            return None
        try:
            with Setting(_running, "transposing", (*_running.transposing, self)):
                with TransposingLevel() as level:
                    seeds = {place: level.watch(zeros_like(x)) for place, x in wanted.items()}
                    roots = list(map(level.node_of, self._push(values, seeds)))
                    leaves = [seed._node for seed in seeds.values()]
                found = level.pull_back(roots, grads, leaves, retain_graph=False)
        except NotImplementedError:
            return None
        return dict(zip(wanted, found, strict=True))

    def _by_columns(
        self, values: Sequence[Any], place: int, grads: Sequence[Tensor]
    ) -> Tensor | None:
        """One input's gradient, from a tangent for each element of its core dimensions.

        The other dimensions are a batch, whose samples all take their step at once.
        """
        x = self.differentiable(values)[place]
        if not x.numel():
            return None
        rank, result_ranks = self._core_ranks(place, x, grads)
        core = x._data.shape[x.ndim - rank :]

        def along(unit: Tensor) -> Tensor:
            # A copy, as a routine in C may take its tangent to be contiguous.
            pushed = self._push(values, {place: roles.clone(roles.expand(unit, x._data.shape))})
            parts = zip(grads, pushed, result_ranks, strict=True)
            return functools.reduce(roles.add, [_inner_product(*each) for each in parts])

        columns = [
            along(unit) + 1j * along(1j * unit) if x.is_complex() else along(unit)
            for unit in _units(core, x)
        ]
        stacked = roles.stack(columns, -1)
        return roles.reshape(stacked, (*stacked._data.shape[:-1], *core))

    def _core_ranks(self, place: int, x: Tensor, grads: Sequence[Tensor]) -> tuple[int, list[int]]:
        if self.op.family == "pointwise":
            return 0, [0] * len(grads)
        if self.op.pattern is not None:
            core = self.op.pattern.core[list(self.inputs)[place]]
            ranks = [self._result_core(position) for position in range(len(grads))]
            if core is not None and None not in ranks:
                return core, [rank or 0 for rank in ranks]
        return x.ndim, [each.ndim for each in grads]


def _kind(tensor: Tensor) -> tuple[Any, ...]:
    return tensor._data.shape, tensor.dtype, tensor.device


def _unless_absent(tangent: Any) -> Any:
    is_absent = type(tangent) is list and all(each is None for each in tangent)
    return None if is_absent else tangent


def _units(shape: tuple[int, ...], like: Tensor) -> Iterator[Tensor]:
    for position in range(math.prod(shape)):
        unit = np.zeros(shape, like._data.dtype)
        unit.flat[position] = 1
        yield creation.tensor(unit, device=like.device)


def _inner_product(grad: Tensor, tangent: Tensor | None, rank: int) -> Tensor:
    """The real inner product over the last `rank` dimensions."""
    terms = zeros_like(grad) if tangent is None else conjugate(grad) * tangent
    if terms.is_complex():
        terms = roles.cast(terms, DTYPES[real_of(terms._data.dtype)])
    return roles.sum(terms, tuple(range(-rank, 0))) if rank else terms
