"""Forward mode: the function that gives a result's tangent."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from opgrad_codegen.analyse import syntax
from opgrad_codegen.analyse.array_forms import TypedLiterals
from opgrad_codegen.analyse.direct_calls import direct_call
from opgrad_codegen.analyse.let import SharedStatements
from opgrad_codegen.analyse.partials import times
from opgrad_codegen.analyse.signature import call_with
from opgrad_codegen.analyse.syntax import Function, origin_comment, parsed
from opgrad_codegen.analyse.translate import Context, NoArrayForm
from opgrad_codegen.diagnostics import Mistake, Origin
from opgrad_codegen.model import NOT_IMPLEMENTED, Declaration, DerivativeEntry, Formulas
from opgrad_codegen.parse.nodes import Text, text_at
from opgrad_runtime.schema import Parameter, did_you_mean


class TangentPlanner:
    def __init__(
        self,
        context: Context,
        declaration: Declaration,
        inputs: Sequence[Parameter],
        results: Sequence[Parameter],
    ) -> None:
        schema = declaration.schema
        self.declaration, self.results = declaration, results
        self.stem = context.table.stem(declaration)
        self.tangents = {each.name: f"{each.name}_t" for each in inputs}
        self.has_list = any(each.is_list for each in inputs)
        self.parameters = [each.name for each in (*schema.arguments, *schema.results)]
        self.parameters += self.tangents.values()
        self.context = context.with_arguments(declaration).with_names(self.parameters)

    def plan(self, entry: DerivativeEntry) -> tuple[Function, tuple[Origin, ...]] | None:
        """The function and each result's line, or None to transpose the backward formulas."""
        forward = entry.forward
        origins: tuple[Origin, ...]
        if forward is None:
            if entry.partials is None:
                return None
            lines, origins = self._from_partials(entry.partials), (entry.partials.origin,)
        elif isinstance(forward, Text) and forward in ("linear", "multilinear"):
            lines = self._linear() if forward == "linear" else self._multilinear(forward)
            lines.insert(0, origin_comment(forward.origin, forward))
            origins = (forward.origin,) * len(self.results)
        else:
            if isinstance(forward, Text):
                forward = Formulas(
                    forward.origin, {text_at(forward.origin, self.results[0].name): forward}
                )
            lines = self._refusals(entry) + self._from_formulas(forward)
            origins = tuple(forward.by_name[Text(each.name)].origin for each in self.results)
        return Function(f"tangent_{self.stem}", self.parameters, lines), origins

    def on_arrays(self, entry: DerivativeEntry) -> Function | None:
        """The result with its tangent on bare arrays, if that comes from partials that allow it."""
        if entry.partials is None or entry.forward is not None:
            return None
        try:
            lines = self._from_partials(entry.partials, on_arrays=True)
        except NoArrayForm:
            return None
        names, result = list(self.declaration.schema.by_name), self.results[0].name
        direct = direct_call(self.context, self.declaration)
        function, *arguments = direct.parts() if direct else [f"kernel_{self.stem}", "np", *names]
        call = f"{function}({', '.join(arguments)})"
        returned = f"return {result}, {lines[-1].removeprefix('return ')}"
        pairs = [each for name in names for each in (name, self.tangents.get(name, f"_{name}_t"))]
        lines = [f"{result} = {call}", *lines[:-1], returned]
        return Function(f"array_dual_{self.stem}", pairs, lines)

    def _call(self, replaced: dict[str, str]) -> str:
        return call_with(f"op_{self.stem}", self.declaration, replaced)

    def _filled(self, names: Sequence[str]) -> list[str]:
        if len(self.tangents) == 1 and not self.has_list:
            return []  # the rule runs only if some tangent is present
        return [
            f"{self.tangents[name]} = _or_zeros({self.tangents[name]}, {name})" for name in names
        ]

    def _linear(self) -> list[str]:
        lines = self._filled(list(self.tangents))
        if len(self.declaration.schema.results) == 1:
            return [*lines, f"return {self._call(self.tangents)}"]
        picked = [
            f"_results[{self.declaration.schema.results.index(each)}]" for each in self.results
        ]
        return [*lines, f"_results = {self._call(self.tangents)}", f"return {', '.join(picked)}"]

    def _multilinear(self, word: Text) -> list[str]:
        if len(self.declaration.schema.results) > 1 or self.has_list:
            raise Mistake(word.origin, "`multilinear` needs one result, and no list of tensors")
        return self._sum([(t, [], self._call({name: t})) for name, t in self.tangents.items()])

    @staticmethod
    def _sum(terms: Sequence[tuple[str, list[str], str]]) -> list[str]:
        """Add up the terms whose tangent is present. Each comes with the comment above it."""
        if len(terms) == 1:
            return [*terms[0][1], f"return {terms[0][2]}"]
        lines = ["_total = None"]
        for position, (tangent, comment, term) in enumerate(terms):
            adding = [f"_term = {term}", "_total = _term if _total is None else _total + _term"]
            body = adding if position else [f"_total = {term}"]
            lines += [*comment, f"if {tangent} is not None:", *syntax.indented(body)]
        return [*lines, "return _total"]

    def _from_partials(self, partials: Formulas, on_arrays: bool = False) -> list[str]:
        let = SharedStatements(partials.let, self.parameters)
        context = self.context.with_names(let.names)
        translate = context.on_arrays if on_arrays else context.on_tensors
        terms, needs = [], {}
        for name, tangent in self.tangents.items():
            code = partials.by_name[Text(name)]
            term = f"_not_implemented({syntax.literal(name)})"
            if code != NOT_IMPLEMENTED:
                tree = times(parsed(tangent), syntax.expression(code), None)
                needs[tangent] = let.needed_by(tree)[0]
                [tree] = translate([tree], code.origin)
                if on_arrays:
                    result = self.results[0].name
                    tree = TypedLiterals(result, [result, *self.tangents]).visit(tree)
                term = ast.unparse(tree)
            terms.append((tangent, [origin_comment(code.origin, code)], term))

        def guard(position: int) -> str | None:
            users = [f"{t} is not None" for t, positions in needs.items() if position in positions]
            if not users:
                return None
            return "" if len(users) == len(terms) else " or ".join(users)

        return let.lines(translate, guard) + self._sum(terms)

    def _refusals(self, entry: DerivativeEntry) -> list[str]:
        formulas = entry.backward or entry.partials
        assert formulas is not None
        lines = []
        for name, tangent in self.tangents.items():
            if formulas.by_name[Text(name)] == NOT_IMPLEMENTED:
                lines += [
                    f"if {tangent} is not None:",
                    f"    _not_implemented({syntax.literal(name)})",
                ]
        return lines

    def _from_formulas(self, forward: Formulas) -> list[str]:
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
        trees = [*let.trees, *map(syntax.expression, codes)]
        unhandled = syntax.names_read(trees) - syntax.tested_for_none(trees)
        lines = self._filled([name for name, t in self.tangents.items() if t in unhandled])
        lines += let.lines(context.on_tensors, lambda _: "")
        for name, code in zip(names, codes, strict=True):
            lines += [origin_comment(code.origin, code), f"_{name}_t = {context.source(code)}"]
        return [*lines, f"return {', '.join(f'_{name}_t' for name in names)}"]
