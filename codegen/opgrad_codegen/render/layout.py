"""Laying generated code out for people: long lines broken, and one kind of quote.

A real formatter would take longer than all the rest of generation. This one only moves line
breaks inside brackets, or adds a pair around a whole expression, which cannot change a meaning.
"""

from __future__ import annotations

import itertools
import re
import textwrap
from collections.abc import Iterator

WIDTH = 100
_INDENT = "    "
_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_STRINGS = re.compile(_STRING)
_TOKENS = re.compile(rf"{_STRING}|[][(){{}}]")
_F_STRING = re.compile(r"""\bf["']""")  # it can nest quotes, which `_STRING` cannot follow
_DOCSTRING = re.compile(r'(^ *"""(?s:.*?)"""$)', re.MULTILINE)
_STATEMENT = re.compile(r"(return |(?:el)?if |while |.* [-+*/|&]?= )(.*?):?")
# The spaces at which an expression breaks, from the loosest binding to the tightest.
_BREAKS = [
    re.compile(pattern)
    for pattern in (
        r" (?=for )",
        r"(?<=,) (?!.* in )",  # but not among the variables of a `for`
        r" (?=if |else )",
        r" (?=or )",
        r" (?=and )",
        r" (?=[|&] )",
        r" (?=[-+] )",
        r" (?=[*/@] )",
    )
]


def laid_out(source: str) -> str:
    pieces = _DOCSTRING.split(source)
    pieces[::2] = ["\n".join(map(_line, code.split("\n"))) for code in pieces[::2]]
    return "".join(pieces)


def _line(line: str) -> str:
    if len(line) <= WIDTH and "'" not in line:
        return line
    text = line.lstrip(" ")
    margin = line.removesuffix(text)
    if text.startswith("#"):
        continued = f"{margin}#   "
        return textwrap.fill(
            line, WIDTH, subsequent_indent=continued, break_long_words=False, break_on_hyphens=False
        )
    if _F_STRING.search(text):
        return line
    return "\n".join(_statement(_STRINGS.sub(_double_quoted, text), margin))


def _double_quoted(string: re.Match[str]) -> str:
    inside = string[0][1:-1]
    return string[0] if '"' in inside or "\\'" in inside else f'"{inside}"'


def _statement(text: str, margin: str) -> Iterator[str]:
    if len(margin + text) <= WIDTH:
        return iter([margin + text])
    if text.endswith(","):  # an item of a list that is already open
        return _expression(text, margin)
    match = _STATEMENT.fullmatch(_outline(text))
    if match and len(_operands(value := text[match.start(2) : match.end(2)])) > 1:
        return _bracketed(f"{text[: match.start(2)]}(", value, f"){text[match.end(2) :]}", margin)
    return _opened(text, margin)


def _expression(text: str, margin: str) -> Iterator[str]:
    """Lines for `text`, which stands inside brackets."""
    if len(margin + text) <= WIDTH:
        yield margin + text
    elif len(operands := _operands(text)) > 1:
        for operand in operands:
            yield from _expression(operand, margin)
    else:
        yield from _opened(text, margin)


def _opened(text: str, margin: str) -> Iterator[str]:
    """Lines for `text`, broken inside its longest pair of brackets."""
    insides = [each.span(1) for each in re.finditer(r"[([{](\0+)[)\]}]", _outline(text))]
    if not insides:
        return iter([margin + text])
    start, end = max(insides, key=lambda span: span[1] - span[0])
    return _bracketed(text[:start], text[start:end], text[end:], margin)


def _bracketed(opening: str, inside: str, closing: str, margin: str) -> Iterator[str]:
    yield margin + opening
    yield from _expression(inside, margin + _INDENT)
    yield margin + closing


def _operands(text: str) -> list[str]:
    """The parts of `text` between its loosest operators."""
    outline = _outline(text)
    for pattern in _BREAKS:
        if spaces := [each.start() for each in pattern.finditer(outline)]:
            return [text[a + 1 : b] for a, b in itertools.pairwise([-1, *spaces, len(text)])]
    return [text]


def _outline(text: str) -> str:
    """`text` with what is inside its strings and brackets blanked out."""
    pieces, depth, done = [], 0, 0
    for token in _TOKENS.finditer(text):
        start, end = token.span()
        if token[0] in "([{":
            if depth == 0:
                pieces.append(text[done:end])
                done = end
            depth += 1
        elif token[0] in ")]}":
            if depth == 1:
                pieces.append("\0" * (start - done))
                done = start
            depth = max(depth - 1, 0)
        elif depth == 0:
            pieces += [text[done:start], "_" * (end - start)]
            done = end
    return "".join(pieces) + ("\0" * (len(text) - done) if depth else text[done:])
