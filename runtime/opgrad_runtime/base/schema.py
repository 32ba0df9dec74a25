"""Operator signatures, in PyTorch's schema notation."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Container, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

KINDS = (
    "Tensor",
    "int",
    "float",
    "bool",
    "str",
    "Scalar",
    "ScalarType",
    "Device",
    "Generator",
    "Any",
)
_SIGNATURE = re.compile(r"\s*([\w.]+)\s*\((.*)\)\s*->\s*(.+?)\s*", re.DOTALL)
_ENTRY = re.compile(
    r"(?P<kind>\w+)(?:\(\w+!?\))?(?P<holes>\?(?=\[))?(?:\[(?P<length>\d*)\])?(?P<optional>\?)?"
    r"(?:\s+(?P<name>\w+))?(?:\s*=\s*(?P<default>.+))?",
    re.DOTALL,
)
_PIECE = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\[[^\]]*\]|\([^)]*\)|[^,])+""")
_DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(("Tensor", "float", "Scalar"), int | float | complex),
    **dict.fromkeys(("str", "Device"), str),
    **dict.fromkeys(("int", "bool"), int),
    "Any": object,
}
REQUIRED: Any = object()


class SchemaError(RuntimeError):
    """A signature that cannot be read."""


@dataclass(frozen=True)
class Argument:
    """An entry of a signature. As in PyTorch's schemas, results have this type too."""

    name: str
    kind: str
    optional: bool = False
    is_list: bool = False
    length: int | None = None  # `int[2]` also takes one int, and repeats it
    holes: bool = False  # whether items may be None, as in `Tensor?[]`
    default: Any = REQUIRED
    keyword_only: bool = False

    @property
    def is_tensor(self) -> bool:
        return self.kind == "Tensor"

    @property
    def type(self) -> str:
        brackets = f"[{self.length or ''}]" if self.is_list else ""
        return f"{self.kind}{'?' * self.holes}{brackets}{'?' * self.optional}"


@dataclass(frozen=True)
class Schema:
    text: str
    name: str
    arguments: tuple[Argument, ...]
    results: tuple[Argument, ...]

    @property
    def is_functional(self) -> bool:
        """Whether it returns a fixed number of tensors, and writes to no argument."""
        plain = all(result.is_tensor and not result.is_list for result in self.results)
        return plain and bool(self.results) and "!)" not in self.text

    @cached_property
    def by_name(self) -> dict[str, Argument]:
        return {argument.name: argument for argument in self.arguments}

    @cached_property
    def positions(self) -> dict[str, int]:
        return {argument.name: i for i, argument in enumerate(self.arguments)}

    @cached_property
    def tensors(self) -> tuple[Argument, ...]:
        return tuple(argument for argument in self.arguments if argument.is_tensor)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A suffix for a message that offers the nearest known word, if one is near."""
    import difflib  # only for errors, so it stays out of opgrad's own import

    near = difflib.get_close_matches(word, sorted(known), n=1)
    return f"; did you mean `{near[0]}`?" if near else ""


def parse_schema(text: str) -> Schema:
    match = _SIGNATURE.fullmatch(text)
    if match is None or not all(part.isidentifier() for part in match[1].split(".")):
        raise SchemaError("a signature reads `name(Tensor x, float scale=1.0) -> Tensor`")
    name, inside, after = match.groups()
    arguments: list[Argument] = []
    keyword_only = False
    for piece in pieces_of(inside):
        if piece == "*":
            keyword_only = True
            continue
        argument = _parse_entry(piece, "", keyword_only)
        follows_default = any(each.default is not REQUIRED for each in arguments)
        if argument.default is REQUIRED and follows_default and not keyword_only:
            raise SchemaError(f"`{argument.name}` needs a default, as it follows one that has one")
        arguments.append(argument)
    pieces = pieces_of(after[1:-1] if after[0] + after[-1] == "()" else after)
    results = [
        _parse_entry(piece, "result" if len(pieces) == 1 else f"result{i}", False)
        for i, piece in enumerate(pieces)
    ]
    names = [each.name for each in (*arguments, *results)]
    if repeated := [each for each in names if names.count(each) > 1]:
        raise SchemaError(f"`{repeated[0]}` names two things among the arguments and results")
    return Schema(" ".join(text.strip().splitlines()), name, tuple(arguments), tuple(results))


def pieces_of(text: str) -> list[str]:
    return [piece.strip() for piece in _PIECE.findall(text) if piece.strip()]


def _parse_entry(text: str, unnamed: str, keyword_only: bool) -> Argument:
    match = _ENTRY.fullmatch(text)
    if match is None or not (match["name"] or unnamed).isidentifier():
        raise SchemaError(f"`{text}` is not a type followed by a name, as in `Tensor x`")
    kind = "int" if match["kind"] == "SymInt" else match["kind"]
    if kind not in KINDS:
        raise SchemaError(f"unknown type `{kind}`{did_you_mean(kind, KINDS)}")
    length = int(match["length"]) if match["length"] else None
    default = REQUIRED if match["default"] is None else _parse_default(match["default"])
    if default is None and not match["optional"] and kind != "Any":
        raise SchemaError(f"`{match['name']}` defaults to None, so its type needs a `?`")
    items = default if type(default) is tuple and match["length"] is not None else (default,)
    if default not in (REQUIRED, None) and not all(
        isinstance(i, _DEFAULTS.get(kind, ())) for i in items
    ):
        raise SchemaError(f"the default of `{match['name']}` is not of type {kind}")
    if kind == "float" and type(default) is int:
        default = float(default)
    if length and type(default) in (int, float):
        default = (default,) * length
    return Argument(
        name=match["name"] or unnamed,
        kind=kind,
        optional=bool(match["optional"]),
        is_list=match["length"] is not None,
        length=length,
        holes=bool(match["holes"]),
        default=default,
        keyword_only=keyword_only,
    )


def _parse_default(text: str) -> Any:
    if text in ("inf", "-inf"):
        return math.inf if text == "inf" else -math.inf
    try:
        value = ast.literal_eval(text)
    except (SyntaxError, ValueError, TypeError):
        raise SchemaError(f"the default `{text}` is not a Python literal") from None
    return tuple(value) if isinstance(value, list) else value


def is_dimension(name: str, family: str | None, dims: Container[str]) -> bool:
    """Whether this argument decides ranks, which makes it a constant of a derived kernel."""
    return name in dims or (family in ("along", "reduction") and name in ("dim", "dims", "keepdim"))
