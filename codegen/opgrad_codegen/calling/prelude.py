"""What a call does before it computes: variants, dimensions, dtypes and checks."""

from __future__ import annotations

from opgrad_codegen.calling import signature
from opgrad_codegen.calling.checks import check_lines
from opgrad_codegen.calling.overriding import operator_override, plan_override
from opgrad_codegen.parse.diagnostics import Mistake
from opgrad_codegen.parse.model import Declaration
from opgrad_codegen.parse.nodes import Text, text_at
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.access import call_with
from opgrad_codegen.resolve.syntax import guarded, indented
from opgrad_codegen.resolve.translate import Context
from opgrad_runtime.base.dtypes import NAMED
from opgrad_runtime.base.schema import Argument


class Prelude:
    """Its lines run on every kind of tensor, and again at each level, so they are idempotent."""

    def __init__(self, context: Context, declaration: Declaration, needs_dtype: bool) -> None:
        self.context, self.declaration = context.with_arguments(declaration), declaration
        self.stem = context.table.stem(declaration)
        self.operator = f"OP_{self.stem}"
        self.override = plan_override(context.table, declaration)
        rule = declaration.dtype
        # Without casts or refusals, the dtype is that of the first tensor.
        self.promotes = bool(declaration.promoted) and (
            rule.inputs != "keep"
            or not declaration.complex
            or bool(rule.refuse)
            or declaration.family == "pointwise"
        )
        self.needs_dtype = needs_dtype or "follow" in rule.arguments.values()

    def lines(self, as_operator: bool = False) -> list[str]:
        """A binary operator has no variants, and declines an operand that it does not know."""
        declaration = self.declaration
        aliases = signature.synonyms(declaration, self.context.table.library.keyword_aliases)
        lines = []
        for alias, name in aliases.items():
            lines += guarded([f"{alias} is not None"], f"{name} = {alias}")
        skipped = {name for name, kind in declaration.dtype.arguments.items() if kind == "follow"}
        if self.promotes:
            skipped |= {each.name for each in declaration.promoted if not each.is_list}
        declining, override = [], self.override
        if as_operator:
            first, second = declaration.schema.by_name
            own = operator_override(declaration)
            unusual = [f"_type({second}) not in _inert_types", f"_is_unusual({second})"]
            declining, override = guarded(unusual, own.handover), override and own
            if second not in skipped or not self.promotes:
                lines, declining = declining, []
            skipped.add(first)
        lines += signature.conversions(declaration, self.operator, skipped)
        lines += [] if as_operator else self._variants()
        lines += self._common_dtype(declining) + self._dtypes()
        lines = (override.catching(lines) if override else lines) + self._dims()
        for check in declaration.checks:
            with self.context.report.catching():
                lines += check_lines(self.context, check, self.operator)
        if declaration.family in ("reduction", "along") and declaration.kernels:
            first = declaration.schema.arguments[0].name
            arguments = syntax.tuple_of(list(declaration.schema.by_name))
            lines += [
                f"if not {first}._data.ndim:",
                f"    return {self.operator}.on_one_element({arguments})",
            ]
        return lines + (self._widening() if declaration.widen else [])

    def _widening(self) -> list[str]:
        declaration = self.declaration
        first = next(iter(declaration.promoted), None)
        if first is None or first.optional or first.is_list or declaration.family == "view":
            cause = "`widen` is for an operator that computes from a first, plain `Tensor`"
            raise Mistake(declaration.origin, cause)
        arguments = syntax.tuple_of(list(declaration.schema.by_name))
        return [
            f"if {_first_dtype(first)} is FLOAT16 and _all_half({arguments}):",
            f"    return _widened({self.operator}, {arguments})",
        ]

    def _variants(self) -> list[str]:
        declaration, lines = self.declaration, []
        again = call_with(f"op_{self.stem}", declaration)
        if "inplace_argument" in declaration.variants:
            lines += [
                "if inplace:",
                *indented(self.override.asking() if self.override else []),
                f"    return {call_with(f'in_place_{self.stem}', declaration)}",
            ]
        if "out" in declaration.variants:
            requested, rule = declaration.schema.by_name.get("dtype"), declaration.dtype
            # Sums and factories work in the dtype of `out`. For the rest, the result is cast.
            follows_out = rule.inputs == "accumulate" or not declaration.schema.tensors
            inputs = "".join(f", {each.name}" for each in declaration.promoted)
            widen = [f"    dtype = dtype or {self.operator}.dtype_for(out{inputs})"]
            lines += [
                "if out is not None:",
                *indented(self.override.asking("out") if self.override else []),
                *(widen if follows_out and requested and requested.kind == "ScalarType" else ()),
                f"    return _write_out({self.operator}.name, out, {again})",
            ]
        if "requires_grad" in declaration.variants:
            lines += ["if requires_grad:", f"    return {again}.requires_grad_()"]
        return lines

    def _dtypes(self) -> list[str]:
        lines = []
        for name, kind in self.declaration.dtype.arguments.items():
            if kind == "follow":
                lines.append(f'{name} = {self.operator}.follow("{name}", {name}, _dtype)')
            elif kind != "any":
                each = self.declaration.schema.by_name[name]
                usual = "BOOL" if kind == "bool" else "INT64"
                tests = (
                    [] if each.optional or each.is_list else [f"{name}._data.dtype is not {usual}"]
                )
                lines += guarded(tests, f'{self.operator}.require("{name}", {name}, "{kind}")')
        return lines

    def _common_dtype(self, declining: list[str]) -> list[str]:
        declaration = self.declaration
        requested = declaration.schema.by_name.get("dtype")
        takes_dtype = requested is not None and requested.kind == "ScalarType"
        if self.promotes:
            return self._promotion(takes_dtype and declaration.dtype.inputs != "keep", declining)
        if not self.needs_dtype:
            return []
        if declaration.promoted:
            return [f"_dtype = {_first_dtype(declaration.promoted[0])}"]
        if takes_dtype:
            return ["_dtype = _default_float() if dtype is None else dtype.dtype"]
        return ["_dtype = _default_float()"]

    def _promotion(self, by_request: bool, declining: list[str]) -> list[str]:
        """Promotes, unless the tensors already share a dtype that the operator takes."""
        first, *others = promoted = self.declaration.promoted
        names = ", ".join(each.name for each in promoted)
        arguments = f"{names}, requested=dtype" if by_request else names
        is_pair = self.declaration.family == "pointwise" and len(others) == 1 and not by_request
        promote = f"_dtype, {names} = {self.operator}.promote{'_pair' * is_pair}({arguments})"
        if first.optional or any(
            (each.optional and each.is_list) or each.holes for each in promoted
        ):
            return [*declining, promote]
        tests = [f"(_dtype := {_first_dtype(first)}) in {self.operator}.dtypes"]
        tests += map(_has_common_dtype, promoted if first.is_list else others)
        if by_request:
            tests.append("dtype is None")
        if not declining:
            tests.insert(0, first.name if first.is_list else f"_type({first.name}) in _plain_types")
        condition = [tests[0], *(f"and {test}" for test in tests[1:])]
        return ["if not (", *indented(condition), "):", *indented([*declining, promote])]

    def _dims(self) -> list[str]:
        declaration, lines = self.declaration, []
        if declaration.family == "reduction":
            _check_reduction(declaration)
        for name, rank_code in dims_of(declaration).items():
            each, rank = declaration.schema.by_name[name], self.context.source(rank_code)
            rank = f"({rank})" if " if " in rank else rank
            wrap = f'{name} = {self.operator}.wrap_dim("{name}", {name}, {rank})'
            if declaration.family == "reduction" and each.is_list:
                lines.append(f"{wrap} if {name} else tuple(_range({rank}))")
                continue
            tests = [f"{name} is not None"] if each.optional else []
            if not each.is_list:
                tests.append(f"not 0 <= {name} < {rank}")
            lines += guarded(tests, wrap)
        return lines


def _first_dtype(each: Argument) -> str:
    return f"{each.name}[0]._data.dtype" if each.is_list else f"{each.name}._data.dtype"


def _has_common_dtype(each: Argument) -> str:
    if each.is_list:
        return f"_all_of_dtype({each.name}, _dtype)"
    same = f"_type({each.name}) in _plain_types and {each.name}._data.dtype is _dtype"
    return f"({each.name} is None or ({same}))" if each.optional else same


def _check_reduction(declaration: Declaration) -> None:
    by_name = declaration.schema.by_name
    dim = by_name.get("dim")
    if dim is None or "keepdim" not in by_name or (dim.optional and not dim.is_list):
        cause = "a reduction takes `int dim` or `int[1]? dim`, and `keepdim`"
        raise Mistake(declaration.origin, cause)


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
