"""From `shape` and `family` to the code that checks and infers an operator's shapes."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from opgrad_codegen.parse.diagnostics import Mistake
from opgrad_codegen.parse.model import Declaration
from opgrad_codegen.parse.nodes import Text, text_at
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.access import attribute_of
from opgrad_codegen.resolve.syntax import Function, literal, origin_comment
from opgrad_codegen.resolve.translate import Context

DYNAMIC = "dynamic"  # the shape depends on the elements


@dataclass(frozen=True)
class ShapePlan:
    lines: Sequence[str] = ()  # they set `_shape`; none if it is unknown before the kernel runs
    function: Function | None = None
    pattern: str | None = None
    has_leading: bool = False


def plan_shape(context: Context, declaration: Declaration) -> ShapePlan:
    schema, code = declaration.schema, declaration.shape
    stem, count = context.table.stem(declaration), len(schema.results)
    if code is None:
        return _of_family(declaration, f"OP_{stem}")
    if code == DYNAMIC:
        return ShapePlan()
    names = ", ".join(schema.by_name)
    comment = origin_comment(code.origin, code if "\n" not in code.strip() else "shape")
    if "->" not in code:
        body = context.with_arguments(declaration).as_kernel(
            syntax.function_body(code), code.origin
        )
        function = Function(f"shape_{stem}", [names], [comment, *syntax.lines_of(body)])
        return ShapePlan(_calling(stem, names), function)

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
    body_lines = [
        comment,
        f"_leading, _lengths = OP_{stem}.pattern.match({', '.join(arguments)})",
        f"return {', '.join(shapes)}",
    ]
    cores = tuple(len(dims) - 1 if dims and _is_ellipsis(dims[0]) else None for dims in right)
    pattern = f"Pattern({literal(arguments)}, {cores})"
    is_cached = all(each.kind in ("int", "bool", "str") for each in options)
    parameters = [*arguments, *(each.name for each in options)]
    function = Function(f"shape_{stem}", parameters, body_lines, is_cached)
    return ShapePlan(_calling(stem, ", ".join(given)), function, pattern, "..." in letters)


def _calling(stem: str, arguments: str) -> list[str]:
    return [
        "try:",
        f"    _shape = shape_{stem}({arguments})",
        "except Exception as _error:",
        f"    raise OP_{stem}.blame(_error) from _error.__cause__",
    ]


def _of_family(declaration: Declaration, operator: str) -> ShapePlan:
    tensors, count = declaration.schema.tensors, len(declaration.schema.results)
    if declaration.family in (None, "view"):
        return ShapePlan()
    if not tensors or tensors[0].is_list:
        raise Mistake(
            declaration.origin, f"the family {declaration.family} needs a tensor argument"
        )
    first, *others = tensors
    lines = [f"_shape = {first.name}._data.shape"]
    if declaration.family == "reduction":
        lines = [f"_shape = _reduced_shape({first.name}._data.shape, dim, keepdim)"]
    elif declaration.family == "pointwise" and (others or first.optional):
        if any(each.is_list for each in others):
            raise Mistake(declaration.origin, "a pointwise operator takes no list of tensors")
        shapes = ", ".join(attribute_of(each, "_data.shape") for each in tensors)
        broadcast = f"_shape = {operator}.broadcast({shapes})"
        # A 0-d operand, such as a Python number, changes nothing.
        differs = " or ".join(
            f"({t.name}._data.ndim and {t.name}._data.shape != _shape)" for t in others
        )
        if any(each.optional for each in tensors):
            lines = [broadcast]
        elif len(others) == 1:
            lines = [
                f"_shape = _first = {first.name}._data.shape",
                f"if (_second := {others[0].name}._data.shape) != _first and _second:",
                f"    _shape = {operator}.broadcast(_first, _second) if _first else _second",
            ]
        else:
            lines += [f"if {differs}:", f"    {broadcast}"]
    return ShapePlan([*lines, f"_shape = (_shape,) * {count}"] if count > 1 else lines)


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
