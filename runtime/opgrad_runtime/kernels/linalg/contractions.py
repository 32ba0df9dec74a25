"""Plans that turn sums of products into matrix products. They read shapes, never elements."""

from __future__ import annotations

import functools
import itertools
import math
import operator
import string
from collections.abc import Sequence
from typing import Any, NamedTuple

from opgrad_runtime.base.backends import Shape
from opgrad_runtime.tensor.arguments import wrap_dim
from opgrad_runtime.tensor.tensor import Tensor

_LETTERS = string.ascii_uppercase + string.ascii_lowercase
Labels = list[str]  # a letter each, or for a dimension under "..." its place from the end


class Term(NamedTuple):
    """What happens to one operand before it meets the others."""

    diagonals: list[tuple[int, int]]
    summed: tuple[int, ...]


class PairProduct(NamedTuple):
    """The product of two pending operands, which takes the place of the left one."""

    left: int
    right: int
    left_order: Shape
    left_shape: Shape
    right_order: Shape
    right_shape: Shape
    sums: bool
    shape: Shape


class Plan(NamedTuple):
    terms: list[Term]
    steps: list[PairProduct]
    order: Shape


def _spelt(sublist: Sequence[Any]) -> str:
    if not all(item is ... or 0 <= operator.index(item) < len(_LETTERS) for item in sublist):
        raise ValueError(f"subscripts must lie in [0, {len(_LETTERS)}), got {list(sublist)}")
    return "".join("..." if item is ... else _LETTERS[item] for item in sublist)


def equation_and_operands(first: Any, rest: Sequence[Any]) -> tuple[str, Sequence[Tensor]]:
    """Read either form of `einsum`'s arguments."""
    if isinstance(first, str):
        equation, operands = first, rest
    else:
        # A lone list of subscripts arrives spread out.
        items = [first, *rest] if rest and isinstance(rest[0], list | tuple) else [first, rest]
        output = f"->{_spelt(items.pop())}" if len(items) % 2 else ""
        equation, operands = ",".join(map(_spelt, items[1::2])) + output, items[::2]
    for operand in operands:
        if not isinstance(operand, Tensor):
            raise TypeError(f"the operands must be tensors, got {type(operand).__name__}")
    return equation, operands


def tensordot_equation(left_rank: int, right_rank: int, dims: Any) -> str:
    if isinstance(dims, Tensor):
        dims = dims.item() if dims.numel() == 1 else dims.tolist()
    if not isinstance(dims, list | tuple):
        if not 0 <= operator.index(dims) <= min(left_rank, right_rank):
            raise RuntimeError(f"`dims` must lie in [0, {min(left_rank, right_rank)}], got {dims}")
        dims = range(left_rank - dims, left_rank), range(dims)
    if len(dims) != 2 or len(dims[0]) != len(dims[1]):
        raise RuntimeError(f"`dims` must be two lists of one length, got {dims}")
    left, right = list(_LETTERS[:left_rank]), list(_LETTERS[left_rank : left_rank + right_rank])
    for i, j in zip(
        wrap_dim("tensordot", "dims", tuple(dims[0]), left_rank),
        wrap_dim("tensordot", "dims", tuple(dims[1]), right_rank),
        strict=True,
    ):
        right[j] = left[i]
    return f"{''.join(left)},{''.join(right)}"


def _labels(subscripts: str, hidden: int) -> Labels:
    before, dots, after = subscripts.partition("...")
    if not set(before + after) <= set(_LETTERS):
        raise RuntimeError(f'{subscripts!r} may hold only letters and one "..."')
    return [*before, *(map(str, range(-hidden, 0)) if dots else ()), *after]


def _parse(equation: str, shapes: Sequence[Shape]) -> tuple[list[Labels], Labels]:
    given, arrow, wanted = equation.replace(" ", "").partition("->")
    terms = given.split(",")
    if len(terms) != len(shapes):
        raise RuntimeError(f"{equation!r} names {len(terms)} operands, but got {len(shapes)}")
    hidden = [len(s) - len(t.replace("...", "")) for t, s in zip(terms, shapes, strict=True)]
    inputs = list(map(_labels, terms, hidden))
    for term, labels, shape in zip(terms, inputs, shapes, strict=True):
        if len(labels) != len(shape):
            raise RuntimeError(f"the subscripts {term!r} do not fit the shape {tuple(shape)}")
    if not arrow:
        wanted = "..." + "".join(letter for letter in _LETTERS if given.count(letter) == 1)
    output = _labels(wanted, max(hidden))
    if len(set(output)) < len(output) or not set(output) <= set().union(*inputs):
        raise RuntimeError(f"the letters of {wanted!r} must differ and appear before the arrow")
    return inputs, output


