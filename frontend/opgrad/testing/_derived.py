"""Samples that follow from a declaration's family or shape pattern."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from opgrad_codegen.parse.diagnostics import Origin
from opgrad_codegen.parse.model import Declaration
from opgrad_runtime.base.schema import REQUIRED, Argument

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Sample:
    """A call's arguments, in the language of `samples`."""

    text: str
    origin: Origin
    # A guess, such as an empty input, which the operator or its reference is free to refuse.
    tentative: bool = False
    derived: bool = False


def derived_samples(
    declaration: Declaration, pattern: dict[str, Sequence[str | int]] | None
) -> list[Sample]:
    schema, family = declaration.schema, declaration.family
    along = [name for name in ("dim", "dims") if name in schema.by_name][:1]
    filled = along if family in ("reduction", "along") and pattern is None else []
    for each in schema.arguments:
        is_known = not each.is_list if each.is_tensor else each.name in filled
        is_index = declaration.dtype.arguments.get(each.name) == "index"
        if each.default is REQUIRED and (is_index or not is_known):
            return []
    if pattern is not None:
        texts = list(_of_pattern(declaration, pattern))
        # If the declaration has samples, the operator may need special matrices.
        texts = texts[-1:] if declaration.samples else texts
    elif family == "pointwise":
        texts = list(_pointwise(declaration))
    elif filled and (len(_required(declaration)) == 1 or not declaration.samples):
        texts = list(_along(declaration, schema.by_name[filled[0]]))
    else:
        return []
    return [
        Sample(
            text, declaration.origin, tentative=bool(position or declaration.samples), derived=True
        )
        for position, text in enumerate(dict.fromkeys(texts))
    ]


def long_sample(declaration: Declaration) -> Sample:
    """A sample of a pointwise operator with enough elements to meet each piece of a formula."""
    shapes: dict[str, Shape | str] = {each.name: (96,) for each in declaration.schema.tensors}
    return Sample(_call(declaration, shapes), declaration.origin, tentative=True, derived=True)


def _required(declaration: Declaration) -> list[Argument]:
    return [each for each in declaration.schema.tensors if each.default is REQUIRED]


def _call(declaration: Declaration, values: dict[str, Shape | str]) -> str:
    """Arguments go by position for as long as they can, as methods and operators need that."""
    pieces, by_position = [], True
    for each in declaration.schema.arguments:
        by_position = by_position and each.name in values and not each.keyword_only
        if each.name in values:
            value = values[each.name]
            if not isinstance(value, str):
                maker = "mask" if declaration.dtype.arguments.get(each.name) == "bool" else "t"
                value = f"{maker}({', '.join(map(str, value))})"
            pieces.append(value if by_position else f"{each.name}={value}")
    return ", ".join(pieces)


def _pointwise(declaration: Declaration) -> Iterator[str]:
    names = [each.name for each in declaration.schema.tensors if not each.is_list]
    for shapes in (
        [(3, 4)],
        [(2, 1, 4), (3, 1), (4,)],
        [(2, 3), (), (3,)],
        [()],
        [(0, 3), (1, 3)],
    ):
        if len(names) > 1 or shapes[0] not in ((2, 3), (2, 1, 4)):
            yield _call(declaration, dict(zip(names, itertools.cycle(shapes))))
    required: dict[str, Shape | str] = {each.name: (5,) for each in _required(declaration)}
    if len(required) < len(names):
        yield _call(declaration, required)
    if len(required) > 1:
        last = list(required)[-1]
        low, high = declaration.domain.get(last, (-2, 2))
        low, high = max(low, min(high, 2) - 4), min(high, max(low, -2) + 4)
        yield _call(declaration, {**required, last: f"{low + 0.83 * (high - low):.4g}"})


def _along(declaration: Declaration, dim: Argument) -> Iterator[str]:
    def call(shape: Shape, **options: str) -> str:
        shapes = {each.name: shape for each in _required(declaration)}
        return _call(declaration, {**shapes, **options})

    def at(*axes: int) -> dict[str, str]:
        return {dim.name: str(list(axes) if dim.is_list else axes[0])}

    keep = {"keepdim": "True"} if "keepdim" in declaration.schema.by_name else {}
    yield call((2, 5, 3), **at(1))
    yield call((3, 4), **at(-1), **keep)
    if dim.default is not REQUIRED:
        yield call((4, 3))
    if dim.is_list:
        yield call((2, 3, 4), **at(0, -1))
    yield call((), **at(0))
    yield call((0, 3), **at(1))
    yield call((3, 0), **at(1))


def _of_pattern(declaration: Declaration, pattern: dict[str, Sequence[str | int]]) -> Iterator[str]:
    letters = dict.fromkeys(d for dims in pattern.values() for d in dims if isinstance(d, str))
    letters.pop("...", None)
    required = [each.name for each in _required(declaration)]

    def call(lengths: Sequence[int], leading: Sequence[Shape], names: Sequence[str]) -> str:
        sizes: dict[str | int, int] = dict(zip(letters, itertools.cycle(lengths)))
        shapes: dict[str, Shape | str] = {}
        for name, front in zip(names, itertools.cycle(leading)):
            core = [d if isinstance(d, int) else sizes[d] for d in pattern[name] if d != "..."]
            shapes[name] = (*(front if "..." in pattern[name] else ()), *core)
        return _call(declaration, shapes)

    yield call((3, 4, 2, 5), [()], list(pattern))
    yield call((4, 2, 5, 3), [(2, 1), (3,), ()], list(pattern))
    yield call((2, 3, 1, 4), [(5,)], required)
    if any("..." in dims for dims in pattern.values()):
        yield call((3, 3, 2), [(0,)], required)
    else:
        yield call((0, 3, 2), [()], required)
