"""An operator's declared derivative: recording it, and running and checking its formulas."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from opgrad_runtime.arrays import casts, sums
from opgrad_runtime.arrays.policy import limits
from opgrad_runtime.autograd import anomaly
from opgrad_runtime.autograd.accumulation import is_new
from opgrad_runtime.autograd.prepared import Scope, running_prepared
from opgrad_runtime.base.backends import CPU, FOREIGN, PAYLOADS, Shape
from opgrad_runtime.base.dtypes import COMPLEX128, DTYPES, FLOAT16, FLOAT32, FLOAT64, ArrayDType
from opgrad_runtime.base.errors import NeedsTensors, blame
from opgrad_runtime.base.graph import (
    Bundle,
    Edges,
    Node,
    Rule,
    make_node,
    make_shared,
    result_node,
)
from opgrad_runtime.base.patterns import broadcasts_to, stretched_dims
from opgrad_runtime.base.roles import roles
from opgrad_runtime.base.scalar_functions import ScalarFunction
from opgrad_runtime.base.state import state
from opgrad_runtime.tensor.promotion import saved_number
from opgrad_runtime.tensor.tensor import Tensor, wrap, zeros_like

if TYPE_CHECKING:
    from opgrad_runtime.autograd.tape import Tape
    from opgrad_runtime.operators.operator import Operator


_ARRAYS = (np.ndarray, np.generic)
_GRADIENTS = (*_ARRAYS, Tensor)


class SavedValues(NamedTuple):
    """What a node keeps for its backward formulas."""

    names: tuple[str, ...] = ()
    save: Callable[..., tuple[Any, ...]] | None = None  # (edges, *arguments, *results) -> values
    holds_values: bool = False  # whether one is a tensor, and not just a shape or an option


class ReverseMode(NamedTuple):
    """The forms of the backward formulas. `Rule` describes `on_arrays`, `quick` and `add_into`."""

    on_tensors: Callable[..., Sequence[Any]]  # (grad, edges, saved) -> gradients
    on_arrays: Callable[..., Sequence[Any]] | None = None
    quick: Callable[..., None] | None = None
    add_into: Callable[..., None] | None = None
    loop: ScalarFunction | None = None  # the formulas on one real element, with a result per edge
    absent_grads: tuple[int, ...] = ()  # the results whose missing gradient is None, not zeros


class ForwardMode(NamedTuple):
    """The tangent formulas. Without them, the backward formulas are transposed."""

    tangent: Callable[..., Any] | None = None  # (*arguments, *results, *tangents) -> tangents
    origins: tuple[str, ...] = ()  # the YAML line of each result's formula
    # From each argument and its tangent, as bare arrays, to the result and its tangent.
    array_dual: Callable[..., Any] | None = None
    linearity: str | None = None  # "linear" or "multilinear", if `forward` says so


_NOTHING_SAVED, _TRANSPOSED = SavedValues(), ForwardMode()


class Derivative(Rule):
    """`inputs` maps each differentiable argument to the YAML line of its formula, and `results`
    are the positions of the differentiable results.
    """

    # The engine reads these for every node. Slots stay fast on a `variant` copy; a dict does not.
    __slots__ = ("add_into", "holds_values", "is_routine", "on_arrays", "quick", "small")
    declared = True
    op: Operator

    def __init__(
        self,
        origin: str,
        inputs: dict[str, str],
        *,
        results: tuple[int, ...] = (0,),
        saved: SavedValues = _NOTHING_SAVED,
        reverse: ReverseMode,
        forward: ForwardMode = _TRANSPOSED,
    ) -> None:
        self.origin, self.inputs, self.results = origin, inputs, results
        # The records are unpacked, as the engine reads these often and `variant` replaces some.
        self.saved, self.save, self.holds_values = saved.names, saved.save, saved.holds_values
        self.backward, self.on_arrays = reverse.on_tensors, reverse.on_arrays
        self.add_into, self.loop = reverse.add_into, reverse.loop
        self.quick, self._quick = None, reverse.quick
        self.is_routine, self.absent_grads = reverse.on_arrays is not None, reverse.absent_grads
        self._on_several_arrays = None
        if len(results) > 1:  # the engine hands over their gradients as tensors
            self._on_several_arrays, self.on_arrays, self.is_routine = self.on_arrays, None, False
        self.tangent, self.tangent_origins = forward.tangent, forward.origins
        self.array_dual, self.linearity = forward.array_dual, forward.linearity

    def attach(self, op: Operator) -> None:
        self.op = op
        self.name = f"{op.name.rpartition('.')[2].title().replace('_', '')}Backward"
        self._loop_name = f"{op.name} backward"
        if op.prepares is not None and self.declared:
            self._share_prepared()
        elif self._quick is not None:  # the quick tier's rule, for small real results
            self.small = self.variant(quick=self._quick, is_routine=True)

    def _share_prepared(self) -> None:
        """Save a call's prepared values after its others, for the calls that its formulas make."""
        save, backward = self.save, self.backward

        def saving(*values: Any) -> tuple[Any, ...]:
            return *(save(*values) if save else ()), running_prepared()

        def reusing(grad: Any, edges: Edges, saved: Sequence[Any]) -> Sequence[Any]:
            with Scope(saved[-1], keeps=True, sees_writes=True).running():
                return backward(grad, edges, saved[:-1])

        self.save, self.backward, self.holds_values = saving, reusing, True
        self.on_arrays = self.add_into = self.loop = None
        self.is_routine = False

    @cached_property
    def positions(self) -> tuple[int, ...]:
        return tuple(self.op.schema.positions[name] for name in self.inputs)

    @cached_property
    def off_fast_path(self) -> Derivative:
        """This rule on tensors alone, as for nodes whose saved values may not be CPU arrays."""
        return self.variant(on_arrays=None, _on_several_arrays=None)

    def blame(self, error: Exception) -> Exception:
        name = f"the derivative of {self.op.name}"
        return blame(error, name, self.origin, private=False, builtin=self.op.builtin)

    # Making nodes

    def differentiable(self, args: Sequence[Any]) -> list[Any]:
        """The argument behind each edge; a list contributes its items."""
        found: list[Any] = []
        for position in self.positions:
            arg = args[position]
            found += arg if type(arg) is list else (arg,)
        return found

    def record(self, edges: Edges, saved: Any, results: Sequence[Tensor]) -> None:
        """As `give_nodes`, off the fast path."""
        rule: Any = anomaly.watched(self.off_fast_path)
        rule.give_nodes(edges, saved, results)

    def give_nodes(self, edges: Edges, saved: Any, results: Sequence[Tensor]) -> None:
        """Give the differentiable ones among `results` their nodes."""
        if len(self.results) == 1:
            result = results[self.results[0]]
            if result._data.dtype.kind in "fc":
                result._node = make_node(self, edges, saved, result._data.shape, result._data.dtype)
            return
        chosen = [results[position] for position in self.results]
        shared = make_shared(self, edges, saved, [result._data for result in chosen])
        for position, result in enumerate(chosen):
            if result._data.dtype.kind in "fc":
                result._node = result_node(shared, position)

    def record_on_tape(self, args: Sequence[Any], result: Any) -> None:
        edges = [None if arg is None else arg._node for arg in self.differentiable(args)]
        if any(edges):
            results = (result,) if isinstance(result, Tensor) else result
            saved = self.save(edges, *args, *results) if self.save else ()
            self.record(edges, tuple([_payload(value) for value in saved]), results)

    # Reverse mode

    def _edges_by_name(self, edges: Edges) -> dict[str, Any]:
        """Undo `differentiable`, which is possible because at most one input is a list."""
        found: dict[str, Any] = {}
        start = 0
        for name in self.inputs:
            is_list = self.op.schema.by_name[name].is_list
            stop = start + (len(edges) - len(self.inputs) + 1 if is_list else 1)
            found[name], start = edges[start:stop] if is_list else edges[start], stop
        return found

    @cached_property
    def _saved_tensors(self) -> list[tuple[int, str, int | None]]:
        """For each saved tensor: its slot, its name and its place among differentiable results."""
        schema = self.op.schema
        results = [result.name for result in schema.results]
        live = [results[position] for position in self.results]
        tensors = {*results, *(argument.name for argument in schema.tensors)}
        return [
            (slot, name, live.index(name) if name in live else None)
            for slot, name in enumerate(self.saved)
            if name in tensors
        ]

    def _restore(self, node: Node, tape: Tape) -> list[Any]:
        values = list(node.saved)
        edges = self._edges_by_name(node.edges) if tape.create_graph else {}
        for slot, name, result in self._saved_tensors:
            value, history = values[slot], edges.get(name)
            if result is not None and tape.create_graph:
                history = node if len(self.results) == 1 else result_node(node, result)
            if type(value) is list:
                pairs = zip(value, history or [None] * len(value), strict=True)
                values[slot] = [None if v is None else tape.restore(v, h) for v, h in pairs]
            elif (number := saved_number(value)) is not None:
                values[slot] = number
            elif value is not None:
                values[slot] = tape.restore(value, history)
        return values

    def run_large(self, grad: Any, edges: Edges, saved: Sequence[Any]) -> list[Any] | None:
        """As `on_arrays`, in one fused loop; or None if that does not apply."""
        loop, run = self.loop, PAYLOADS.get(type(grad), CPU).run_fused
        assert loop is not None
        assert run is not None
        values = dict(zip(self.saved, saved), grad=grad)  # noqa: B905  # `strict` doubles the time
        wanted = loop.results if None not in edges else [*itertools.compress(loop.results, edges)]
        found = run(self._loop_name, loop, values, wanted, grad.shape, may_alias=True)
        if found is None or wanted is loop.results:
            return found
        return [found.pop(0) if edge else None for edge in edges]

    def on_tensors(self, node: Node, grad: Any, edges: Edges, tape: Tape) -> Sequence[Any]:
        if (
            self.loop
            and tape.bare
            and _is_fusable(grad)
            and (found := self.run_large(grad._data, edges, node.saved))
        ):
            return [None if each is None else wrap(each) for each in found]
        if self._on_several_arrays and tape.bare and (arrays := self._as_arrays(node, grad)):
            with contextlib.suppress(NeedsTensors):
                given = self._on_several_arrays(arrays, edges, node.saved)
                return [wrap(each) if isinstance(each, _ARRAYS) else each for each in given]
        if len(self.results) > 1:
            device = next(iter(grad.values())).device
            grad = [
                grad.get(position)
                if position in grad or position in self.absent_grads
                else roles.full(shape, 0, DTYPES[dtype], device)
                for position, (shape, dtype, _) in enumerate(node.shape)
            ]
        dtype = node.dtype or node.shape[0][1]
        saved = self._restore(node, tape)
        grads: Sequence[Any] = run_formula(self.backward, dtype, grad, edges, saved)
        if len(grads) != len(edges):
            raise RuntimeError(f"it gave {len(grads)} gradients for {len(edges)} tensors")
        return grads

    def _as_arrays(self, node: Node, bundle: Bundle) -> list[Any] | None:
        """The gradients of several results, if the formulas on arrays can take them."""
        arrays = []
        for position, (shape, dtype, _) in enumerate(node.shape):
            grad = bundle.get(position)
            if dtype is FLOAT16 or (grad is not None and grad._tag.key):
                return None
            if grad is not None:
                arrays.append(grad._data)
            else:
                arrays.append(None if position in self.absent_grads else np.zeros(shape, dtype))
        return arrays

    def gives_away(self, node: Node, position: int, grad: Any, grads: Sequence[Any]) -> bool:
        # A user's formula may return an array from its own cache.
        return self.op.builtin and is_new(grads[position], (grad, node.saved), grads)

    def fit(self, node: Node, position: int, grad: Any) -> Any:
        edge = node.edges[position]
        assert edge is not None
        names = list(self.inputs)
        if len(names) != len(node.edges):
            groups = self._edges_by_name(node.edges).items()
            names = [name for name, e in groups for _ in (e if isinstance(e, Sequence) else (e,))]
        return self.fit_gradient(names[position], grad, edge.shape, edge.dtype, node.shape)

    def fit_gradient(
        self, name: str, grad: Any, shape: Shape, dtype: ArrayDType, result_shape: Any
    ) -> Any:
        """Sum over the dimensions that the declaration lets broadcast, and cast."""
        if not isinstance(grad, _GRADIENTS):
            raise self._fault(self.inputs[name], f"the gradient of `{name}`", type(grad).__name__)
        data = grad._data if isinstance(grad, Tensor) else grad
        if data.shape != shape:
            if not self._may_sum(name, data.shape, shape, result_shape):
                what = f"the gradient of `{name}`, which has shape {shape}"
                raise self._fault(self.inputs[name], what, f"shape {data.shape}")
            if data is grad:
                grad = data = sums.summed_to(grad, shape)
            else:
                grad = roles.reshape(roles.sum(grad, stretched_dims(shape, data.ndim)), shape)
        if data.dtype == dtype:
            return grad
        if isinstance(grad, Tensor):
            return roles.cast(grad, DTYPES[dtype])
        return casts.converted(grad, dtype)

    def _may_sum(self, name: str, given: Shape, shape: Shape, result_shape: Any) -> bool:
        if self.op.family == "pointwise":
            return given == (result_shape if len(self.results) == 1 else result_shape[0][0])  # type: ignore[no-any-return]
        core = self.op.pattern.core[name] if self.op.pattern else None
        if core is None or len(given) < len(shape):
            return False
        whole = result_shape if len(self.results) == 1 else result_shape[0][0]
        leading = given[: len(given) - core]
        same_core = given[len(leading) :] == shape[len(shape) - core :]
        return same_core and broadcasts_to(shape, given) and whole[: len(leading)] == leading

    def _fault(self, origin: str, what: str, got: str) -> Exception:
        return RuntimeError(f"{self.op.name}: the formula at {origin} gave {got} for {what}")

    # Forward mode

    def fit_tangent(self, position: int, tangent: Any, result: Tensor) -> Tensor:
        """Broadcast over the dimensions that the declaration lets broadcast, and cast."""
        origin = self.tangent_origins[position] if self.tangent_origins else self.origin
        if not isinstance(tangent, Tensor):
            raise self._fault(origin, "a tangent", type(tangent).__name__)
        given, shape = tangent._data.shape, result._data.shape
        if given != shape:
            core = 0 if self.op.family == "pointwise" else self._result_core(position)
            fits = core is not None and len(given) >= core and broadcasts_to(given, shape)
            if not fits or given[len(given) - (core or 0) :] != shape[len(shape) - (core or 0) :]:
                raise self._fault(origin, f"a tangent of shape {shape}", f"shape {given}")
            tangent = roles.expand(tangent, shape)
        return tangent if tangent.dtype is result.dtype else roles.cast(tangent, result.dtype)

    def _result_core(self, position: int) -> int | None:
        return self.op.pattern.result_core[self.results[position]] if self.op.pattern else None


