"""Code that reads or passes on arguments, which may be optional, lists, or lists with holes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from opgrad_codegen.parse.model import Declaration
from opgrad_runtime.base.schema import Argument


def attribute_of(value: Argument, path: str, name: str | None = None) -> str:
    """`value.path`: for every item of a list, and None for None. An absent list is empty."""
    name = name or value.name
    if not value.is_list:
        return _unless_none(name, f"{name}.{path}", value.optional)
    return _of_items(value, path, f"{name} or ()" if value.optional else name)


def payload_of(value: Argument) -> str:
    """The argument as a kernel takes it."""
    if not value.is_tensor:
        return value.name
    if not value.is_list:
        return attribute_of(value, "_data")
    return _unless_none(value.name, _of_items(value, "_data", value.name), value.optional)


def any_has(value: Argument, path: str) -> str:
    """A condition: `path` is true of the tensor, or of one in the list."""
    name = value.name
    if not value.is_list:
        return f"({name} is not None and {name}.{path})" if value.optional else f"{name}.{path}"
    items = f"{name} or ()" if value.optional else name
    present = " if _item is not None" if value.holes else ""
    return f"_any([_item.{path} for _item in {items}{present}])"


def any_dispatched(value: Argument) -> str:
    """A condition: the tensor, or one in the list, must go through the dispatcher."""
    if not value.is_list:
        return any_has(value, "_tag.key")
    return (
        f"_any_dispatched({value.name} or ())"
        if value.optional
        else f"_any_dispatched({value.name})"
    )


def edge_of(value: Argument) -> str:
    """The variable that holds the node to which an input's gradient goes."""
    return f"_{value.name}_edge"


def any_needs_gradient(inputs: Sequence[Argument]) -> str:
    return " or ".join(
        f"_any({edge_of(each)})" if each.is_list else f"{edge_of(each)} is not None"
        for each in inputs
    )


def call_with(
    function: str,
    declaration: Declaration,
    replaced: Mapping[str, str] | None = None,
    more: bool = False,
) -> str:
    """A call that passes on the operator's arguments, with some of them replaced."""
    values = {
        each: (replaced or {}).get(each.name, each.name) for each in declaration.schema.arguments
    }
    positional = [value for each, value in values.items() if not each.keyword_only]
    keywords = [f"{each.name}={value}" for each, value in values.items() if each.keyword_only]
    if more:
        positional.append("*_more")
    return f"{function}({', '.join([*positional, *keywords])})"


def _of_items(value: Argument, path: str, items: str) -> str:
    return f"[{_unless_none('_item', f'_item.{path}', value.holes)} for _item in {items}]"


def _unless_none(name: str, expression: str, may_be_none: bool) -> str:
    return f"None if {name} is None else {expression}" if may_be_none else expression
