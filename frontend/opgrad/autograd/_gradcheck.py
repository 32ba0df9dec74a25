"""Comparing derivatives with finite differences.

Every tensor counts as a vector of reals, a complex element as two. Each mode then gives the same
real matrix, of the slopes of an output along its `rows` as an input moves along its `columns`.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from opgrad._trees import extract_tensors
from opgrad.autograd._grad import grad
from opgrad.func import vmap
from opgrad_ops import stack
from opgrad_runtime.base.state import GradMode
from opgrad_runtime.methods.subclasses import keep_class
from opgrad_runtime.tensor.creation import tensor
from opgrad_runtime.tensor.tensor import Tensor, describe, zeros_like
from opgrad_runtime.tensor.unwrapping import elements
from opgrad_runtime.transforms.tangent import TangentLevel

_Array: TypeAlias = np.ndarray[Any, Any]
_Blocks: TypeAlias = list[list[_Array]]  # by output, then by input


class GradcheckError(RuntimeError):
    """A derivative disagrees with finite differences."""


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    fast_mode: bool = False,
    masked: bool | None = None,
) -> bool:
    """Whether the derivatives for the `inputs` that require grad match finite differences.

    Use float64 or complex128. `fast_mode` compares along one random direction per tensor. A
    second backward pass must agree with the first within `nondet_tol`. Outputs are differentiated
    one at a time and the engine checks dtypes, so `check_undefined_grad` and `check_grad_dtypes`
    always hold. Inputs must be dense, so `masked` has no effect.
    """
    if not (check_forward_ad or check_backward_ad):
        raise ValueError("gradcheck: check_forward_ad and check_backward_ad are both off")
    with GradMode(True):
        problem = _Problem(func, inputs, fast_mode, check_backward_ad)
        expected = problem.by_differences(eps)
        try:
            if check_backward_ad:
                found = problem.by_reverse_mode()
                problem.compare("reverse mode", found, expected, atol, rtol)
                again = problem.by_reverse_mode()
                problem.compare("a second backward pass", again, found, nondet_tol, 0, "the first")
            if check_backward_ad and check_batched_grad:
                found = problem.by_reverse_mode(batched=True)
                problem.compare("batched reverse mode", found, expected, atol, rtol)
            if check_forward_ad:
                problem.compare("forward mode", problem.by_forward_mode(), expected, atol, rtol)
            if check_batched_forward_grad:
                found = problem.by_forward_mode(batched=True)
                problem.compare("batched forward mode", found, expected, atol, rtol)
        except GradcheckError:
            if raise_exception:
                raise
            return False
    return True


def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    grad_outputs: Tensor | Sequence[Tensor] | None = None,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    gen_non_contig_grad_outputs: bool = False,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_fwd_over_rev: bool = False,
    check_rev_over_rev: bool = True,
    fast_mode: bool = False,
    masked: bool = False,
) -> bool:
    """`gradcheck` of the backward pass of `func`, as a function of `inputs` and `grad_outputs`.

    Unless given, `grad_outputs` are random.
    """
    args = _as_tuple(inputs)

    def outputs_of(values: Sequence[Any]) -> list[Tensor]:
        return [each for each in extract_tensors(func(*values))[0] if each.requires_grad]

    if grad_outputs is None:
        rng, seeds = np.random.default_rng(0), []
        with GradMode(True):
            for output in outputs_of(args):
                seed = _shaped(rng.uniform(-1, 1, _length(output)), output)
                spaced = stack([seed, seed], -1)[..., 0] if gen_non_contig_grad_outputs else seed
                seeds.append(spaced.requires_grad_())
    else:
        seeds = list(_as_tuple(grad_outputs))

    def backward(values: Sequence[Any], cotangents: Sequence[Tensor]) -> tuple[Tensor, ...]:
        sources = [each for each in extract_tensors(values)[0] if each.requires_grad]
        found = grad(outputs_of(values), sources, cotangents, create_graph=True, allow_unused=True)
        # A gradient that was cut from the graph must be compared too, and not passed over.
        return tuple(
            each if each.requires_grad else each.clone().requires_grad_()
            for each in found
            if each is not None
        )

    return gradcheck(
        backward,
        (args, seeds),
        eps=eps,
        atol=atol,
        rtol=rtol,
        raise_exception=raise_exception,
        nondet_tol=nondet_tol,
        check_batched_grad=check_batched_grad,
        check_forward_ad=check_fwd_over_rev,
        check_backward_ad=check_rev_over_rev,
        fast_mode=fast_mode,
    )


class _Problem:
    """A function at a point, with the directions in which to compare its derivatives."""

    def __init__(self, func: Callable[..., Any], inputs: Any, fast: bool, reverse: bool) -> None:
        self.func = func
        self.tensors, self.fill = extract_tensors(_as_tuple(inputs))
        self.inputs = list(dict.fromkeys(each for each in self.tensors if each.requires_grad))
        if not self.inputs:
            raise ValueError("gradcheck: no input requires grad")
        for each in self.inputs:
            _check_input(each)
        outputs = extract_tensors(func(*self.fill(self.tensors)))[0]
        floating = [i for i, each in enumerate(outputs) if each._data.dtype.kind in "fc"]
        # Beside outputs that require grad, the others were declared constant.
        self.chosen = (reverse and [i for i in floating if outputs[i].requires_grad]) or floating
        self.outputs = [outputs[i] for i in self.chosen]
        rng = np.random.default_rng(0) if fast else None
        self.rows = [_directions(each, rng) for each in self.outputs]
        self.columns = [_directions(each, rng) for each in self.inputs]

    def evaluate(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        outputs = extract_tensors(self.func(*self.fill(tensors)))[0]
        return [outputs[i] for i in self.chosen]

    def _by_columns(self, slopes: Callable[[Tensor, _Array], Iterator[list[_Array]]]) -> _Blocks:
        blocks = [[np.zeros((len(r), len(c))) for c in self.columns] for r in self.rows]
        for i, pair in enumerate(zip(self.inputs, self.columns, strict=True)):
            for column, by_output in enumerate(slopes(*pair)):
                for row, rows, slope in zip(blocks, self.rows, by_output, strict=True):
                    row[i][:, column] = _along(rows, slope)
        return blocks

    def by_differences(self, eps: float) -> _Blocks:
        def values_at(input: Tensor, step: _Array) -> list[_Array]:
            # The memory itself moves, so that a function may reach its input through a closure.
            start = input._data.copy()
            try:
                input._data += _shaped(step, input)._data
                return [_reals(each) for each in self.evaluate(self.tensors)]
            finally:
                input._data[...] = start

        def slopes(input: Tensor, columns: _Array) -> Iterator[list[_Array]]:
            for column in columns:
                ahead, behind = values_at(input, eps * column), values_at(input, -eps * column)
                with np.errstate(all="ignore"):
                    found = [(a - b) / (2 * eps) for a, b in zip(ahead, behind, strict=True)]
                yield found

        return self._by_columns(slopes)

    def by_forward_mode(self, batched: bool = False) -> _Blocks:
        def push(input: Tensor, tangent: Tensor) -> list[Tensor]:
            with TangentLevel() as level:
                dual = keep_class(input, level.make_dual(input, tangent))
                outputs = self.evaluate([dual if each is input else each for each in self.tensors])
                pairs = [level.unpack(each) for each in outputs]
            return [zeros_like(value) if found is None else found for value, found in pairs]

        def slopes(input: Tensor, columns: _Array) -> Iterator[list[_Array]]:
            tangents = [_shaped(column, input) for column in columns]
            for found in _each(lambda tangent: push(input, tangent), tangents, batched):
                yield [_reals(each) for each in found]

        return self._by_columns(slopes)

    def by_reverse_mode(self, batched: bool = False) -> _Blocks:
        def block_row(output: Tensor, rows: _Array) -> list[_Array]:
            def pull(seed: Tensor) -> Sequence[Tensor]:
                return grad(output, self.inputs, seed, retain_graph=True, materialize_grads=True)

            blocks = [np.zeros((len(rows), len(columns))) for columns in self.columns]
            seeds = [_shaped(row, output) for row in rows] if output.requires_grad else []
            for row, grads in enumerate(_each(pull, seeds, batched)):
                for block, columns, each in zip(blocks, self.columns, grads, strict=True):
                    block[row] = _along(columns, _reals(each))
            return blocks

        return [block_row(*pair) for pair in zip(self.outputs, self.rows, strict=True)]

    def compare(
        self,
        mode: str,
        found: _Blocks,
        expected: _Blocks,
        atol: float,
        rtol: float,
        reference: str = "finite differences",
    ) -> None:
        for position, got_row, wanted_row in zip(self.chosen, found, expected, strict=True):
            for input, got, wanted in zip(self.inputs, got_row, wanted_row, strict=True):
                wrong = np.argwhere(~np.isclose(got, wanted, rtol, atol))
                if len(wrong):
                    place = row, column = tuple(wrong[0])
                    number = [each is input for each in self.tensors].index(True)
                    raise GradcheckError(
                        f"Jacobian mismatch for output {position} with respect to input {number}: "
                        f"at row {row}, column {column}, {mode} gives {got[place]} and "
                        f"{reference} {wanted[place]}\n{mode}:\n{got}\n{reference}:\n{wanted}"
                    )


def _as_tuple(values: Any) -> tuple[Any, ...]:
    return tuple(values) if isinstance(values, tuple | list) else (values,)


def _check_input(input: Tensor) -> None:
    data = input._data
    if input._tag.level is not None or not hasattr(data, "strides"):
        raise ValueError(f"gradcheck: {describe(input)} must be dense and outside transforms")
    if data.size and any(n > 1 and not s for n, s in zip(data.shape, data.strides, strict=True)):
        raise RuntimeError("gradcheck: the elements of an expanded input share memory; clone it")
    if data.dtype not in (np.float64, np.complex128):
        warnings.warn(
            f"gradcheck: {input.dtype} is too coarse for finite differences", stacklevel=4
        )


def _each(
    function: Callable[[Tensor], Sequence[Tensor]], values: list[Tensor], batched: bool
) -> Iterator[Sequence[Tensor]]:
    if batched and values:
        return zip(*vmap(function)(stack(values)), strict=True)
    return map(function, values)


def _length(like: Tensor) -> int:
    return like.numel() * (1 + like.is_complex())


def _reals(value: Tensor) -> _Array:
    wide = np.complex128 if value.is_complex() else np.float64
    return np.array(elements(value), wide, order="C").reshape(-1).view(np.float64)


def _shaped(reals: _Array, like: Tensor) -> Tensor:
    values = np.ascontiguousarray(reals).view(np.complex128) if like.is_complex() else reals
    return tensor(values.reshape(like.shape), like.dtype, like.device)


def _directions(like: Tensor, rng: np.random.Generator | None) -> _Array:
    """Every unit vector as a row, or else a random one."""
    size = _length(like)
    if rng is not None and size > 1:
        direction = rng.normal(size=(1, size))
        return direction / np.linalg.norm(direction)
    # Overlapping windows on one line of numbers form the identity without its memory.
    line = np.arange(2 * size + 1) == size
    return np.lib.stride_tricks.sliding_window_view(line.astype(float), size)[size:0:-1]


def _along(directions: _Array, vector: _Array) -> _Array:
    return vector if len(directions) == len(vector) else directions @ vector