class NoDerivative(Derivative):
    """The rule of an operator with no declared derivative. Differentiating it raises."""

    declared = False

    def __init__(self, origin: str, inputs: Sequence[str], results: tuple[int, ...] = (0,)) -> None:
        super().__init__(
            origin,
            dict.fromkeys(inputs, origin),
            results=results,
            reverse=ReverseMode(self._refuse),
            forward=ForwardMode(self._refuse),
        )

    def _refuse(self, *_: Any) -> Any:
        raise NotImplementedError(f"{self.op.qualified_name} has no derivative")


def _is_fusable(grad: Tensor) -> bool:
    """Whether it is in no transform, and large or on a backend that always fuses."""
    if not grad._tag.key:
        return bool(grad._data.size >= limits.large)
    return grad._tag.key == FOREIGN and PAYLOADS[type(grad._data)].always_fuses


def run_formula(formula: Any, dtype: ArrayDType, *args: Any) -> Any:
    """Call a formula on tensors, with Python numbers taking the precision of `dtype`."""
    outer = state.formula_float
    state.formula_float = FLOAT64 if dtype is FLOAT64 or dtype is COMPLEX128 else FLOAT32
    try:
        return formula(*args)
    finally:
        state.formula_float = outer


def _payload(value: Any) -> Any:
    if type(value) is list:
        return [_payload(item) for item in value]
    return value._data if isinstance(value, Tensor) else value


# What generated formulas call


def conjugate(value: Any) -> Any:
    if isinstance(value, Tensor):
        return roles.conjugate(value) if value._data.dtype.kind == "c" else value
    return value.conjugate()


def or_zeros(tangent: Any, primal: Any) -> Any:
    """A tangent with zeros in place of what is absent."""
    if type(primal) is list:
        return [*map(or_zeros, tangent or [None] * len(primal), primal)]
    return zeros_like(primal) if tangent is None and primal is not None else tangent


def not_implemented(name: str) -> Any:
    raise NotImplementedError(f"there is no formula with respect to `{name}`")


def no_forward_mode() -> Any:
    raise NotImplementedError("it has no derivative in forward mode; use reverse mode")


def left_out(name: str) -> Any:
    raise NotImplementedError(
        f"its `forward` formula never reads `{name}_t`; "
        f"add that term, or add `backward: {{{name}: non_differentiable}}`"
    )
