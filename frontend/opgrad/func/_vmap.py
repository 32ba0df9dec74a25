"""Mapping a function over a dimension, in one call."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from opgrad._trees import Structure, flatten_like, flatten_plain, is_leaf, outline, unflatten
from opgrad.func._arguments import check_chunk_size
from opgrad_ops import cat
from opgrad_runtime.methods.subclasses import keep_class
from opgrad_runtime.tensor.generators import default_generator
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.transforms.batch import BatchLevel


def vmap(
    func: Callable[..., Any],
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """A function that applies `func` to each slice of its arguments and stacks the results.

    `in_dims` gives the dimension to slice, or None, and `out_dims` the dimension to stack along:
    one for all, or laid out like the positional arguments and the outputs. Random operators need
    `randomness` to be "different" or "same" for the slices. `chunk_size` bounds how many slices
    are computed at once.
    """
    check_randomness("vmap", randomness)
    check_chunk_size("vmap", chunk_size)

    @functools.wraps(func)
    def mapped(*args: Any, **kwargs: Any) -> Any:
        leaves, layout = flatten_plain(args)
        batches, size = _batches(leaves, layout, in_dims)

        def run(rows: dict[int, Tensor], count: int) -> tuple[list[Any], Structure, list[Any]]:
            with BatchLevel(count, randomness) as level:
                inputs = list(leaves)
                for position, batch in rows.items():
                    inputs[position] = keep_class(leaves[position], level.admit(batch))
                outputs, structure = flatten_plain(func(*unflatten(layout, inputs), **kwargs))
                dims = _out_dims(structure, out_dims)
                stacked = [_stacked(level, *pair) for pair in zip(outputs, dims, strict=True)]
                return stacked, structure, dims

        if chunk_size is None or size <= chunk_size:
            outputs, structure, dims = run(batches, size)
        else:
            chunks = []
            for start, count in chunks_of(size, chunk_size, randomness):
                rows = {i: batch[start : start + count] for i, batch in batches.items()}
                outputs, structure, dims = run(rows, count)
                chunks.append(outputs)
            outputs = [
                parts[0] if dim is None else cat(parts)
                for parts, dim in zip(zip(*chunks, strict=True), dims, strict=True)
            ]
        moved = [out.movedim(0, d) if d else out for out, d in zip(outputs, dims, strict=True)]
        return unflatten(structure, moved)

    return mapped


def chunks_of(size: int, chunk_size: int, randomness: str) -> Iterator[tuple[int, int]]:
    """The start and length of each chunk. With "same", each gets the same random numbers."""
    start_state = default_generator.get_state() if randomness == "same" else None
    for start in range(0, size, chunk_size):
        if start_state is not None:
            default_generator.set_state(start_state)
        yield start, min(chunk_size, size - start)


def check_randomness(name: str, randomness: str) -> None:
    if randomness not in ("error", "different", "same"):
        raise RuntimeError(
            f"{name}: randomness must be 'error', 'different' or 'same', not {randomness!r}"
        )


def _batches(
    leaves: Sequence[Any], layout: Structure, in_dims: Any
) -> tuple[dict[int, Tensor], int]:
    """The mapped leaves by position, with the batch in front, and its size."""
    dims = flatten_like(layout, in_dims, prefix=True)
    if dims is None:
        raise ValueError(f"vmap: in_dims={in_dims} does not fit the arguments {outline(layout)}")
    batches = {}
    for position, (leaf, dim) in enumerate(zip(leaves, dims, strict=True)):
        if dim is None:
            continue
        if type(dim) is not int:
            raise ValueError(f"vmap: in_dims must hold ints and None, not {dim!r}")
        if not isinstance(leaf, Tensor):
            raise ValueError(
                f"vmap: cannot map over a {type(leaf).__name__}; give it None in in_dims"
            )
        if not -leaf._data.ndim <= dim < leaf._data.ndim:
            raise ValueError(f"vmap: in_dims has {dim} for a tensor of shape {leaf._data.shape}")
        batches[position] = leaf.movedim(dim, 0) if dim else leaf
    sizes = [batch._data.shape[0] for batch in batches.values()]
    if not sizes:
        raise ValueError("vmap: there is no positional tensor to map over")
    if min(sizes) != max(sizes):
        raise ValueError(f"vmap: the mapped dimensions must have one size, got {sizes}")
    return batches, sizes[0]


def _out_dims(structure: Structure, out_dims: Any) -> list[Any]:
    if is_leaf(structure) and isinstance(out_dims, tuple) and len(out_dims) == 1:
        out_dims = out_dims[0]
    dims = flatten_like(structure, out_dims, prefix=True)
    if dims is None:
        raise ValueError(f"vmap: out_dims={out_dims} does not fit the outputs {outline(structure)}")
    return dims


def _stacked(level: BatchLevel, output: Any, dim: Any) -> Any:
    if dim is None:
        if level.owns(output):
            raise ValueError("vmap: out_dims has None for an output that differs between samples")
        return output
    if type(dim) is not int:
        raise ValueError(f"vmap: out_dims must hold ints and None, not {dim!r}")
    if not isinstance(output, Tensor):
        raise ValueError(f"vmap: cannot stack a {type(output).__name__}; give it None in out_dims")
    if not -output._data.ndim - 1 <= dim <= output._data.ndim:
        raise IndexError(f"vmap: out_dims has {dim} for samples of shape {output._data.shape}")
    return level.stacked(output)
