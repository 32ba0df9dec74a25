"""A function from arrays to arrays, whose derivatives and batched forms are again such functions.

A binding therefore needs one rule for each transform, and every order and nesting follows.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from opgrad._trees import Structure, flatten, unflatten
from opgrad.func import jvp, vjp, vmap
from opgrad.interop._levels import NO_RANDOMNESS, Answered, Shapes, sole_operator
from opgrad_runtime.autograd.reverse import gradients
from opgrad_runtime.base.backends import Shape
from opgrad_runtime.base.graph import make_leaf
from opgrad_runtime.base.memory import owner
from opgrad_runtime.base.state import observed_by, state
from opgrad_runtime.operators.operator import Operator
from opgrad_runtime.tensor.tensor import Tensor, describe, wrap, zeros_like

Array: TypeAlias = np.ndarray[Any, Any]
Specs: TypeAlias = tuple[tuple[Shape, np.dtype[Any]], ...]
Positions: TypeAlias = tuple[int, ...]
Tensors: TypeAlias = Sequence[Tensor]
# The containers of a result, and its leaves that are not tensors.
_Layout: TypeAlias = tuple[Structure, dict[int, Any]]

KEPT = 256  # entries in each cache
# The most elements that the gradients of a shared input may have before they are summed.
_PER_SAMPLE_LIMIT = 1 << 22


class Flat:
    """A pure function of tensors.

    A derivative may also take the results of its function, which spare it the forward pass. They
    are `hints`: they are never differentiated, and are used only where nothing differentiates the
    derivative either.
    """

    hints: Sequence[int] = ()
    is_derivative = False

    def __init__(self, name: str) -> None:
        self.name = name
        self._forms: dict[tuple[Any, ...], Any] = {}

    def __repr__(self) -> str:
        return self.name

    def __call__(self, inputs: Tensors, use_hints: bool = False) -> list[Tensor]:
        raise NotImplementedError

    def outputs(self, specs: Specs) -> Specs:
        """The shapes and dtypes of the results, with no kernel run."""
        raise NotImplementedError

    def operator(self, specs: Specs) -> Operator | None:
        """The operator that the function is one call of, if it is."""
        return None

    def reads_results(self, specs: Specs) -> bool:
        """Whether the function is one operator, whose backward formulas read its results."""
        op = self.operator(specs)
        saved = op.derivative.saved if op and op.derivative else ()
        return op is not None and any(each.name in saved for each in op.schema.results)

    def _form(self, kind: type[Flat], *fields: Any) -> Any:
        """Equal forms are one object, so that the frameworks' caches find them."""
        key = (kind, *fields)
        return self._forms.get(key) or self._forms.setdefault(key, kind(self, *fields))  # type: ignore[arg-type]

    def pullback(self, count: int, known: int, live: Positions, wanted: Positions) -> Flat:
        """From `count` inputs, `known` results and the cotangents of the `live` results, to the
        gradients of the `wanted` inputs. Complex gradients follow PyTorch's convention.
        """
        return self._form(Pullback, count, known, live, wanted)  # type: ignore[no-any-return]

    def pushforward(self, count: int, known: int, live: Positions, wanted: Positions) -> Flat:
        """As `pullback`, from the tangents of the `wanted` inputs to those of `live` results."""
        return self._form(Pushforward, count, known, live, wanted)  # type: ignore[no-any-return]

    def batched(self, dims: tuple[int | None, ...]) -> Flat:
        """The function over these dimensions of its inputs. Results have the batch in front."""
        return self._form(Batched, dims)  # type: ignore[no-any-return]

    def pull(
        self, inputs: Tensors, known: Tensors, seeds: Tensors, live: Positions, wanted: Positions
    ) -> list[Tensor]:
        with self._varying(inputs, known, live, wanted) as (function, primals):
            pull = vjp(function, *primals)[1]
        return list(pull(list(seeds), retain_graph=False))

    def push(
        self, inputs: Tensors, known: Tensors, seeds: Tensors, live: Positions, wanted: Positions
    ) -> list[Tensor]:
        with self._varying(inputs, known, live, wanted) as (function, primals):
            return list(jvp(function, primals, tuple(seeds))[1])

    @contextlib.contextmanager
    def _varying(
        self, inputs: Tensors, known: Tensors, live: Positions, wanted: Positions
    ) -> Iterator[tuple[Callable[..., list[Tensor]], tuple[Tensor, ...]]]:
        """The live results as a function of the wanted inputs, and those inputs."""

        def function(*varied: Tensor) -> list[Tensor]:
            given = dict(zip(wanted, varied, strict=True))
            results = self([given.get(n, each) for n, each in enumerate(inputs)])
            return [results[n] for n in live]

        op = self.operator(_specs_of(inputs)) if known else None
        if op is None:
            yield function, tuple([inputs[n] for n in wanted])
        else:
            with Answered(op, known) as level:
                yield function, tuple([level.admit(inputs[n]) for n in wanted])

    def run(self, arrays: Sequence[Array], may_share: bool = True) -> list[Array]:
        """The results, each in writable memory of its own."""
        return self.arrays_of(self.evaluate(_read_only(arrays), False), may_share)

    def evaluate(self, inputs: Tensors, recording: bool) -> list[Tensor]:
        outer = state.observers, state.recording
        try:  # as `observed_by` and `GradMode`, but quicker
            state.observers, state.recording = NO_RANDOMNESS, recording
            return self(inputs, True)
        finally:
            state.observers, state.recording = outer

    def arrays_of(self, results: Tensors, may_share: bool) -> list[Array]:
        arrays, blocks = [], set()
        for result in results:
            array = result._data
            if type(array) is not np.ndarray:
                kind = "sparse" if result.is_sparse else "not on the CPU"
                raise TypeError(f"{self.name}: cannot export {describe(result)}, which is {kind}")
            block = id(owner(array))
            is_own = may_share and array.flags.writeable and block not in blocks
            blocks.add(block)
            is_forward = not array.ndim or min(array.strides) >= 0  # as PyTorch needs
            arrays.append(array if is_own and is_forward else array.copy())
        return arrays


