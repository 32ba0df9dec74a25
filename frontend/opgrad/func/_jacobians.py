"""Whole Jacobians: one batched pass over the rows of an identity matrix."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from opgrad._trees import Structure, flatten_plain, unflatten
from opgrad.func._arguments import Argnums, check_chunk_size, select, tensors_of
from opgrad.func._derivatives import Pullback, push_forward
from opgrad.func._vmap import check_randomness, chunks_of
from opgrad_ops import arange, cat, eye
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.transforms.batch import BatchLevel


def jacrev(
    func: Callable[..., Any],
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """A function giving the Jacobian of `func` by reverse mode, which suits few outputs.

    It is laid out as the outputs, each replaced by the arguments at `argnums`; a block has the
    output's shape followed by the input's. `chunk_size` bounds how many rows are computed at once.
    With `has_aux`, `func` returns `(output, aux)` and the new function `(jacobian, aux)`.
    """
    check_chunk_size("jacrev", chunk_size)

    @functools.wraps(func)
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        tree, restricted = select("jacrev", func, argnums, args, kwargs)
        run = Pullback("jacrev", restricted, tree, has_aux, kinds="f")
        blocks = blocks_by_rows(run.pull, run.outputs, chunk_size)
        found = _nested(run.output_structure, run.input_structure, blocks)
        return (found, run.aux) if has_aux else found

    return jacobian


def jacfwd(
    func: Callable[..., Any],
    argnums: Argnums = 0,
    has_aux: bool = False,
    *,
    randomness: str = "error",
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """As `jacrev`, by forward mode, which suits few inputs. `randomness` is that of `vmap`.

    `chunk_size` bounds how many columns are computed at once. `func` runs once for each chunk.
    """
    check_randomness("jacfwd", randomness)
    check_chunk_size("jacfwd", chunk_size)

    @functools.wraps(func)
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        tree, restricted = select("jacfwd", func, argnums, args, kwargs)
        inputs, layout = tensors_of("jacfwd", "the inputs", tree, "f")
        size = sum(each._data.size for each in inputs)

        def run(start: int, count: int) -> tuple[Structure, list[Tensor], Any]:
            with BatchLevel(count, randomness) as level:
                directions = [level.wrap(rows) for rows in _unit_rows(inputs, start, count)]
                structure, _, pushed, aux = push_forward(
                    "jacfwd",
                    lambda x: restricted(unflatten(layout, x)),
                    inputs,
                    directions,
                    has_aux,
                )
                tensors_of("jacfwd", "the outputs", pushed, "f")
                if has_aux:
                    extras, shape = flatten_plain(aux)
                    aux = unflatten(shape, [x._inner[0] if level.owns(x) else x for x in extras])
                return structure, level.stacked(pushed), aux

        if chunk_size is None or size <= chunk_size:
            structure, columns, aux = run(0, size)
        else:
            chunks = [run(*chunk) for chunk in chunks_of(size, chunk_size, randomness)]
            structure, _, aux = chunks[0]
            columns = [cat(parts) for parts in zip(*(each[1] for each in chunks), strict=True)]
        blocks = [
            [
                part.movedim(0, -1).reshape(stacked._data.shape[1:] + input._data.shape)
                for part, input in zip(_split(stacked, inputs), inputs, strict=True)
            ]
            for stacked in columns
        ]
        found = _nested(structure, layout, blocks)
        return (found, aux) if has_aux else found

    return jacobian


def hessian(
    func: Callable[..., Any], argnums: Argnums = 0, *, chunk_size: int | None = None
) -> Callable[..., Any]:
    """A function giving the second derivatives of `func`, by forward mode over reverse mode.

    `chunk_size` bounds how many columns are computed at once, and how many outputs.
    """
    check_chunk_size("hessian", chunk_size)
    return jacfwd(jacrev(func, argnums, chunk_size=chunk_size), argnums, chunk_size=chunk_size)


def blocks_by_rows(
    pull: Callable[[Sequence[Tensor]], Sequence[Tensor]],
    outputs: Sequence[Tensor],
    chunk_size: int | None,
) -> list[list[Tensor]]:
    """The Jacobian's blocks by output and input, given `pull` from cotangents to gradients."""
    size = sum(each._data.size for each in outputs)
    step = chunk_size or max(size, 1)
    chunks = []
    for start in range(0, max(size, 1), step):
        count = min(step, size - start)
        rows = _unit_rows(outputs, start, count)
        if count == 1:  # no batch, so backward may read values
            chunks.append([each[None] for each in pull([row[0] for row in rows])])
            continue
        with BatchLevel(count) as level:
            chunks.append(level.stacked(list(pull([level.wrap(row) for row in rows]))))
    by_input = [cat(parts) if len(parts) > 1 else parts[0] for parts in zip(*chunks, strict=True)]
    split = [list(_split(stacked, outputs)) for stacked in by_input]
    return [
        [parts[i].reshape(output._data.shape + parts[i]._data.shape[1:]) for parts in split]
        for i, output in enumerate(outputs)
    ]


def _unit_rows(tensors: Sequence[Tensor], start: int, count: int) -> list[Tensor]:
    """Rows of the identity over all elements of `tensors`, cut into a batch for each tensor."""
    found, offset = [], -start
    for tensor in tensors:
        size, device = tensor._data.size, tensor.device
        if offset:
            ones_at = arange(-offset, count - offset, device=device)
            rows = (ones_at[:, None] == arange(size, device=device)).to(tensor.dtype)
        else:
            rows = eye(count, size, dtype=tensor.dtype, device=device)
        found.append(rows.reshape((count, *tensor._data.shape)))
        offset += size
    return found


def _split(stacked: Tensor, tensors: Sequence[Tensor]) -> Iterator[Tensor]:
    """The rows of `stacked` that belong to each of `tensors`."""
    start = 0
    for tensor in tensors:
        stop = start + tensor._data.size
        yield stacked if len(tensors) == 1 else stacked[start:stop]
        start = stop


def _nested(outer: Structure, inner: Structure, blocks: list[list[Tensor]]) -> Any:
    return unflatten(outer, [unflatten(inner, row) for row in blocks])
