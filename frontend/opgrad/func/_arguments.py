"""What the transforms check of their arguments, and of what the function returns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from opgrad._trees import Structure, flatten, flatten_like, flatten_plain, outline
from opgrad_runtime.tensor.tensor import Tensor

Argnums: TypeAlias = int | tuple[int, ...]


def select(
    name: str,
    func: Callable[..., Any],
    argnums: Argnums,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> tuple[Any, Callable[[Any], Any]]:
    """The arguments that `argnums` picks, and `func` as a function of those alone."""
    several = isinstance(argnums, tuple)
    numbers = argnums if isinstance(argnums, tuple) else (argnums,)
    for number in numbers:
        if type(number) is not int:
            raise RuntimeError(
                f"{name}: argnums must be an int or a tuple of ints, not {argnums!r}"
            )
        if not -len(args) <= number < len(args):
            raise RuntimeError(f"{name}: argnums has {number}, but {len(args)} arguments are given")
    positions = [number % len(args) for number in numbers]
    if not positions or len(set(positions)) != len(positions):
        raise RuntimeError(f"{name}: argnums must name some arguments, each once, not {argnums}")

    def restricted(chosen: Any) -> Any:
        merged = list(args)
        for position, value in zip(positions, chosen if several else (chosen,), strict=True):
            merged[position] = value
        return func(*merged, **kwargs)

    return tuple([args[i] for i in positions]) if several else args[positions[0]], restricted


def tensors_of(
    name: str, what: str, tree: Any, kinds: str | None = None, error: type[Exception] = RuntimeError
) -> tuple[list[Tensor], Structure]:
    """Flatten `tree`, whose leaves must be tensors, with dtypes of NumPy's `kinds` if given."""
    leaves, structure = flatten_plain(tree)
    if not leaves:
        raise error(f"{name}: there is no tensor in {what}")
    for leaf in leaves:
        if not isinstance(leaf, Tensor):
            raise error(f"{name}: {what} must be tensors, not {type(leaf).__name__}")
        if kinds is not None and leaf._data.dtype.kind not in kinds:
            wanted = "floating point or complex" if "c" in kinds else "real floating point"
            raise RuntimeError(f"{name}: {what} must be {wanted}, not {leaf.dtype}")
    return leaves, structure


def leaves_like(name: str, what: str, structure: Structure, tree: Any) -> Sequence[Any]:
    leaves = flatten_like(structure, tree)
    if leaves is None:
        given = outline(flatten(tree)[1])
        raise RuntimeError(f"{name}: {what} must be laid out as {outline(structure)}, not {given}")
    return flatten_plain(leaves)[0]


def split_aux(name: str, output: Any, has_aux: bool) -> tuple[Any, Any]:
    if not has_aux:
        return output, None
    if not isinstance(output, tuple) or len(output) != 2:
        raise RuntimeError(f"{name}: with has_aux=True the function must return (output, aux)")
    return output[0], output[1]


def check_chunk_size(name: str, chunk_size: int | None) -> None:
    if chunk_size is not None and (type(chunk_size) is not int or chunk_size < 1):
        raise ValueError(f"{name}: chunk_size must be None or a positive int, not {chunk_size!r}")
