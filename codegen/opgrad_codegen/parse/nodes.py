"""YAML as text, lists and maps that know their line. No scalar is interpreted here."""

from __future__ import annotations

from collections.abc import Collection
from typing import TypeAlias

from opgrad_codegen.parse.diagnostics import Mistake, Origin, Report
from opgrad_runtime.base.schema import did_you_mean


class Text(str):
    origin: Origin  # of the first line of the text
    is_folded = False  # whether YAML joined its lines with spaces


class Items(list["YamlNode"]):
    origin: Origin


class Fields(dict[Text, "YamlNode"]):
    origin: Origin

    def find(self, key: str) -> YamlNode | None:
        return self.get(Text(key))


YamlNode: TypeAlias = Text | Items | Fields


def text_at(origin: Origin, content: str) -> Text:
    text = Text(content)
    text.origin = origin
    return text


def fields_at(origin: Origin) -> Fields:
    fields = Fields()
    fields.origin = origin
    return fields


def as_text(value: YamlNode, what: str) -> Text:
    if not isinstance(value, Text):
        raise Mistake(value.origin, f"{what} must be text; quote it if it starts with [ or {{")
    return value


def as_fields(value: YamlNode, what: str, entry: str = "name: value") -> Fields:
    if isinstance(value, Text) and not value:
        return fields_at(value.origin)
    if not isinstance(value, Fields):
        raise Mistake(value.origin, f"{what} must hold `{entry}` entries")
    return value


def as_items(value: YamlNode | None) -> list[YamlNode]:
    """A list, for which one bare item may stand."""
    if value is None or value == "":
        return []
    return value if isinstance(value, Items) else [value]


def as_texts(value: YamlNode | None, what: str) -> tuple[Text, ...]:
    return tuple(as_text(item, f"each of {what}") for item in as_items(value))


def as_choice(value: YamlNode, what: str, choices: Collection[str]) -> Text:
    text = as_text(value, what)
    if text not in choices:
        hint = did_you_mean(text, choices) or f"; it can be {', '.join(choices)}"
        raise Mistake(text.origin, f"{what} cannot be `{text}`{hint}")
    return text


def as_flag(value: YamlNode | None, what: str) -> bool:
    if value is None:
        return False
    word = text_at(value.origin, as_text(value, what).lower())
    return as_choice(word, what, ("true", "false", "yes", "no")) in ("true", "yes")


def refuse_unknown(fields: Fields, known: Collection[str], what: str, report: Report) -> None:
    for key in fields:
        if key not in known:
            report.add(key.origin, f"{what} has no field `{key}`{did_you_mean(key, known)}")
