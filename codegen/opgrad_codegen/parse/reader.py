"""Reading a YAML file into `nodes`, within limits that no real file reaches.

It builds from the parser's events, where `yaml.compose` would recurse without bound in C.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from opgrad_codegen.parse.diagnostics import Mistake, Origin, Report
from opgrad_codegen.parse.nodes import (
    Fields,
    Items,
    YamlNode,
    as_fields,
    as_items,
    as_text,
    fields_at,
    text_at,
)

MOST_BYTES = 16 << 20  # in a file, and in its text once aliases are expanded
MOST_VALUES = 1_000_000  # once aliases are expanded
MOST_DEPTH = 50
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def read_yaml(folder: Path, file: str, report: Report) -> Fields:
    start = Origin(folder, file, 1)
    try:
        with (folder / file).open("rb") as stream:
            content = stream.read(MOST_BYTES + 1)
    except OSError as error:
        raise Mistake(start, f"cannot read this file: {error.strerror}") from None
    if len(content) > MOST_BYTES:
        raise Mistake(start, f"this file is over the limit of {MOST_BYTES >> 20} MiB")
    try:
        return _Builder(start, report).build(yaml.parse(content, _LOADER))
    except yaml.MarkedYAMLError as error:
        # An unclosed quote or bracket is noticed far below the line that opened it.
        unclosed = any(word in (error.context or "") for word in ("flow", "quoted", "simple key"))
        mark = error.context_mark if unclosed else error.problem_mark
        cause = ", ".join(part for part in (error.context, error.problem) if part)
        origin = start.below(mark.line if mark else 0)
        near = b"".join(content.splitlines()[max(origin.line - 2, 0) : origin.line])
        raise Mistake(origin, f"not valid YAML: {cause}{_hint(cause, near)}") from None
    except yaml.reader.ReaderError as error:
        origin = start.below(content.count(b"\n", 0, error.position))
        raise Mistake(origin, f"save this file as UTF-8 text: {error.reason}") from None


def _hint(cause: str, near: bytes) -> str:
    if "\N{NO-BREAK SPACE}".encode() in near:
        return "; this line or the one above has a no-break space, as copied text often does"
    if "expected key" in cause:
        return "; check the indentation, and quote all of a text that starts with [, { or a quote"
    if "block sequence entries" in cause:
        return "; write a leading minus with no space after it"
    if "flow level" in cause:  # the scanner looks ahead, and has a limit of its own
        return f"; this is nested deeper than the limit of {MOST_DEPTH}"
    if "tab" in cause or "cannot start any token" in cause:
        return "; indent with spaces, and quote text that starts with a symbol"
    return "; quote text that holds `: `" if "mapping values" in cause else ""


@dataclass
class _Open:
    """A list or map that is being read, and the totals when it began."""

    items: Items
    is_map: bool
    anchor: str | None
    values: int
    characters: int
    is_flow: bool = False


class _Builder:
    def __init__(self, start: Origin, report: Report) -> None:
        self.start, self.report = start, report
        self.anchors: dict[str, tuple[YamlNode, int, int]] = {}
        self.values = self.characters = 0

    def build(self, events: Any) -> Fields:
        stack = [_Open(Items(), False, None, 0, 0)]
        origin = self.start
        for event in events:
            if event.start_mark.line + 1 != origin.line:
                origin = Origin(origin.folder, origin.file, event.start_mark.line + 1)
            value = self._step(event, origin, stack)
            if value is not None:
                stack[-1].items.append(value)
        documents = [each for each in stack[0].items if each != ""]
        if len(documents) > 1:
            raise Mistake(documents[1].origin, "a file holds one document; remove the `---` above")
        return as_fields(documents[0], "a file") if documents else fields_at(self.start)

    def _step(self, event: Any, origin: Origin, stack: list[_Open]) -> YamlNode | None:
        """The value that `event` completes, if any."""
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            raise Mistake(origin, "YAML tags mean nothing here; quote text that starts with !")
        if isinstance(event, yaml.ScalarEvent):
            text = text_at(origin.below(1) if event.style in ("|", ">") else origin, event.value)
            last_line = event.end_mark.line + 1 if event.end_mark else 0
            text.is_folded = event.style != "|" and last_line > origin.line
            if stack[-1].is_flow and not event.style and text.count("(") > text.count(")"):
                raise Mistake(origin, f"inside [] or {{}} a comma ends `{text}`; quote the whole")
            self._count(origin, 1, len(text))
            if event.anchor:
                self.anchors[event.anchor] = text, 1, len(text)
            return text
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise Mistake(origin, f"no anchor `&{event.anchor}` ends above this line")
            value, *size = self.anchors[event.anchor]
            self._count(origin, *size)
            return value
        if isinstance(event, yaml.CollectionStartEvent):
            if len(stack) > MOST_DEPTH:
                raise Mistake(origin, f"this is nested deeper than the limit of {MOST_DEPTH}")
            is_map = isinstance(event, yaml.MappingStartEvent)
            stack.append(_Open(Items(), is_map, event.anchor, self.values, self.characters))
            stack[-1].items.origin, stack[-1].is_flow = origin, bool(event.flow_style)
            self._count(origin, 1, 0)
        elif isinstance(event, yaml.CollectionEndEvent):
            done = stack.pop()
            value = self._pair_up(done.items) if done.is_map else done.items
            if done.anchor:
                size = [self.values - done.values, self.characters - done.characters]
                self.anchors[done.anchor] = value, size[0], size[1]
            return value
        return None

    def _count(self, origin: Origin, values: int, characters: int) -> None:
        self.values += values
        self.characters += characters
        if self.values > MOST_VALUES or self.characters > MOST_BYTES:
            limit = f"{MOST_VALUES:,} values or {MOST_BYTES >> 20} MiB"
            raise Mistake(origin, f"with its aliases expanded, this is over the limit of {limit}")

    def _pair_up(self, items: Items) -> Fields:
        fields, merged = fields_at(items.origin), []
        for written, value in zip(items[::2], items[1::2], strict=True):
            key = as_text(written, "a key")
            if key == "<<":
                merged += [as_fields(each, "`<<`") for each in as_items(value)]
            elif key in fields:
                self.report.add(key.origin, f"`{key}` is given twice")
            else:
                fields[key] = value
        for defaults in merged:
            for key, value in defaults.items():
                fields.setdefault(key, value)
        return fields
