"""What a call does before it computes: variants, dimensions, dtypes and checks."""

from __future__ import annotations

import ast
import re

from opgrad_codegen.analyse import signature, syntax
from opgrad_codegen.analyse.syntax import indented, literal, origin_comment
from opgrad_codegen.analyse.translate import Context
from opgrad_codegen.diagnostics import Mistake, Report
from opgrad_codegen.model import Check, Declaration
from opgrad_codegen.parse.nodes import Text, text_at
from opgrad_runtime.dtypes import NAMED

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


class Prelude:
    """Its lines run on every kind of tensor, and again at each level, so they are idempotent."""

    def __init__(self, context: Context, declaration: Declaration, needs_dtype: bool) -> None:
        self.context, self.declaration = context.with_arguments(declaration), declaration
        self.stem = context.table.stem(declaration)
        self.operator = f"OP_{self.stem}"
        rule = declaration.dtype
        # Without casts or refusals, the dtype is that of the first tensor.
        self.promotes = bool(declaration.promoted) and (
            rule.inputs != "keep"
            or not declaration.complex
            or bool(rule.refuse)
            or declaration.family == "pointwise"
        )
        self.needs_dtype = needs_dtype or "follow" in rule.arguments.values()

    def lines(self) -> list[str]:
        declaration = self.declaration
        aliases = signature.synonyms(declaration, self.context.table.library.keyword_aliases)
        lines = [
            line
            for a, name in aliases.items()
            for line in (f"if {a} is not None:", f"    {name} = {a}")
        ]
        skipped = {name for name, kind in declaration.dtype.arguments.items() if kind == "follow"}
        if self.promotes:
            skipped |= {each.name for each in declaration.promoted if not each.is_list}
        lines += signature.conversions(declaration, self.operator, skipped)
        lines += self._variants() + self._dtypes() + self._dims()
        for check in declaration.checks:
            with self.context.report.catching():
                lines += self._check(check)
        if declaration.family in ("reduction", "along") and declaration.kernels:
            first = declaration.schema.arguments[0].name
            arguments = syntax.tuple_of(list(declaration.schema.by_name))
            lines += [
                f"if not {first}._data.ndim:",
                f"    return {self.operator}.on_one_element({arguments})",
            ]
        return lines

    def _variants(self) -> list[str]:
        declaration, lines = self.declaration, []
        again = signature.call_with(f"op_{self.stem}", declaration)
        if "inplace_argument" in declaration.variants:
            lines += [
                "if inplace:",
                f"    return {signature.call_with(f'in_place_{self.stem}', declaration)}",
            ]
        if "out" in declaration.variants:
            requested, rule = declaration.schema.by_name.get("dtype"), declaration.dtype
            # Sums and factories work in the dtype of `out`. For the rest, the result is cast.
            follows_out = rule.inputs == "accumulate" or not declaration.schema.tensors
            inputs = "".join(f", {each.name}" for each in declaration.promoted)
            widen = [f"    dtype = dtype or {self.operator}.dtype_for(out{inputs})"]
            lines += [
                "if out is not None:",
                *(widen if follows_out and requested and requested.kind == "ScalarType" else ()),
                f"    return _write_out({self.operator}.name, out, {again})",
            ]
        if "requires_grad" in declaration.variants:
            lines += ["if requires_grad:", f"    return {again}.requires_grad_()"]
        return lines

    def _dtypes(self) -> list[str]:
        declaration, operator = self.declaration, self.operator
        promoted = declaration.promoted
        requested = declaration.schema.by_name.get("dtype")
        if requested is not None and requested.kind != "ScalarType":
            requested = None
        lines = []
        if self.promotes:
            lines = self._promotion(requested is not None and declaration.dtype.inputs != "keep")
        elif self.needs_dtype and promoted:
            lines = [f"_dtype = {promoted[0].name}{'[0]' * promoted[0].is_list}._data.dtype"]
        elif self.needs_dtype:
            lines = [
                f"_dtype = _default_float(){' if dtype is None else dtype.dtype' * bool(requested)}"
            ]
        for name, kind in declaration.dtype.arguments.items():
            if kind == "follow":
                lines.append(f'{name} = {operator}.follow("{name}", {name}, _dtype)')
            elif kind != "any":
                require = f'{operator}.require("{name}", {name}, "{kind}")'
                each = declaration.schema.by_name[name]
                usual = f"if {name}._data.dtype is not {'BOOL' if kind == 'bool' else 'INT64'}:"
                lines += [require] if each.optional or each.is_list else [usual, f"    {require}"]
        return lines

    def _promotion(self, by_request: bool) -> list[str]:
        first, *others = promoted = self.declaration.promoted
        names = ", ".join(each.name for each in promoted)
        promote = (
            f"_dtype, {names} = {self.operator}.promote({names}{', requested=dtype' * by_request})"
        )
        if first.optional or any(
            (each.optional and each.is_list) or each.holes for each in promoted
        ):
            return [promote]
        if first.is_list:
            tests = [
                first.name,
                f"(_dtype := {first.name}[0]._data.dtype) in {self.operator}.dtypes",
            ]
            others = list(promoted)
        else:
            tests = [
                f"isinstance({first.name}, Tensor)",
                f"(_dtype := {first.name}._data.dtype) in {self.operator}.dtypes",
            ]
        for each in others:
            same = f"isinstance({each.name}, Tensor) and {each.name}._data.dtype is _dtype"
            if each.is_list:
                same = f"_all([_item._data.dtype is _dtype for _item in {each.name}])"
            tests.append(f"({each.name} is None or ({same}))" if each.optional else same)
        tests += ["dtype is None"] * by_request
        return [
            "if not (",
            f"    {tests[0]}",
            *indented(f"and {test}" for test in tests[1:]),
            "):",
            f"    {promote}",
        ]

    def _dims(self) -> list[str]:
        declaration, lines = self.declaration, []
        by_name = declaration.schema.by_name
        if declaration.family == "reduction":
            if not {"dim", "keepdim"} <= set(by_name) or (
                by_name["dim"].optional and not by_name["dim"].is_list
            ):
                raise Mistake(
                    declaration.origin,
                    "a reduction takes `int dim` or `int[1]? dim`, and `keepdim`",
                )
        for name, rank_code in dims_of(declaration).items():
            each, rank = by_name[name], self.context.source(rank_code)
            rank = f"({rank})" if " if " in rank else rank
            wrap = f'{name} = {self.operator}.wrap_dim("{name}", {name}, {rank})'
            if declaration.family == "reduction" and each.is_list:
                lines.append(f"{wrap} if {name} else tuple(_range({rank}))")
                continue
            tests = [f"{name} is not None"] * each.optional + [f"not 0 <= {name} < {rank}"] * (
                not each.is_list
            )
            lines += [f"if {' and '.join(tests)}:", f"    {wrap}"] if tests else [wrap]
        return lines

    def _check(self, check: Check) -> list[str]:
        tree = ast.UnaryOp(ast.Not(), syntax.expression(check.condition))
        [failed] = self.context.on_tensors([tree], check.condition.origin)
        kind = "" if check.error == "RuntimeError" else f", {check.error}"
        return [
            origin_comment(check.condition.origin, check.condition),
            f"if {ast.unparse(failed)}:",
            f"    raise {self.operator}.refusal({self._message(check)}{kind})",
        ]

    def _message(self, check: Check) -> str:
        """Braces around an expression over the arguments show its value. Others stay text."""
        template, values = "", []
        for position, piece in enumerate(_PLACEHOLDER.split(check.message)):
            value = self._placeholder(check, piece) if position % 2 else None
            if value is None:
                text = f"{{{piece}}}" if position % 2 else piece
                template += text.replace("{", "{{").replace("}", "}}")
            else:
                template, values = template + "{}", [*values, value]
        return (
            f"{literal(template)}.format({', '.join(values)})" if values else literal(check.message)
        )

    def _placeholder(self, check: Check, text: str) -> str | None:
        trial = Report()
        context = Context(self.context.table, self.context.topic, trial, self.context.names)
        with trial.catching():
            code = text_at(check.message.origin, text)
            source = context.source(code)
            if not trial.mistakes and syntax.names_read([syntax.expression(code)]) & context.names:
                return (
                    f"tuple({source})"
                    if source.endswith(".shape") and "._data." not in source
                    else source
                )
        return None


def dims_of(declaration: Declaration) -> dict[str, Text]:
    """The dimension arguments with their ranks. A family along dimensions implies `dim`."""
    schema = declaration.schema
    if declaration.dims or declaration.family not in ("reduction", "along"):
        return dict(declaration.dims.items())
    if "dim" not in schema.by_name or not schema.tensors:
        raise Mistake(declaration.origin, f"the family {declaration.family} needs `dim`, or `dims`")
    return {"dim": text_at(declaration.origin, f"{schema.tensors[0].name}.ndim")}


def result_dtypes(declaration: Declaration) -> list[str]:
    """An expression for each result's dtype, given the common `_dtype`."""
    found = []
    for result in declaration.schema.results:
        word = declaration.dtype.results.get(result.name)
        source = declaration.schema.by_name.get(word or "")
        if source is not None:
            dtype = f"{word}._data.dtype" if source.is_tensor else f"{word}.dtype"
            found.append(f"(_dtype if {word} is None else {dtype})" if source.optional else dtype)
        elif word in NAMED:
            found.append(word.upper() if word in ("bool", "int64") else f'NAMED["{word}"].dtype')
        else:
            found.append("_dtype" if word is None else f"_{word}_of(_dtype)")
    return found
