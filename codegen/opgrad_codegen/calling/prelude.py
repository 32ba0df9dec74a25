"""What a call does before it computes: variants, dimensions, dtypes and checks."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass, replace

from opgrad_codegen.calling import signature
from opgrad_codegen.calling.checks import CheckPlan, plan_check
from opgrad_codegen.calling.overriding import Override, operator_override, plan_override
from opgrad_codegen.parse.diagnostics import Mistake
from opgrad_codegen.parse.model import Declaration
from opgrad_codegen.parse.nodes import Text, text_at
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.access import call_with
from opgrad_codegen.resolve.syntax import Guarded
from opgrad_codegen.resolve.translate import Context
from opgrad_runtime.base.dtypes import NAMED
from opgrad_runtime.base.schema import Argument


@dataclass(frozen=True)
class Variants:
    """The branches for `inplace=`, `out=` and `requires_grad=`."""

    plain_call: str  # the same call without those
    in_place_call: str | None
    has_out: bool
    dtype_sources: Sequence[str]  # the tensors that choose `dtype`, if `out` is one of them
    has_requires_grad: bool


@dataclass(frozen=True)
class CommonDType:
    """The code that sets `_dtype`."""

    statements: Sequence[Guarded]
    shortcut: Sequence[str] = ()  # tests that also set it; if all hold, the statements are skipped


@dataclass(frozen=True)
class Prelude:
    """In the order in which it runs. Each transform's level runs it again, so it is idempotent."""

    override: Override | None
    conversions: Sequence[Guarded]
    variants: Variants | None
    common_dtype: CommonDType | None
    other_dtypes: Sequence[Guarded]  # for the tensors that take no part in promotion
    dims: Sequence[Guarded]
    checks: Sequence[CheckPlan]
    reduced_input: str | None  # the tensor whose 0-d case the kernel is spared
    dtype_to_widen: str | None  # if this is float16, the call computes in float32

    @property
    def converts(self) -> bool:
        """Whether any part of it can meet an argument that has a `__torch_function__`."""
        return bool(self.conversions or self.variants or self.common_dtype or self.other_dtypes)


def plan_prelude(context: Context, declaration: Declaration, needs_dtype: bool) -> Prelude:
    """`needs_dtype` says that the code after the prelude reads `_dtype`."""
    context, stem = context.with_arguments(declaration), context.table.stem(declaration)
    operator = f"OP_{stem}"
    aliases = signature.synonyms(declaration, context.table.library.keyword_aliases)
    renamed = [
        Guarded([f"{alias} is not {signature.unset(declaration, name)}"], f"{name} = {alias}")
        for alias, name in aliases.items()
    ]
    converted = signature.conversions(declaration, operator, _converted_by_dtype(declaration))
    dims, checks = _dims(context, declaration, operator), []
    for check in declaration.checks:
        with context.report.catching():
            checks.append(plan_check(context, check))
    is_along = declaration.family in ("reduction", "along") and declaration.kernels
    return Prelude(
        override=plan_override(context.table, declaration),
        conversions=renamed + converted + signature.default_device(declaration),
        variants=_variants(declaration, stem),
        common_dtype=_common_dtype(declaration, operator, needs_dtype),
        other_dtypes=_other_dtypes(declaration, operator),
        dims=dims,
        checks=checks,
        reduced_input=declaration.schema.arguments[0].name if is_along else None,
        dtype_to_widen=_dtype_to_widen(declaration) if declaration.widen else None,
    )


def for_binary_operator(prelude: Prelude, declaration: Declaration, stem: str) -> Prelude:
    """For the copy that serves `a + b`: it has no variants, and declines an unknown operand."""
    first, second = declaration.schema.by_name
    operator, override = f"OP_{stem}", operator_override(declaration)
    unusual = [f"_type({second}) not in _inert_types", f"_is_unusual({second})"]
    declining, skipped = Guarded(unusual, override.handover), _converted_by_dtype(declaration)
    conversions = signature.conversions(declaration, operator, {first, *skipped})
    prelude = replace(prelude, override=prelude.override and override, variants=None)
    if second in skipped and promotes(declaration):  # the usual call then never tests the operand
        common = _promotion(declaration, operator, declining)
        return replace(prelude, conversions=conversions, common_dtype=common)
    return replace(prelude, conversions=[declining, *conversions])


def promotes(declaration: Declaration) -> bool:
    """Whether a call may cast or refuse its tensors. If not, `_dtype` is that of the first."""
    rule = declaration.dtype
    return bool(declaration.promoted) and (
        rule.inputs != "keep"
        or not declaration.complex
        or bool(rule.refuse)
        or declaration.family == "pointwise"
    )


def _converted_by_dtype(declaration: Declaration) -> set[str]:
    """The arguments that need no conversion of their own, as the dtype rule converts them."""
    names = {name for name, kind in declaration.dtype.arguments.items() if kind == "follow"}
    if promotes(declaration):
        names |= {each.name for each in declaration.promoted if not each.is_list}
    return names


