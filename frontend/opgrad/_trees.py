"""Nested tuples, lists, dicts and named tuples. Anything else, None included, is a leaf."""

from __future__ import annotations

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from opgrad_runtime.tensor.tensor import Tensor

# None for a leaf. For a container: what builds it, its keys if it has any, and its children.
Structure: TypeAlias = "tuple[Callable[..., Any], tuple[Any, ...] | None, list[Structure]] | None"


def _open(tree: Any) -> tuple[Callable[..., Any], tuple[Any, ...] | None, Iterable[Any]] | None:
    kind = type(tree)
    if kind is tuple or kind is list:
        return kind, None, tree
    if kind is dict or kind is OrderedDict:
        return kind, tuple(tree), tree.values()
    if kind is defaultdict:
        return partial(defaultdict, tree.default_factory), tuple(tree), tree.values()
    if isinstance(tree, tuple) and hasattr(kind, "_make"):
        return kind._make, None, tree
    return None


def flatten(tree: Any) -> tuple[list[Any], Structure]:
    """The leaves from left to right, and what `unflatten` needs to put others in their places."""
    leaves: list[Any] = []
    return leaves, _flatten(tree, leaves)


def _flatten(tree: Any, leaves: list[Any]) -> Structure:
    opened = None if type(tree) is Tensor else _open(tree)
    if opened is None:
        leaves.append(tree)
        return None
    children = []
    for child in opened[2]:
        children.append(_flatten(child, leaves))
    return opened[0], opened[1], children


def flatten_plain(tree: Any) -> tuple[list[Any], Structure]:
    """`flatten` for transforms, in which an array of `opgrad.numpy` holds a plain tensor.

    Its methods mean other things than a tensor's. `unflatten` puts an array back in its place.
    """
    leaves, structure = flatten(tree)
    for leaf in leaves:
        if type(leaf) is not Tensor and hasattr(type(leaf), "_as_leaf"):
            plain = [
                each._as_leaf() if hasattr(type(each), "_as_leaf") else each for each in leaves
            ]
            return plain, _with_arrays(structure, iter(leaves))
    return leaves, structure


class _Array(NamedTuple):
    """Builds an array from its tensor, or the arrays of a tree in that tensor's place."""

    from_leaf: Callable[[Tensor], Tensor]

    def __call__(self, values: list[Any]) -> Any:
        return map_leaves(lambda x: self.from_leaf(x) if isinstance(x, Tensor) else x, values[0])


def _with_arrays(structure: Structure, leaves: Iterator[Any]) -> Structure:
    if structure is not None:
        return structure[0], structure[1], [_with_arrays(each, leaves) for each in structure[2]]
    from_leaf = getattr(type(next(leaves)), "_from_leaf", None)
    if from_leaf is None:
        return None
    build: Any = _Array(from_leaf)
    return build, None, [None]


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    return _unflatten(structure, iter(leaves))


def _unflatten(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    build, keys, children = structure
    values = []
    for child in children:
        values.append(next(leaves) if child is None else _unflatten(child, leaves))
    return build(values if keys is None else zip(keys, values, strict=True))


def map_leaves(function: Callable[[Any], Any], tree: Any, *, plain: bool = False) -> Any:
    leaves, structure = flatten_plain(tree) if plain else flatten(tree)
    return unflatten(structure, [function(leaf) for leaf in leaves])


def is_leaf(structure: Structure) -> bool:
    return structure is None or type(structure[0]) is _Array


def leaf_count(structure: Structure) -> int:
    return 1 if structure is None else sum(map(leaf_count, structure[2]))


def flatten_like(structure: Structure, tree: Any, *, prefix: bool = False) -> list[Any] | None:
    """The leaves of `tree` in the order of `structure`, or None if the two do not match.

    With `prefix`, a leaf of `tree` may stand for a whole container, and is repeated.
    """
    structure = None if is_leaf(structure) else structure
    opened = None if tree is None or type(tree) is int else _open(tree)
    if opened is None and structure is None:
        return [tree]
    if opened is None:
        return [tree] * leaf_count(structure) if prefix else None
    if structure is None or len(tree) != len(structure[2]):
        return None
    _, keys, children = structure
    if (keys is None) != (opened[1] is None) or (keys and tree.keys() != set(keys)):
        return None
    leaves = []
    for child, item in zip(children, [tree[key] for key in keys] if keys else tree, strict=True):
        found = flatten_like(child, item, prefix=prefix)
        if found is None:
            return None
        leaves += found
    return leaves


class _Elided:
    def __repr__(self) -> str:
        return "*"


def outline(structure: Structure) -> str:
    """The containers without their leaves, for a message."""
    return repr(unflatten(structure, [_Elided()] * leaf_count(structure)))


def extract_tensors(tree: Any) -> tuple[list[Tensor], Callable[[Iterable[Any]], Any]]:
    """The tensors in `tree`, and a function that gives `tree` with others in their places.

    That function holds none of the tensors, and keeps containers without any as they are.
    """
    leaves: list[Any] = []
    structure = _flatten_to_tensors(tree, leaves)
    tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
    others = [(True, None) if isinstance(leaf, Tensor) else (False, leaf) for leaf in leaves]

    def fill(replacements: Iterable[Any]) -> Any:
        supply = iter(replacements)
        return unflatten(structure, [next(supply) if gap else leaf for gap, leaf in others])

    return tensors, fill


def _flatten_to_tensors(tree: Any, leaves: list[Any]) -> Structure:
    start, opened = len(leaves), _open(tree)
    if opened is not None:
        children = [_flatten_to_tensors(child, leaves) for child in opened[2]]
        if any(isinstance(leaf, Tensor) for leaf in leaves[start:]):
            return opened[0], opened[1], children
    leaves[start:] = [tree]
    return None
