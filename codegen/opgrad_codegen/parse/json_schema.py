"""JSON Schemas of the two files, for editors, from the lists that the parser itself uses."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from opgrad_codegen.parse import declarations, derivatives, library, model

# YAML reads a formula such as `1` as a number, and the generator reads it as text.
_CODE = {"type": ["string", "number", "boolean"]}
_TEXT = {"type": "string"}
_MERGE = {"<<": {"type": ["object", "array"]}}


def _map(values: Any) -> dict[str, Any]:
    return {"type": "object", "additionalProperties": values}


def _one_or_more(item: Any) -> dict[str, Any]:
    return {"anyOf": [item, {"type": "array", "items": item}]}


def _record(names: Iterable[str], kinds: dict[str, Any], default: Any) -> dict[str, Any]:
    properties = {name: kinds.get(name, default) for name in names}
    return {"type": "object", "properties": properties | _MERGE, "additionalProperties": False}


def ops_schema() -> dict[str, Any]:
    interval = {"type": "array", "minItems": 2, "maxItems": 2}
    operator_fields = {
        "op": {**_TEXT, "description": "name(Tensor x, float scale=1.0) -> Tensor"},
        "family": {"enum": list(model.FAMILIES)},
        "numbers": {"enum": list(model.NUMBERS)},
        "dtype": {"anyOf": [_TEXT, _map(_one_or_more(_TEXT))]},
        "dims": {"anyOf": [_one_or_more(_TEXT), _map(_CODE)]},
        "check": _map({"anyOf": [_TEXT, _map(_TEXT)]}),
        "kernel": {"anyOf": [_CODE, _map(_CODE)]},
        "module": {"anyOf": [_one_or_more(_TEXT), _map({"type": ["string", "null"]})]},
        "prepare": _map(_CODE),
        "domain": _map(interval),
        "tolerance": {"type": ["number", "string"]},  # YAML 1.1 reads `1e-6` as text
        "variants": _one_or_more({"enum": list(model.VARIANTS)}),
        "operators": _one_or_more({"enum": list(declarations.OPERATORS)}),
        **dict.fromkeys(declarations.LIST_FIELDS, _one_or_more(_CODE)),
        **{name: {"type": "boolean"} for name in declarations.FLAG_FIELDS},
    }
    operator = _record(declarations.FIELDS, operator_fields, _CODE) | {"required": ["op"]}
    file_fields = {
        "format": {"const": model.FORMAT},
        "package": _TEXT,
        "templates": {},
        "helpers": _map(_CODE),
        "keyword_aliases": _map(_TEXT),
        "ops": {"type": "array", "items": operator},
    }
    return _document("ops.yaml", _record(library.ROOT_FIELDS, file_fields, _one_or_more(_TEXT)))


def derivatives_schema() -> dict[str, Any]:
    fields = {
        "forward": {"anyOf": [_CODE, _map(_CODE)]},
        "add_into": _TEXT,
        "constant_results": _one_or_more(_TEXT),
    }
    formulas = _record(derivatives.FIELDS, fields, _map(_CODE))
    entries = _map({"anyOf": [{"enum": list(derivatives.WHOLE_ENTRIES)}, formulas]})
    helpers = {"patternProperties": {r"\(": _CODE}, "type": ["object", "null"]}
    return _document("derivatives.yaml", entries | helpers)


def _document(title: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": f"opgrad {title}",
        **schema,
    }


SCHEMAS = {"ops": ops_schema, "derivatives": derivatives_schema}