class Bound(Flat):
    """A user's function, with all of its arguments but the arrays fixed."""

    def __init__(self, name: str, function: Callable[[Tensors], Any]) -> None:
        super().__init__(name)
        self._function = function
        self._inferred = functools.lru_cache(KEPT)(self._infer)
        self._operator = functools.lru_cache(KEPT)(self._probe)
        self._layouts: dict[Specs, _Layout] = {}  # of the latest run on such inputs

    def __call__(self, inputs: Tensors, use_hints: bool = False) -> list[Tensor]:
        result = self._function(inputs)
        if type(result) is Tensor:
            leaves, structure, others = [result], None, {}
        else:
            leaves, structure = flatten(result)
            others = {n: each for n, each in enumerate(leaves) if not isinstance(each, Tensor)}
        if len(self._layouts) >= KEPT:
            self._layouts.clear()
        self._layouts[_specs_of(inputs)] = structure, others
        return [each for n, each in enumerate(leaves) if n not in others] if others else leaves

    def packed(self, results: Sequence[Any], specs: Specs) -> Any:
        """A framework's arrays in the containers that the function returns for such inputs."""
        if (layout := self._layouts.get(specs)) is None:
            self._infer(specs)
        structure, others = layout or self._layouts[specs]
        if structure is None and not others:
            return results[0]
        leaves = list(results)
        for position, leaf in others.items():
            leaves.insert(position, leaf)
        return unflatten(structure, leaves)

    def outputs(self, specs: Specs) -> Specs:
        return self._inferred(specs)

    def operator(self, specs: Specs) -> Operator | None:
        return self._operator(specs)

    def _infer(self, specs: Specs) -> Specs:
        with observed_by(NO_RANDOMNESS), Shapes() as level:
            return _specs_of(self([level.stand_in(*each) for each in specs]))

    def _probe(self, specs: Specs) -> Operator | None:
        with observed_by(NO_RANDOMNESS), Shapes() as level:
            return sole_operator(self, [level.stand_in(*each) for each in specs])


class _Derivative(Flat):
    is_derivative = True

    def __init__(
        self, source: Flat, count: int, known: int, live: Positions, wanted: Positions
    ) -> None:
        super().__init__(f"{type(self).__name__.lower()}({source.name})")
        self.source, self.count, self.live, self.wanted = source, count, live, wanted
        self.hints = range(count, count + known)

    def _arguments(self, inputs: Tensors, use_hints: bool) -> tuple[Any, ...]:
        end = self.count + len(self.hints)
        known = inputs[self.count : end] if use_hints else ()
        return inputs[: self.count], known, inputs[end:], self.live, self.wanted


