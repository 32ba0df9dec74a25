"""From `shape` and `family` to the code that checks and infers an operator's shapes."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from opgrad_codegen.parse.diagnostics import Mistake
from opgrad_codegen.parse.model import Declaration
from opgrad_codegen.parse.nodes import Text, text_at
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.access import attribute_of
from opgrad_codegen.resolve.syntax import Function, literal, origin_comment
from opgrad_codegen.resolve.translate import Context

DYNAMIC = "dynamic"  # the shape depends on the elements
_Form = Literal["same", "reduced", "pair", "several", "optional"]


@dataclass(frozen=True)
class FamilyShape:
    """The shape that a family implies: the first tensor's, whole or reduced, or a broadcast of a
    pair, of several tensors, or of tensors among which one is optional.
    """

    form: _Form
    tensors: Sequence[str]
    shapes: Sequence[str]  # an expression for each tensor's
    results: int


@dataclass(frozen=True)
class PatternShape:
    """A pattern such as `(..., m, n), (n) -> (..., m)`, and the function that applies it."""

    pattern: str  # the expression that builds the runtime's `Pattern`
    comment: str
    tensors: list[str]
    options: list[str]  # the other arguments that the results' dimensions read
    results: Sequence[str]
    is_cached: bool


@dataclass(frozen=True)
class ShapePlan:
    """At most one of the first three is set; none if the shape is unknown until the kernel runs."""

    of_family: FamilyShape | None = None
    of_pattern: PatternShape | None = None
    function: Function | None = None  # from an expression
    arguments: Sequence[str] = ()  # for the function of a pattern or an expression
    has_leading: bool = False  # whether a pattern has `...`
    dimensions: Mapping[str, Sequence[int | str]] = field(default_factory=dict)  # of a pattern
    ranks: tuple[int, ...] = ()  # of a pattern's results, without `...`

    @property
    def is_known(self) -> bool:
        return bool(self.of_family or self.of_pattern or self.function)


def plan_shape(context: Context, declaration: Declaration) -> ShapePlan:
    schema, code = declaration.schema, declaration.shape
    stem, count = context.table.stem(declaration), len(schema.results)
    if code is None:
        return ShapePlan(of_family=_of_family(declaration))
    if code == DYNAMIC:
        return ShapePlan()
    names = ", ".join(schema.by_name)
    comment = origin_comment(code.origin, code if "\n" not in code.strip() else "shape")
    if "->" not in code:
        body = context.with_arguments(declaration).as_kernel(
            syntax.function_body(code), code.origin
        )
        function = Function(f"shape_{stem}", [names], [comment, *syntax.lines_of(body)])
        return ShapePlan(function=function, arguments=list(schema.by_name))

    left, right = (_side(code, part) for part in code.split("->", 1))
    name = declaration.full_name
    if any(each.is_list for each in (*schema.tensors, *schema.results)):
        raise Mistake(
            code.origin, f"{name} has a list of tensors, so `shape` must be an expression"
        )
    for side, wanted, what in (
        (left, len(schema.tensors), "tensor arguments"),
        (right, count, "results"),
    ):
        if len(side) != wanted:
            raise Mistake(code.origin, f"{name} has {wanted} {what}, but `shape` gives {len(side)}")
    arguments = {
        t.name: tuple(_dimension(code, d) for d in dims)
        for t, dims in zip(schema.tensors, left, strict=True)
    }
    letters = {dim for dims in arguments.values() for dim in dims if isinstance(dim, str)}
    numbers = {each.name for each in schema.arguments if not each.is_tensor}
    shapes = [_result(code, name, dims, letters, numbers) for dims in right]
    read = syntax.names_read(dim for dims in right for dim in dims) - letters
    options = [each for each in schema.arguments if each.name in read & numbers]
    given = [*(attribute_of(t, "_data.shape") for t in schema.tensors), *(o.name for o in options)]
    cores = tuple(len(dims) - 1 if dims and _is_ellipsis(dims[0]) else None for dims in right)
    pattern = PatternShape(
        pattern=f"Pattern({literal(arguments)}, {cores})",
        comment=comment,
        tensors=list(arguments),
        options=[each.name for each in options],
        results=shapes,
        is_cached=all(each.kind in ("int", "bool", "str") for each in options),
    )
    return ShapePlan(
        of_pattern=pattern,
        arguments=given,
        has_leading="..." in letters,
        dimensions=arguments,
        ranks=tuple(sum(not _is_ellipsis(dim) for dim in dims) for dims in right),
    )


def _of_family(declaration: Declaration) -> FamilyShape | None:
    tensors, count = declaration.schema.tensors, len(declaration.schema.results)
    if declaration.family in (None, "view"):
        return None
    if not tensors or tensors[0].is_list:
        raise Mistake(
            declaration.origin, f"the family {declaration.family} needs a tensor argument"
        )
    names = [each.name for each in tensors]
    form: _Form
    if declaration.family != "pointwise":
        form = "reduced" if declaration.family == "reduction" else "same"
        return FamilyShape(form, names, (), count)
    if any(each.is_list for each in tensors):
        raise Mistake(declaration.origin, "a pointwise operator takes no list of tensors")
    if any(each.optional for each in tensors):
        form = "optional"
    else:
        form = "same" if len(tensors) == 1 else "pair" if len(tensors) == 2 else "several"
    return FamilyShape(form, names, [attribute_of(t, "_data.shape") for t in tensors], count)


def _side(code: Text, text: str) -> list[list[ast.expr]]:
    """The dimensions of each pattern. Python reads `(n)` as a bare name, which is one of them."""
    tree = syntax.expression(text_at(code.origin, f"[{text}]"))
    if not isinstance(tree, ast.List):
        raise Mistake(code.origin, "a shape pattern reads `(..., m, n), (n) -> (..., m)`")
    side = [list(each.elts) if isinstance(each, ast.Tuple) else [each] for each in tree.elts]
    if any(_is_ellipsis(dim) for dims in side for dim in dims[1:]):
        raise Mistake(code.origin, "`...` can only come first in a pattern")
    return side


def _is_ellipsis(dim: ast.expr) -> bool:
    return isinstance(dim, ast.Constant) and dim.value is ...


def _dimension(code: Text, dim: ast.expr) -> str | int:
    if isinstance(dim, ast.Name):
        return dim.id
    if isinstance(dim, ast.Constant) and type(dim.value) is int:
        return dim.value
    if _is_ellipsis(dim):
        return "..."
    raise Mistake(
        code.origin, f"an argument's dimension is a name or a number, not `{ast.unparse(dim)}`"
    )


def _result(
    code: Text, name: str, dims: list[ast.expr], letters: set[str], numbers: set[str]
) -> str:
    """A result's dimensions are expressions over the letters and the other arguments."""
    if unknown := sorted(syntax.names_read(dims) - letters - numbers - {"min", "max"}):
        raise Mistake(code.origin, f"no argument of {name} gives the dimension `{unknown[0]}`")
    if bool(dims and _is_ellipsis(dims[0])) and "..." not in letters:
        raise Mistake(code.origin, f"no argument of {name} has the `...` of its result")
    lengths = {letter: syntax.parsed(f"_lengths[{letter!r}]") for letter in letters}
    return syntax.tuple_of(
        [
            "*_leading" if _is_ellipsis(d) else ast.unparse(syntax.substitute(d, lengths))
            for d in dims
        ]
    )