def _without_repeats(labels: Labels, shape: Shape) -> tuple[list[tuple[int, int]], dict[str, int]]:
    """The diagonals to take, and the labelled lengths that remain."""
    dims, diagonals = list(zip(labels, shape, strict=True)), []
    while len(dict(dims)) < len(dims):
        pairs = itertools.combinations(range(len(dims)), 2)
        i, j = next((i, j) for i, j in pairs if dims[i][0] == dims[j][0])
        if dims[i] != dims[j]:
            raise RuntimeError(f"{dims[i][0]!r} repeats with lengths {dims[i][1]} and {dims[j][1]}")
        diagonals.append((i, j))
        dims = [*dims[:i], *dims[i + 1 : j], *dims[j + 1 :], dims[i]]
    return diagonals, dict(dims)


def _step(
    pending: list[dict[str, int]], output: Labels, i: int, j: int
) -> tuple[PairProduct, Labels]:
    left, right = pending[i], pending[j]
    needed = set(output).union(*[each for k, each in enumerate(pending) if k not in (i, j)])
    batch = [label for label in left if label in right and label in needed]
    inner = [label for label in left if label in right and label not in needed]
    rows = [label for label in left if label not in right]
    columns = [label for label in right if label not in left]
    lengths = left | right

    def order(dims: dict[str, int], labels: Labels) -> Shape:
        return tuple(map(list(dims).index, labels))

    def merged(*groups: Labels) -> Shape:
        # Batch dimensions stay apart, since merging them could copy.
        parts = [*[[label] for label in batch], *groups]
        return tuple(math.prod(lengths[label] for label in part) for part in parts)

    kept = batch + rows + columns
    left_layout = order(left, batch + rows + inner), merged(rows, inner)
    right_layout = order(right, batch + inner + columns), merged(inner, columns)
    shape = tuple(lengths[label] for label in kept)
    return PairProduct(i, j, *left_layout, *right_layout, bool(inner), shape), kept


def _cost(step: PairProduct) -> tuple[int, int]:
    """Take first the product that shrinks the data most, and then the one with least work."""
    size = math.prod(step.shape)
    growth = size - math.prod(step.left_shape) - math.prod(step.right_shape)
    return growth, size * step.left_shape[-1]


@functools.lru_cache(maxsize=1024)
def plan(equation: str, shapes: tuple[Shape, ...]) -> Plan:
    inputs, output = _parse(equation, shapes)
    diagonals, operands = zip(*map(_without_repeats, inputs, shapes), strict=True)
    lengths: dict[str, int] = {}
    for label, length in [item for dims in operands for item in dims.items()]:
        if lengths.setdefault(label, length) == 1:
            lengths[label] = length
        elif length not in (1, lengths[label]):
            name = label if label in _LETTERS else "..."
            raise RuntimeError(f"{name!r} has lengths {lengths[label]} and {length}")
    # Summing over a dimension that broadcasts drops it.
    full = [{label: n for label, n in dims.items() if n == lengths[label]} for dims in operands]
    uses = [*output, *itertools.chain(*full)]
    pending = [{label: n for label, n in dims.items() if uses.count(label) > 1} for dims in full]
    terms = [
        Term(taken, tuple(axis for axis, label in enumerate(dims) if label not in kept))
        for taken, dims, kept in zip(diagonals, operands, pending, strict=True)
    ]
    steps = []
    while len(pending) > 1:
        pairs = itertools.combinations(range(len(pending)), 2)
        options = [_step(pending, output, i, j) for i, j in pairs]
        step, labels = min(options, key=lambda option: _cost(option[0]))
        steps.append(step)
        pending[step.left] = dict(zip(labels, step.shape, strict=True))
        del pending[step.right]
    return Plan(terms, steps, tuple(map(list(pending[0]).index, output)))


@functools.lru_cache(maxsize=256)
def chain_order(shapes: tuple[Shape, ...]) -> list[int]:
    """The cheapest way to multiply a chain: at each step, the place of the left factor."""
    if len(shapes) < 2:
        raise RuntimeError(f"expected at least 2 tensors, got {len(shapes)}")
    first, *middle, last = map(tuple, shapes)
    sizes = [(1, *first) if len(first) == 1 else first, *middle, (*last, 1)[: max(2, len(last))]]
    if any(len(size) != 2 for size in sizes):
        raise RuntimeError(f"expected matrices, with vectors only at the ends; got shapes {shapes}")
    if any(left[1] != right[0] for left, right in itertools.pairwise(sizes)):
        raise RuntimeError(f"the shapes {shapes} cannot be multiplied in turn")
    best: dict[tuple[int, int], tuple[int, list[int]]] = {
        (i, i): (0, []) for i in range(len(sizes))
    }
    for span in range(1, len(sizes)):
        for i, j in enumerate(range(span, len(sizes))):
            best[i, j] = min(
                (
                    best[i, k][0] + best[k + 1, j][0] + sizes[i][0] * sizes[k][1] * sizes[j][1],
                    [*best[k + 1, j][1], *best[i, k][1], i],
                )
                for k in range(i, j)
            )
    return best[0, len(sizes) - 1][1]