class Pullback(_Derivative):
    def __call__(self, inputs: Tensors, use_hints: bool = False) -> list[Tensor]:
        return self.source.pull(*self._arguments(inputs, use_hints))

    def outputs(self, specs: Specs) -> Specs:
        return tuple([specs[n] for n in self.wanted])


class Pushforward(_Derivative):
    def __call__(self, inputs: Tensors, use_hints: bool = False) -> list[Tensor]:
        return self.source.push(*self._arguments(inputs, use_hints))

    def outputs(self, specs: Specs) -> Specs:
        results = self.source.outputs(specs[: self.count])
        return tuple([results[n] for n in self.live])


class Batched(Flat):
    def __init__(self, source: Flat, dims: tuple[int | None, ...]) -> None:
        super().__init__(f"vmap({source.name})")
        self.source, self.dims = source, dims
        self.hints, self.is_derivative = source.hints, source.is_derivative

    def __call__(self, inputs: Tensors, use_hints: bool = False) -> list[Tensor]:
        return list(vmap(lambda *row: self.source(row, use_hints), self.dims)(*inputs))

    def _sample(self, specs: Specs) -> tuple[int, Specs]:
        """The size of the batch, and the specs of one sample."""
        size, sample = 0, []
        for (shape, dtype), dim in zip(specs, self.dims, strict=True):
            if dim is not None:
                size, shape = shape[dim], shape[:dim] + shape[dim + 1 :]
            sample.append((shape, dtype))
        return size, tuple(sample)

    def outputs(self, specs: Specs) -> Specs:
        size, sample = self._sample(specs)
        return tuple([((size, *shape), dtype) for shape, dtype in self.source.outputs(sample)])

    def reads_results(self, specs: Specs) -> bool:
        return self.source.reads_results(self._sample(specs)[1])

    def pull(
        self, inputs: Tensors, known: Tensors, seeds: Tensors, live: Positions, wanted: Positions
    ) -> list[Tensor]:
        """Known results serve one sample's pull-back, so that is batched if it fits in memory."""
        size, sample = self._sample(_specs_of(inputs))
        shared = sum(math.prod(sample[n][0]) for n in wanted if self.dims[n] is None)
        if not known or size * shared > _PER_SAMPLE_LIMIT:
            return super().pull(inputs, (), seeds, live, wanted)
        over_samples = vmap(
            lambda *row: self.source.pull(*row, live, wanted),  # type: ignore[call-arg]
            (list(self.dims), 0, 0),
        )
        grads = over_samples(list(inputs), list(known), list(seeds))
        return [
            grad.sum(0) if self.dims[n] is None else grad.movedim(0, self.dims[n])
            for n, grad in zip(wanted, grads, strict=True)
        ]


class Recording:
    """A run on opgrad's own tape, which keeps what the formulas read and what `prepare` made."""

    def __init__(self, flat: Flat, arrays: Sequence[Array], wanted: Positions) -> None:
        self.wanted, self._inputs = wanted, _read_only(arrays)
        for position in wanted:
            self._inputs[position]._node = make_leaf(self._inputs[position])
        self.results = flat.evaluate(self._inputs, True)

    def pull(self, seeds: Sequence[Array], live: Positions, wanted: Positions) -> list[Tensor]:
        """The gradients. This releases the tape."""
        inputs, ends, given = [self._inputs[n] for n in wanted], [], []
        for position, seed in zip(live, _read_only(seeds), strict=True):
            if self.results[position].requires_grad:
                ends.append(self.results[position])
                given.append(seed)
        found = gradients(ends, inputs, given, False, False) if ends else [None] * len(inputs)
        return [zeros_like(x) if g is None else g for g, x in zip(found, inputs, strict=True)]


def _specs_of(tensors: Tensors) -> Specs:
    return tuple([(each._data.shape, each._data.dtype) for each in tensors])


def _read_only(arrays: Sequence[Array]) -> list[Tensor]:
    """The framework would not notice a write, so none is allowed."""
    tensors = []
    for array in arrays:
        view = array.view()
        view.setflags(write=False)
        tensors.append(wrap(view))
    return tensors
