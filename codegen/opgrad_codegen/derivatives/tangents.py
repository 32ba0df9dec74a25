"""Forward mode: the function that gives a result's tangent."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from opgrad_codegen.derivatives.formulas import Assignment, Formula, not_implemented
from opgrad_codegen.derivatives.let import LetBlock, SharedStatements
from opgrad_codegen.derivatives.partials import times
from opgrad_codegen.parse.diagnostics import Mistake
from opgrad_codegen.parse.model import NOT_IMPLEMENTED, Declaration, DerivativeEntry, Formulas
from opgrad_codegen.parse.nodes import Text, text_at
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.access import call_with
from opgrad_codegen.resolve.array_forms import TypedLiterals
from opgrad_codegen.resolve.direct_calls import direct_call
from opgrad_codegen.resolve.syntax import origin_comment, parsed
from opgrad_codegen.resolve.translate import Context, NoArrayForm
from opgrad_runtime.base.schema import Argument, did_you_mean


@dataclass(frozen=True)
class Tangent:
    """The function returns the sum of `terms` if there are any, and else `returned`."""

    parameters: Sequence[str]
    origins: tuple[str, ...]  # the YAML line of each result's formula
    linearity: str | None = None
    comment: str | None = None
    unimplemented: Sequence[tuple[str, str]] = ()  # (input, tangent) pairs that raise if present
    left_out: Sequence[tuple[str, str]] = ()  # those that a formula on its own never reads
    zero_filled: Sequence[tuple[str, str]] = ()  # pairs whose absent tangent becomes zeros
    let: LetBlock | None = None
    terms: Sequence[Assignment] = ()  # each named by the tangent that it needs
    assignments: Sequence[Assignment] = ()
    returned: Sequence[str] = ()


@dataclass(frozen=True)
class ArrayDual:
    """On bare arrays, from the arguments and their tangents to the result and its tangent."""

    parameters: Sequence[str]
    primal: Assignment
    let: LetBlock | None
    terms: Sequence[Assignment]


class _Partials:
    """Each tangent times its partial derivative."""

    def __init__(self, planner: TangentPlanner, partials: Formulas) -> None:
        self.tangents, result = planner.tangents, planner.results[0].name
        self.codes = {name: partials.by_name[Text(name)] for name in self.tangents}
        self.let = SharedStatements(partials.let, planner.parameters)
        self.context = planner.context.with_names(self.let.names)
        literals = TypedLiterals(result, [result, *self.tangents])
        self.formulas: dict[str, Formula] = {}
        for name, tangent in self.tangents.items():
            if (code := self.codes[name]) != NOT_IMPLEMENTED:
                tree = times(parsed(tangent), syntax.expression(code), None)
                self.formulas[tangent] = Formula(self.context, code, tree, literals)

    @cached_property
    def _conditions(self) -> list[str | None]:
        """When each statement of `let` must run."""
        if not self.let.trees:
            return []
        needs = {tangent: self.let.needed_by(each.tree) for tangent, each in self.formulas.items()}
        return [self._any_present(users) if users else None for users in self.let.users(needs)]

    def _any_present(self, tangents: Sequence[str]) -> str:
        if len(tangents) == len(self.tangents):
            return ""
        return " or ".join(f"{tangent} is not None" for tangent in tangents)

    def resolved(self, on_arrays: bool) -> tuple[LetBlock | None, list[Assignment]]:
        terms = []
        for name, tangent in self.tangents.items():
            code, formula = self.codes[name], self.formulas.get(tangent)
            tree = formula.resolved(on_arrays) if formula else not_implemented(name)
            terms.append(Assignment(tangent, ast.unparse(tree), origin_comment(code.origin, code)))
        resolve = self.context.on_arrays if on_arrays else self.context.on_tensors
        return self.let.block(resolve, self._conditions), terms


class TangentPlanner:
    def __init__(
        self,
        context: Context,
        declaration: Declaration,
        inputs: Sequence[Argument],
        results: Sequence[Argument],
    ) -> None:
        schema = declaration.schema
        self.declaration, self.results = declaration, results
        self.stem = context.table.stem(declaration)
        self.tangents = {each.name: f"{each.name}_t" for each in inputs}
        self.has_list = any(each.is_list for each in inputs)
        self.parameters = [each.name for each in (*schema.arguments, *schema.results)]
        self.parameters += self.tangents.values()
        self.context = context.with_arguments(declaration).with_names(self.parameters)

    def plan(
        self, entry: DerivativeEntry, with_array_dual: bool
    ) -> tuple[Tangent | None, ArrayDual | None]:
        """Without a `Tangent`, the runtime transposes the backward formulas."""
        forward = entry.forward
        if forward is None:
            if entry.partials is None:
                return None, None
            partials = _Partials(self, entry.partials)
            let, terms = partials.resolved(on_arrays=False)
            tangent = Tangent(self.parameters, (str(entry.partials.origin),), let=let, terms=terms)
            return tangent, self._array_dual(partials) if with_array_dual else None
        if isinstance(forward, Text):
            if forward == NOT_IMPLEMENTED:
                comment, origins = origin_comment(forward.origin, forward), (str(forward.origin),)
                refusal = ["_no_forward_mode()"]
                return Tangent(self.parameters, origins, comment=comment, returned=refusal), None
            if forward in ("linear", "multilinear"):
                return self._from_linearity(forward), None
            result = text_at(forward.origin, self.results[0].name)
            forward = Formulas(forward.origin, {result: forward})
        return self._from_formulas(entry, forward), None

    def _array_dual(self, partials: _Partials) -> ArrayDual | None:
        try:
            let, terms = partials.resolved(on_arrays=True)
        except NoArrayForm:
            return None
        names = list(self.declaration.schema.by_name)
        direct = direct_call(self.context, self.declaration)
        function, *arguments = direct.parts() if direct else [f"kernel_{self.stem}", "np", *names]
        primal = Assignment(self.results[0].name, f"{function}({', '.join(arguments)})")
        pairs = [each for name in names for each in (name, self.tangents.get(name, f"_{name}_t"))]
        return ArrayDual(pairs, primal, let, terms)

    def _call(self, replaced: dict[str, str]) -> str:
        return call_with(f"op_{self.stem}", self.declaration, replaced)

    def _may_be_absent(self) -> list[tuple[str, str]]:
        """The inputs with their tangents. A sole tangent is present, or the rule would not run."""
        return list(self.tangents.items()) if len(self.tangents) > 1 or self.has_list else []

    def _from_linearity(self, word: Text) -> Tangent:
        results = self.declaration.schema.results
        origins = (str(word.origin),) * len(self.results)
        rule = Tangent(self.parameters, origins, word, origin_comment(word.origin, word))
        if word == "multilinear":
            if len(results) > 1 or self.has_list:
                raise Mistake(word.origin, "`multilinear` needs one result, and no list of tensors")
            terms = [Assignment(t, self._call({name: t})) for name, t in self.tangents.items()]
            return replace(rule, terms=terms)
        rule, call = replace(rule, zero_filled=self._may_be_absent()), self._call(self.tangents)
        if len(results) == 1:
            return replace(rule, returned=[call])
        picked = [f"_results[{results.index(each)}]" for each in self.results]
        return replace(rule, assignments=[Assignment("_results", call)], returned=picked)

    def _from_formulas(self, entry: DerivativeEntry, forward: Formulas) -> Tangent:
        operator, names = self.declaration.full_name, [each.name for each in self.results]
        for key in forward.by_name:
            if key not in names:
                cause = f"{operator} has no differentiable result `{key}`{did_you_mean(key, names)}"
                raise Mistake(key.origin, cause)
        if missing := [name for name in names if name not in forward.by_name]:
            raise Mistake(
                forward.origin, f"{operator} needs a `forward` formula for `{missing[0]}`"
            )
        let = SharedStatements(forward.let, self.parameters)
        context = self.context.with_names(let.names)
        codes = [forward.by_name[Text(name)] for name in names]
        formulas = [Formula(context, code, syntax.expression(code)) for code in codes]
        trees = [*let.trees, *(each.tree for each in formulas)]
        read = syntax.names_read(trees)
        unhandled = read - syntax.tested_for_none(trees)
        unread = [(name, t) for name, t in self.tangents.items() if t not in read]
        reverse = entry.backward or entry.partials
        declined = (
            [n for n, code in reverse.by_name.items() if code == NOT_IMPLEMENTED] if reverse else []
        )
        return Tangent(
            self.parameters,
            tuple(str(code.origin) for code in codes),
            unimplemented=[(name, tangent) for name, tangent in unread if name in declined],
            left_out=unread if entry.is_transposed else (),
            zero_filled=[(name, t) for name, t in self._may_be_absent() if t in unhandled],
            let=let.block(context.on_tensors, [""] * len(let.trees)),
            assignments=[
                Assignment(f"_{name}_t", ast.unparse(each.on_tensors), each.comment)
                for name, each in zip(names, formulas, strict=True)
            ],
            returned=[f"_{name}_t" for name in names],
        )
