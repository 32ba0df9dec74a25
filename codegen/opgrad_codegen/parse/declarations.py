"""One entry of `ops`."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from typing import Any

from opgrad_codegen.parse import model
from opgrad_codegen.parse.diagnostics import Mistake, Report
from opgrad_codegen.parse.model import Check, Declaration, DTypeRule
from opgrad_codegen.parse.modules import parse_modules
from opgrad_codegen.parse.nodes import (
    Fields,
    Text,
    YamlNode,
    as_choice,
    as_fields,
    as_flag,
    as_text,
    as_texts,
    refuse_unknown,
    text_at,
)
from opgrad_runtime.base.dtypes import NAMED
from opgrad_runtime.base.roles import Roles
from opgrad_runtime.base.schema import Schema, SchemaError, did_you_mean, parse_schema
from opgrad_runtime.tensor.promotion import RULES

_CODE_FIELDS = (
    "shape",
    "composite",
    "sparse",
    "large",
    "on_arrays",
    "batch",
    "in_place",
    "reference",
    "process",
)
LIST_FIELDS = ("aliases", "stands_for", "samples", "invalid")
FLAG_FIELDS = (
    "complex",
    "random",
    "effects",
    "raises",
    "variadic",
    "widen",
    "wraps",
    "reads_layout",
)
FIELDS = (
    *("op", "doc", "family", "dtype", "dims", "check", "kernel", "domain", "numbers"),
    *("prepare", "tolerance", "lowering"),
    *("variants", "operators", "role", "module", *_CODE_FIELDS, *LIST_FIELDS, *FLAG_FIELDS),
)
_ERRORS = ("RuntimeError", "ValueError", "IndexError", "TypeError", "NotImplementedError")
OPERATORS = (
    *model.BINARY_OPERATORS,
    *model.REFLECTED_OPERATORS,
    *model.IN_PLACE_OPERATORS,
    *model.UNARY_OPERATORS,
)


def parse_declaration(fields: Fields, namespaces: Collection[str], report: Report) -> Declaration:
    refuse_unknown(fields, FIELDS, "an operator", report)
    signature = as_text(fields.find("op") or _missing_signature(fields), "`op`")
    try:
        schema = parse_schema(signature)
    except SchemaError as error:
        raise Mistake(signature.origin, str(error)) from None
    codes = {key: as_text(fields[key], f"`{key}`") for key in fields if key in _CODE_FIELDS}
    kernels = _kernels(fields.find("kernel"))
    if not kernels and "composite" not in codes:
        raise Mistake(signature.origin, f"{schema.name} needs a `kernel` or a `composite`")
    family, role, doc = fields.find("family"), fields.find("role"), fields.find("doc")
    family_name = None if family is None else as_choice(family, "`family`", model.FAMILIES)
    # A view has its input's dtype, and a composite leaves dtypes to the operators that it calls.
    keeps = family_name == "view" or (not kernels and family_name is None)
    flags = {key: as_flag(fields.find(key), f"`{key}`") for key in FLAG_FIELDS}
    if keeps and "dtype" not in fields and "complex" not in fields:
        flags["complex"] = True
    variants = frozenset(_choices(fields, "variants", model.VARIANTS))
    lists = {key: as_texts(fields.find(key), f"`{key}`") for key in LIST_FIELDS}
    verbatim: dict[str, Any] = {**lists, **flags, **{str(key): codes[key] for key in codes}}
    return Declaration(
        schema=schema,
        origin=signature.origin,
        name=_without_overload(signature, schema, namespaces),
        doc="" if doc is None else as_text(doc, "`doc`").strip(),
        family=family_name and str(family_name),
        dtype=_dtype(fields.find("dtype"), schema, "keep" if keeps else "promote"),
        lowering=None
        if (found := fields.find("lowering")) is None
        else as_text(found, "`lowering`"),
        role=None if role is None else as_choice(role, "`role`", Roles.__annotations__),
        numbers=next(iter(_choices(fields, "numbers", model.NUMBERS)), None),
        dims=_dims(fields.find("dims"), schema),
        checks=_checks(fields.find("check")),
        kernels=kernels,
        prepare={
            name: as_text(code, "a prepared value")
            for name, code in _entries(fields.find("prepare"), "`prepare`", "name: expression")
        },
        variants=variants,
        modules=parse_modules(fields.find("module"), schema, "inplace_argument" in variants),
        operators=_choices(fields, "operators", OPERATORS),
        domain=_domain(fields.find("domain"), schema),
        tolerance=_tolerance(fields.find("tolerance")),
        **verbatim,
    )


def _missing_signature(fields: Fields) -> YamlNode:
    raise Mistake(fields.origin, "an operator needs `op`, its signature")


def _without_overload(signature: Text, schema: Schema, namespaces: Collection[str]) -> str:
    name = schema.name
    inside = [each for each in (*namespaces, model.METHODS_ONLY) if name.startswith(f"{each}.")]
    prefix = f"{max(inside, key=len)}." if inside else ""
    base, *overload = name.removeprefix(prefix).split(".")
    if len(overload) > 1:
        raise Mistake(signature.origin, f"list the namespace of {name} under `namespaces`")
    return prefix + base


def _choices(fields: Fields, key: str, choices: Collection[str]) -> tuple[Text, ...]:
    what = f"`{key}`"
    return tuple(as_choice(item, what, choices) for item in as_texts(fields.find(key), what))


def _kernels(value: YamlNode | None) -> dict[str, Text]:
    if value is None or isinstance(value, Text):
        return {} if value is None else {"": value}
    entries = as_fields(value, "`kernel`").items()
    return {("" if key == "default" else key): as_text(code, "a kernel") for key, code in entries}


def _argument(key: Text, schema: Schema, known: Collection[str]) -> Text:
    if key not in known:
        raise Mistake(key.origin, f"{schema.name} has no such `{key}`{did_you_mean(key, known)}")
    return key


def _dtype(value: YamlNode | None, schema: Schema, default: str) -> DTypeRule:
    if value is None:
        return DTypeRule(default)
    results = [result.name for result in schema.results]
    sources = [each.name for each in schema.arguments if each.kind in ("Tensor", "ScalarType")]
    result_types = ("real", "complex", *NAMED, *sources)
    if isinstance(value, Text):
        word = str(as_choice(value, "`dtype`", (*RULES, *result_types)))
        if word in RULES:
            return DTypeRule(word)
        return DTypeRule(default, results=dict.fromkeys(results, word))
    inputs, refuse = default, tuple[str, ...]()
    arguments, chosen = {}, {}
    tensors = [each.name for each in schema.tensors]
    for key, entry in as_fields(value, "`dtype`").items():
        if _argument(key, schema, ("inputs", "refuse", *tensors, *results)) in results:
            chosen[str(key)] = str(as_choice(entry, "a result's dtype", result_types))
        elif key in tensors:
            arguments[str(key)] = str(
                as_choice(entry, "an argument's dtype", model.ARGUMENT_DTYPES)
            )
        elif key == "inputs":
            inputs = str(as_choice(entry, "`inputs`", RULES))
        else:
            refuse = tuple(
                str(as_choice(e, "`refuse`", NAMED)) for e in as_texts(entry, "`refuse`")
            )
    return DTypeRule(inputs, arguments, chosen, refuse)


def _dims(value: YamlNode | None, schema: Schema) -> dict[Text, Text]:
    """Each dimension argument with its rank: that of the first tensor, unless a map gives it."""
    integers = [each.name for each in schema.arguments if each.kind == "int"]
    if isinstance(value, Fields):
        return {_argument(k, schema, integers): as_text(v, "a rank") for k, v in value.items()}
    names = as_texts(value, "`dims`")
    if names and not schema.tensors:
        raise Mistake(names[0].origin, f"{schema.name} has no tensor to give `{names[0]}` a rank")
    return {
        _argument(name, schema, integers): text_at(name.origin, f"{schema.tensors[0].name}.ndim")
        for name in names
    }


def _entries(value: YamlNode | None, what: str, entry: str) -> Iterable[tuple[Text, YamlNode]]:
    return () if value is None else as_fields(value, what, entry).items()


def _checks(value: YamlNode | None) -> tuple[Check, ...]:
    checks = []
    for condition, entry in _entries(value, "`check`", "condition: message"):
        if isinstance(entry, Fields) and len(entry) == 1:
            [(error, message)] = entry.items()
            kind = as_choice(error, "an error's type", _ERRORS)
            checks.append(Check(condition, as_text(message, "a message"), kind))
        else:
            checks.append(Check(condition, as_text(entry, "a message")))
    return tuple(checks)


def _tolerance(value: YamlNode | None) -> float | None:
    if value is None:
        return None
    try:
        tolerance = float(as_text(value, "`tolerance`"))
    except ValueError:
        tolerance = math.nan
    if not 0 < tolerance < 1:
        raise Mistake(value.origin, "`tolerance` is a relative error between 0 and 1, as in 1e-6")
    return tolerance


def _domain(value: YamlNode | None, schema: Schema) -> dict[str, tuple[float, float]]:
    domain = {}
    for key, entry in _entries(value, "`domain`", "argument: [low, high]"):
        try:
            low, high = (
                float(end.replace(".inf", "inf")) for end in as_texts(entry, "an interval")
            )
        except ValueError:
            low = high = math.nan
        if not low < high:
            raise Mistake(entry.origin, "a domain is two rising numbers, as in [0.1, 5]")
        domain[str(_argument(key, schema, schema.by_name))] = low, high
    return domain
