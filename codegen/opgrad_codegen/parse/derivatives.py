"""One entry of derivatives.yaml."""

from __future__ import annotations

from opgrad_codegen.parse.diagnostics import Mistake, Report
from opgrad_codegen.parse.model import (
    DERIVED,
    FINITE_DIFFERENCES,
    NON_DIFFERENTIABLE,
    NOT_IMPLEMENTED,
    DerivativeEntry,
    Formulas,
)
from opgrad_codegen.parse.nodes import (
    Text,
    YamlNode,
    as_choice,
    as_fields,
    as_text,
    as_texts,
    refuse_unknown,
)

FIELDS = ("partials", "backward", "forward", "add_into", "constant_results")
WHOLE_ENTRIES = ("composite", DERIVED, FINITE_DIFFERENCES, NON_DIFFERENTIABLE, NOT_IMPLEMENTED)


def parse_derivative(name: Text, value: YamlNode, report: Report) -> DerivativeEntry:
    if isinstance(value, Text):
        whole = as_choice(value, f"the entry of {name}, unless it has formulas,", WHOLE_ENTRIES)
        return DerivativeEntry(name.origin, whole=whole)
    fields = as_fields(value, f"the entry of {name}")
    if (shared := fields.find("let")) is not None:
        raise Mistake(shared.origin, "`let` goes inside `partials`, `backward` or `forward`")
    refuse_unknown(fields, FIELDS, "a derivative", report)
    partials, backward, forward, add_into = map(fields.find, FIELDS[:4])
    if partials is not None and backward is not None:
        raise Mistake(name.origin, f"{name} needs either `partials` or `backward`")
    if partials is None and backward is None and forward in (None, NOT_IMPLEMENTED):
        raise Mistake(name.origin, f"{name} needs `partials`, `backward` or a `forward` formula")
    return DerivativeEntry(
        name.origin,
        partials=_formulas(partials, "`partials`"),
        backward=_formulas(backward, "`backward`"),
        forward=forward if isinstance(forward, Text) else _formulas(forward, "`forward`"),
        add_into=None if add_into is None else as_text(add_into, "`add_into`"),
        constant_results=as_texts(fields.find("constant_results"), "`constant_results`"),
    )


def _formulas(value: YamlNode | None, what: str) -> Formulas | None:
    if value is None:
        return None
    fields = as_fields(value, what, "name: formula")
    if not isinstance(shared := fields.find("let"), Text | None):
        raise Mistake(shared.origin, "`let` is Python, as in `let: s = 2 * x`, or lines under `|`")
    texts = {key: as_text(code, "a formula") for key, code in fields.items()}
    let = texts.pop(Text("let"), None)
    return Formulas(value.origin, texts, let)
