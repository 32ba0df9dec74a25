"""`scan`, `while_loop` and `cond`.

They are Python loops and branches, unless `compile` is tracing, `vmap` has a test that differs
between samples, or a scan recomputes. Then their functions are staged as the bodies of a region.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import opgrad
from opgrad._compile.capture.bodies import sharing, stage
from opgrad._compile.graph.staging import Unstageable, staged
from opgrad._compile.lower import executable  # noqa: F401  # it lets regions run
from opgrad._compile.regions.cond import Cond
from opgrad._compile.regions.region import pieces
from opgrad._compile.regions.scan import Scan
from opgrad._compile.regions.while_loop import While
from opgrad._trees import flatten, flatten_like, flatten_plain, outline, unflatten
from opgrad.utils.checkpoint import checkpoint
from opgrad_runtime.base.backends import Spec
from opgrad_runtime.base.state import state
from opgrad_runtime.base.tracing import untraceable
from opgrad_runtime.tensor.tensor import Tensor, describe
from opgrad_runtime.tensor.unwrapping import layers


class _Tree:
    """Nested containers of tensors and None, as a list of their tensors.

    A Python number becomes a tensor. A float takes the dtype of the first float tensor `beside`.
    """

    def __init__(self, what: str, tree: Any, beside: Any = None) -> None:
        leaves, self._structure = flatten_plain(tree)
        self._what, self._present = what, [each is not None for each in leaves]
        others = [x for x in (*leaves, *flatten(beside)[0]) if isinstance(x, Tensor)]
        self._float = next((x.dtype for x in others if x.is_floating_point()), None)
        self.tensors = [self._tensor(each) for each in leaves if each is not None]
        self.specs = [Spec(x._data.shape, x._data.dtype) for x in self.tensors]

    def _tensor(self, leaf: Any, dtype: Any = None) -> Tensor:
        if isinstance(leaf, int | float):
            return opgrad.tensor(
                leaf, dtype=dtype or (self._float if isinstance(leaf, float) else None)
            )
        if not isinstance(leaf, Tensor):
            raise TypeError(f"{self._what} must hold tensors, and holds a {type(leaf).__name__}")
        return leaf

    def built(self, tensors: Sequence[Tensor]) -> Any:
        given = iter(tensors)
        return unflatten(self._structure, [next(given) if x else None for x in self._present])

    def matched(self, tree: Any) -> list[Tensor]:
        """The tensors of another tree, which must have the same containers, shapes and dtypes."""
        leaves = flatten_like(self._structure, tree)
        if leaves is None or [each is not None for each in leaves] != self._present:
            was, now = outline(self._structure), outline(flatten(tree)[1])
            raise TypeError(f"{self._what} must keep its form, but is {was} and then {now}")
        given = [x for x in flatten_plain(leaves)[0] if x is not None]
        present = zip(given, self.tensors, self.specs, strict=True)
        found = []
        for leaf, first, spec in present:
            found.append(tensor := self._tensor(leaf, first.dtype))
            if tensor._data.shape != spec.shape or tensor._data.dtype != spec.dtype:
                was = f"{spec.dtype} of shape {spec.shape}"
                cause = f"must keep its shape and dtype, but is {was} and then {describe(tensor)}"
                raise RuntimeError(f"{self._what} {cause}")
        return found


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any,
    length: int | None = None,
    reverse: bool = False,
    *,
    recompute: bool = False,
) -> tuple[Any, Any]:
    """The last carry and the stacked `y`, where `carry, y = f(carry, x)` for each row `x` of `xs`.

    Any of them may be nested containers. `xs` may be None if `length` is given, and so may `y`.
    With `recompute`, a gradient keeps about the square root of the steps, and runs each twice.
    """
    start, rows = _Tree("scan: the carry", init, xs), _Tree("scan: xs", xs)
    lengths = {x.shape[0] if x.ndim else None for x in rows.tensors}
    lengths |= set() if length is None else {operator.index(length)}
    if len(lengths) != 1 or (steps := lengths.pop()) is None or steps < 0:
        shapes = [tuple(each.shape) for each in rows.tensors]
        raise ValueError(f"scan: xs and length must give one length, got {shapes} and {length}")
    loop = _Scan(f, start, rows, reverse)
    carries, ys = loop.run(start.tensors, rows.tensors, steps, recompute)
    return start.built(carries), loop.outputs[0].built(ys)


class _Scan:
    def __init__(self, f: Callable[..., Any], start: _Tree, rows: _Tree, reverse: bool) -> None:
        self._f, self._start, self._rows, self._reverse = f, start, rows, reverse
        self._count = len(start.tensors)
        self.outputs: list[_Tree] = []  # the form of `y`, once it is known

    def _step(self, *args: Tensor) -> list[Tensor]:
        found = self._f(
            self._start.built(args[: self._count]), self._rows.built(args[self._count :])
        )
        if not isinstance(found, tuple | list) or len(found) != 2:
            raise TypeError("scan: the function must return the carry and y, which may be None")
        self.outputs = self.outputs or [_Tree("scan: y", found[1], found[0])]
        return self._start.matched(found[0]) + self.outputs[0].matched(found[1])

    def run(self, carries: list[Tensor], xs: list[Tensor], steps: int, recompute: bool) -> Any:
        in_transform = any(each._tag.level for each in (*carries, *xs))
        recompute = recompute and (state.recording or in_transform)
        if state.tracer is not None or not steps or recompute:
            specs = [*self._start.specs, *(Spec(x.shape[1:], x.dtype) for x in self._rows.specs)]
            try:
                body, captured = stage("scan", self._f, self._step, specs)
            except (Unstageable, RuntimeError) as error:
                if state.tracer is not None and isinstance(error, RuntimeError):
                    raise  # the function has changed Python state
                self.outputs = []
            else:
                return self._staged(body, carries, xs, captured, steps, recompute)
        if not steps:  # one step on zeros shows the form of `y`
            ys = self._step(*carries, *(x.new_zeros(x.shape[1:]) for x in xs))[self._count :]
            return carries, [each.new_zeros((0, *each.shape)) for each in ys]
        if not recompute or state.tracer is not None:
            return self._in_python(carries, xs, steps)
        size = math.isqrt(steps - 1) + 1  # checkpoints drop the values, though not the nodes
        spans = [(at, min(size, steps - at)) for at in range(0, steps, size)]
        return self._in_spans(spans, carries, xs, lambda *x: checkpoint(self._in_python, *x))

    def _in_python(self, carries: list[Tensor], xs: list[Tensor], steps: int) -> Any:
        rows = [*zip(*(each.unbind() for each in xs), strict=True)] if xs else [()] * steps
        order, made = slice(None, None, -1 if self._reverse else 1), []
        for row in rows[order]:
            found = self._step(*carries, *row)
            carries = found[: self._count]
            made.append(found[self._count :])
        return carries, [opgrad.stack(column) for column in zip(*made[order], strict=True)]

    def _in_spans(
        self, spans: list[tuple[int, int]], carries: list[Tensor], xs: list[Tensor], run: Any
    ) -> Any:
        """`run(carries, xs, steps)` for each span of rows, given by its start and its length."""
        order, made = slice(None, None, -1 if self._reverse else 1), []
        for at, steps in spans[order]:
            carries, ys = run(carries, [each[at : at + steps] for each in xs], steps)
            made.append(ys)
        return carries, [opgrad.cat(column) for column in zip(*made[order], strict=True)]

    def _staged(
        self,
        body: Any,
        carries: list[Tensor],
        xs: list[Tensor],
        captured: Any,
        steps: int,
        recompute: bool,
    ) -> Any:
        counts = self._count, len(xs)
        if not steps:
            return carries, [
                opgrad.zeros((0, *x.shape), dtype=x.dtype) for x in self.outputs[0].tensors
            ]

        def plain(
            carries: list[Tensor], xs: list[Tensor], steps: int, fixed: Any = captured
        ) -> Any:
            region = Scan(body, *counts, steps, self._reverse, False)
            return pieces(region.hoisted([*carries, *xs, *fixed]), self._count)

        size = math.isqrt(steps)
        if not recompute or size < 2:
            return plain(carries, xs, steps)

        def chunk(*args: Tensor) -> list[Tensor]:
            starts, rows, fixed = pieces(args, *counts)
            return [each for part in plain(starts, rows, size, fixed) for each in part]

        def chunked(carries: list[Tensor], xs: list[Tensor], steps: int) -> Any:
            if steps < size:
                return plain(carries, xs, steps)
            xs = [each.unflatten(0, (steps // size, size)) for each in xs]
            specs = [Spec(each._data.shape[1:], each._data.dtype) for each in xs]
            inner = staged(chunk, [*self._start.specs, *specs, *(x._data for x in captured)])
            region = Scan(inner, *counts, steps // size, self._reverse, True)
            carries, ys = pieces(region.hoisted([*carries, *xs, *captured]), self._count)
            return carries, [each.flatten(0, 1) for each in ys]

        whole = steps - steps % size
        spans = [(0, whole), (whole, steps - whole)][: 1 + (whole < steps)]
        return self._in_spans(spans, carries, xs, chunked)


def _as_test(name: str, test: Any) -> Tensor:
    test = opgrad.tensor(test) if isinstance(test, bool | int) else test
    if not isinstance(test, Tensor) or test.numel() != 1:
        given = describe(test) if isinstance(test, Tensor) else f"a {type(test).__name__}"
        raise TypeError(f"{name}: the test must be a bool, or a tensor of one element, not {given}")
    return test.reshape(()).bool() if test.ndim or test.dtype is not opgrad.bool else test


def _is_batched(test: Tensor) -> bool:
    return any(layer._tag.level and layer._tag.level.name == "vmap" for layer in layers(test))


def _not_staged(name: str, error: Unstageable, test: Tensor | None = None) -> None:
    untraceable(f"a function of {name} cannot be traced: {error}")
    if test is not None and _is_batched(test):
        raise RuntimeError(f"{name}: vmap must trace its functions, but {error}") from None


def while_loop(
    cond_fn: Callable[..., Any], body_fn: Callable[..., Any], carried_inputs: Sequence[Any]
) -> tuple[Any, ...]:
    """The carried values once `cond_fn(*values)` is false, after `values = body_fn(*values)`."""
    if not isinstance(carried_inputs, tuple | list):
        raise TypeError("while_loop: carried_inputs must be a tuple or a list")
    start = _Tree("while_loop: the carry", tuple(carried_inputs))

    def test(*carries: Tensor) -> list[Tensor]:
        return [_as_test("while_loop", cond_fn(*start.built(carries)))]

    def step(*carries: Tensor) -> list[Tensor]:
        found = body_fn(*start.built(carries))
        return start.matched((found,) if isinstance(found, Tensor) else found)

    carries, holds = start.tensors, None
    is_staged = state.tracer is not None
    while True:
        if is_staged:
            try:
                pairs = ((cond_fn, test), (body_fn, step))
                bodies, captured = sharing([stage("while_loop", *x, start.specs) for x in pairs])
            except Unstageable as error:
                _not_staged("while_loop", error, holds)
            else:
                return start.built(While(*bodies).run([*carries, *captured]))  # type: ignore[no-any-return]
        [holds] = test(*carries)
        if not (is_staged := _is_batched(holds)):
            if not holds:
                return start.built(carries)  # type: ignore[no-any-return]
            carries = step(*carries)


def cond(
    pred: Any,
    true_fn: Callable[..., Any],
    false_fn: Callable[..., Any],
    operands: Sequence[Any] = (),
) -> Any:
    """`true_fn(*operands)` if `pred`, and else `false_fn(*operands)`.

    Both must give the same containers, shapes and dtypes. The one that is not taken adds nothing to
    a derivative, under `vmap` too.
    """
    if not isinstance(operands, tuple | list):
        raise TypeError("cond: operands must be a tuple or a list")
    if isinstance(pred, bool | int):
        return (true_fn if pred else false_fn)(*operands)
    test, forms = _as_test("cond", pred), list[_Tree]()

    def staging(function: Callable[..., Any]) -> Any:
        def branch() -> list[Tensor]:
            found = function(*operands)
            forms.append(_Tree("cond: the result of the two functions", found))
            return forms[0].matched(found)

        return stage("cond", (function, operands), branch, [])

    if state.tracer is not None or _is_batched(test):
        try:
            bodies, captured = sharing([staging(true_fn), staging(false_fn)])
        except Unstageable as error:
            _not_staged("cond", error, test)
        else:
            return forms[0].built(Cond(*bodies).run([test, *captured]))
    return (true_fn if test else false_fn)(*operands)