def _takes_dtype(declaration: Declaration) -> bool:
    requested = declaration.schema.by_name.get("dtype")
    return requested is not None and requested.kind == "ScalarType"


def _variants(declaration: Declaration, stem: str) -> Variants | None:
    variants = declaration.variants
    if variants.isdisjoint(("inplace_argument", "out", "requires_grad")):
        return None
    has_inplace = "inplace_argument" in variants
    # Sums and factories work in the dtype of `out`. For the rest, the result is cast.
    follows_out = declaration.dtype.inputs == "accumulate" or not declaration.schema.tensors
    sources = ["out", *(each.name for each in declaration.promoted)]
    return Variants(
        plain_call=call_with(f"op_{stem}", declaration),
        in_place_call=call_with(f"in_place_{stem}", declaration) if has_inplace else None,
        has_out="out" in variants,
        dtype_sources=sources if follows_out and _takes_dtype(declaration) else (),
        has_requires_grad="requires_grad" in variants,
    )


def _common_dtype(declaration: Declaration, operator: str, is_needed: bool) -> CommonDType | None:
    if promotes(declaration):
        return _promotion(declaration, operator)
    if not (is_needed or "follow" in declaration.dtype.arguments.values()):
        return None
    if declaration.promoted:
        dtype = _first_dtype(declaration.promoted[0])
    elif _takes_dtype(declaration):
        dtype = "_default_float() if dtype is None else dtype.dtype"
    else:
        dtype = "_default_float()"
    return CommonDType([Guarded((), f"_dtype = {dtype}")])


def _promotion(
    declaration: Declaration, operator: str, declining: Guarded | None = None
) -> CommonDType:
    """Promotes, unless the tensors already share a dtype that the operator takes."""
    first, *others = promoted = declaration.promoted
    by_request = _takes_dtype(declaration) and declaration.dtype.inputs != "keep"
    names = ", ".join(each.name for each in promoted)
    arguments = f"{names}, requested=dtype" if by_request else names
    is_pair = declaration.family == "pointwise" and len(others) == 1 and not by_request
    promote = Guarded((), f"_dtype, {names} = {operator}.promote{'_pair' * is_pair}({arguments})")
    statements = [declining, promote] if declining else [promote]
    if first.optional or any((each.optional and each.is_list) or each.holes for each in promoted):
        return CommonDType(statements)
    tests = [f"(_dtype := {_first_dtype(first)}) in {operator}.dtypes"]
    tests += map(_has_common_dtype, promoted if first.is_list else others)
    if by_request:
        tests.append("dtype is None")
    if not declining:  # a binary operator's first operand is sure to be a tensor
        tests.insert(0, first.name if first.is_list else f"_type({first.name}) in _plain_types")
    return CommonDType(statements, tests)


def _other_dtypes(declaration: Declaration, operator: str) -> list[Guarded]:
    found = []
    for name, kind in declaration.dtype.arguments.items():
        if kind == "follow":
            found.append(Guarded((), f'{name} = {operator}.follow("{name}", {name}, _dtype)'))
        elif kind != "any":
            each = declaration.schema.by_name[name]
            usual = "BOOL" if kind == "bool" else "INT64"
            tests = [] if each.optional or each.is_list else [f"{name}._data.dtype is not {usual}"]
            found.append(Guarded(tests, f'{operator}.require("{name}", {name}, "{kind}")'))
    return found


def _dims(context: Context, declaration: Declaration, operator: str) -> list[Guarded]:
    """Make each dimension argument non-negative, or raise if it is out of range."""
    if declaration.family == "reduction":
        _check_reduction(declaration)
    found = []
    for name, code in dims_of(declaration).items():
        each = declaration.schema.by_name[name]
        [tree] = context.on_tensors([syntax.expression(code)], code.origin)
        binds_loosely = isinstance(tree, ast.IfExp | ast.BoolOp)
        rank = f"({ast.unparse(tree)})" if binds_loosely else ast.unparse(tree)
        wrap = f'{name} = {operator}.wrap_dim("{name}", {name}, {rank})'
        if declaration.family == "reduction" and each.is_list:
            found.append(Guarded((), f"{wrap} if {name} else tuple(_range({rank}))"))
            continue
        tests = [f"{name} is not None"] if each.optional else []
        if not each.is_list:
            tests.append(f"not 0 <= {name} < {rank}")
        found.append(Guarded(tests, wrap))
    return found


def _dtype_to_widen(declaration: Declaration) -> str:
    first = next(iter(declaration.promoted), None)
    if first is None or first.optional or first.is_list or declaration.family == "view":
        cause = "`widen` is for an operator that computes from a first, plain `Tensor`"
        raise Mistake(declaration.origin, cause)
    return _first_dtype(first)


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


def result_dtype(declaration: Declaration) -> str | None:
    """The results' dtypes, given the common `_dtype`. None if one result has just that."""
    results = declaration.schema.results
    if len(results) == 1 and results[0].name not in declaration.dtype.results:
        return None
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
    return found[0] if len(found) == 1 else syntax.tuple_of(found)
