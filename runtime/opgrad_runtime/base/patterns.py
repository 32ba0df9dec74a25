"""Shape rules that many operators share: broadcasting, reductions and declared patterns."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from opgrad_runtime.base.backends import Shape


@functools.lru_cache(maxsize=4096)
def broadcast_shapes(*shapes: Shape) -> Shape:
    rank = max(map(len, shapes), default=0)
    result = [1] * rank
    for shape in shapes:
        for axis, length in enumerate(shape, rank - len(shape)):
            if length != 1:
                if result[axis] not in (1, length):
                    listed = " and ".join(str(tuple(each)) for each in shapes)
                    raise RuntimeError(f"the shapes {listed} do not broadcast")
                result[axis] = length
    return tuple(result)


def broadcasts_to(shape: Shape, target: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(have in (1, want) for have, want in pairs)


@functools.lru_cache(maxsize=1024)
def stretched_dims(shape: Shape, rank: int) -> tuple[int, ...]:
    """The dimensions along which `shape` can broadcast to one of the given rank."""
    extra = rank - len(shape)
    return (*range(extra), *[axis for axis, n in enumerate(shape, extra) if n == 1])


@functools.lru_cache(maxsize=4096)
def reduced_shape(shape: Shape, dim: int | tuple[int, ...], keepdim: bool) -> Shape:
    dims = (dim,) if isinstance(dim, int) else dim
    if keepdim:
        return tuple(1 if axis in dims else length for axis, length in enumerate(shape))
    return tuple(length for axis, length in enumerate(shape) if axis not in dims)


class Pattern:
    """A declaration's `shape`: for each tensor argument, its dimensions' names or sizes."""

    def __init__(
        self, arguments: dict[str, Sequence[str | int]], result_core: tuple[int | None, ...]
    ) -> None:
        self.arguments, self.result_core = arguments, result_core
        # The number of trailing dimensions that do not broadcast, or None without `...`.
        self.core = {
            name: len(dims) - 1 if "..." in dims else None for name, dims in arguments.items()
        }
        self.match = functools.lru_cache(maxsize=256)(self._match)

    def _match(self, *shapes: Shape | None) -> tuple[Shape, dict[str, int]]:
        """The broadcast leading dimensions, and the length that each name stands for."""
        lengths: dict[str, int] = {}
        binders: dict[str, str] = {}
        leading = {}
        for (name, dims), shape in zip(self.arguments.items(), shapes, strict=True):
            if shape is None:
                continue
            core = [dim for dim in dims if dim != "..."]
            wrong = f"`{name}` must have shape ({', '.join(map(str, dims))}), got {shape}"
            extra = len(shape) - len(core)
            if extra < 0 or (extra and self.core[name] is None):
                raise RuntimeError(wrong)
            leading[name] = shape[:extra]
            for dim, length in zip(core, shape[extra:], strict=True):
                if isinstance(dim, int):
                    if dim != length:
                        raise RuntimeError(wrong)
                elif lengths.setdefault(dim, length) != length:
                    raise RuntimeError(
                        f"{wrong}: {dim} is {lengths[dim]} in {binders[dim]}, but {length} here"
                    )
                else:
                    binders.setdefault(dim, f"`{name}` of shape {shape}")
        try:
            return broadcast_shapes(*leading.values()), lengths
        except RuntimeError:
            listed = " and ".join(f"{dims} of `{name}`" for name, dims in leading.items() if dims)
            raise RuntimeError(f"the leading dimensions {listed} do not broadcast") from None
