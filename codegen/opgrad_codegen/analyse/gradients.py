"""Reverse mode: the backward functions, and what a node must save for them."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from opgrad_codegen.analyse import syntax
from opgrad_codegen.analyse.access import any_needs_gradient, attribute_of, edge_of
from opgrad_codegen.analyse.array_forms import TypedLiterals
from opgrad_codegen.analyse.let import SharedStatements
from opgrad_codegen.analyse.partials import Conjugations, times
from opgrad_codegen.analyse.quick_backward import quick_backward
from opgrad_codegen.analyse.syntax import (
    Function,
    Rewriter,
    conditional,
    origin_comment,
    parsed,
    targets,
)
from opgrad_codegen.analyse.translate import Context, NoArrayForm
from opgrad_codegen.diagnostics import Mistake, Origin
from opgrad_codegen.model import NOT_IMPLEMENTED, Declaration, Formulas
from opgrad_codegen.parse.nodes import Text
from opgrad_runtime.schema import Parameter

_METADATA = ("shape", "ndim", "dtype", "device")


@dataclass(frozen=True)
class Saved:
    """One slot of a node: its name in the formulas, and its value on either path."""

    name: str
    from_tensors: str
    from_arrays: str
    is_tensor: bool


@dataclass(frozen=True)
class Backward:
    functions: Sequence[Function]
    edges: str  # a target that unpacks a node's edges
    saved: Sequence[Saved]
    has_array_form: bool
    has_quick_form: bool
    absent_grads: tuple[int, ...]


class _MetadataReads(Rewriter):
    """Turns `x.shape` and the like into names, so that only that much of `x` is saved."""

    def __init__(self, tensors: Collection[str], inputs: Sequence[Parameter]) -> None:
        self.tensors = tensors
        self.needs = {
            f"needs_{each.name}": f"bool({any_needs_gradient([each])})" for each in inputs
        }
        self.found: dict[str, tuple[str, str]] = {}

    def read(self, tensor: str, attribute: str) -> ast.expr:
        self.found[f"_{tensor}_{attribute}"] = tensor, attribute
        return ast.Name(f"_{tensor}_{attribute}", ast.Load())

    def on_Name(self, node: ast.Name) -> ast.expr:
        return parsed(self.needs[node.id]) if node.id in self.needs else node

    def on_Attribute(self, node: ast.Attribute) -> ast.expr:
        match node.value:
            case ast.Name(name) if name in self.tensors and node.attr in _METADATA:
                return self.read(name, node.attr)
        return self.descend(node)

    def on_Compare(self, node: ast.Compare) -> ast.expr:
        name = syntax.identity_tested(node)
        if name is not None and name in self.tensors:
            return ast.Compare(self.read(name, "shape"), node.ops, node.comparators)
        return self.descend(node)


class BackwardPlanner:
    def __init__(
        self,
        context: Context,
        declaration: Declaration,
        formulas: Formulas,
        inputs: Sequence[Parameter],
        results: Sequence[Parameter],
        are_partials: bool,
    ) -> None:
        schema = declaration.schema
        self.declaration, self.inputs, self.are_partials = declaration, inputs, are_partials
        self.stem = context.table.stem(declaration)
        self.values = {each.name: each for each in (*schema.arguments, *schema.results)}
        self.grads = ["grad"] if len(schema.results) == 1 else [f"grad_{r.name}" for r in results]
        self.reads = _MetadataReads(
            [n for n, each in self.values.items() if each.is_tensor], inputs
        )
        self.let = SharedStatements(formulas.let, {*self.values, *self.grads}, self.reads)
        self.codes = {each.name: formulas.by_name[Text(each.name)] for each in inputs}
        self.trees: dict[str, ast.expr] = {}
        self._array_trees: dict[str, ast.expr] = {}
        conjugate = Conjugations.mark if declaration.complex else None
        for name, code in self.codes.items():
            if code != NOT_IMPLEMENTED:
                with context.report.catching():
                    tree = self.reads.visit(syntax.expression(code))
                    self.trees[name] = (
                        times(parsed("grad"), tree, conjugate) if are_partials else tree
                    )
        self.needs = {name: self.let.needed_by(tree) for name, tree in self.trees.items()}
        self.edges = targets([_spread(each, edge_of(each)) for each in inputs])
        self.context = context.with_arguments(declaration).with_names(
            [*self.values, *self.grads, *self.let.names], [*self.reads.found, *map(edge_of, inputs)]
        )

    def plan(self, add_into: Text | None) -> Backward:
        statements = [] if add_into is None else syntax.statements(add_into)
        adding = [self.reads.visit(each) for each in statements]
        saved = self._saved(always=syntax.names_read(adding))
        unpack = [f"{targets([each.name for each in saved])} = _saved"] if saved else []
        functions = [
            self._saving(saved) if saved else None,
            self._backward(unpack, on_arrays=False),
            on_arrays := self._backward_on_arrays(unpack),
            quick := on_arrays and self._quick(saved),
            None if add_into is None else self._adding(unpack, adding, add_into.origin),
        ]
        handled = syntax.tested_for_none([*self.let.trees, *self.trees.values()])
        return Backward(
            functions=[each for each in functions if each is not None],
            edges=self.edges,
            saved=saved,
            has_array_form=on_arrays is not None,
            has_quick_form=quick is not None,
            absent_grads=tuple(i for i, name in enumerate(self.grads) if name in handled),
        )

    def _condition(self, names: Collection[str]) -> str:
        """When one of the named inputs needs its gradient; empty if that is always."""
        some = [each for each in self.inputs if each.name in names]
        return "" if len(some) == len(self.inputs) else any_needs_gradient(some)

    def _with_edges(self, lines: list[str]) -> list[str]:
        reads_edges = any("_edge" in line for line in lines)
        return [f"{self.edges} = _edges", *lines] if reads_edges else lines

    def _saved(self, always: set[str]) -> list[Saved]:
        saved = []
        for name in (*self.values, *sorted(self.reads.found)):
            users = [n for n, (_, names) in self.needs.items() if name in names or name in always]
            if users:
                saved.append(self._slot(name, users))
        return saved

    def _slot(self, name: str, users: Collection[str]) -> Saved:
        owner, attribute = self.reads.found.get(name, (name, None))
        value = self.values[owner]
        if not value.is_tensor:
            return Saved(name, name, name, is_tensor=False)
        on_fast_path = "_out" if value in self.declaration.schema.results else owner
        if attribute is not None:
            path = "_data.shape" if attribute == "shape" else attribute
            return Saved(
                name,
                attribute_of(value, path),
                attribute_of(value, path, on_fast_path),
                is_tensor=False,
            )
        condition = self._condition(users)
        return Saved(
            name,
            from_tensors=conditional(owner, condition, "None"),
            from_arrays=conditional(attribute_of(value, "_data", on_fast_path), condition, "None"),
            is_tensor=True,
        )

    def _saving(self, saved: Sequence[Saved]) -> Function:
        line = f"return {syntax.tuple_of([each.from_tensors for each in saved])}"
        return Function(f"save_{self.stem}", ["_edges", *self.values], self._with_edges([line]))

    def _adding(self, unpack: list[str], trees: Sequence[ast.stmt], origin: Origin) -> Function:
        if len(self.inputs) > 1 or self.inputs[0].is_list or len(self.grads) > 1:
            raise Mistake(origin, "`add_into` needs one differentiable input and result")
        body = self.context.with_names(["total"]).as_kernel(trees, origin)
        body = [syntax.substitute(each, {"xp": parsed("np")}) for each in body]
        lines = [*unpack, origin_comment(origin, "add_into"), *syntax.lines_of(body)]
        return Function(f"add_into_{self.stem}", ["total", self.grads[0], "_saved"], lines)

    def _backward_on_arrays(self, unpack: list[str]) -> Function | None:
        if len(self.grads) > 1:
            return None
        try:
            return self._backward(unpack, on_arrays=True)
        except NoArrayForm:
            return None

    def _quick(self, saved: Sequence[Saved]) -> Function | None:
        if not self.are_partials or len(self.trees) < len(self.inputs):
            return None
        formulas = [
            (each, self.codes[each.name], Conjugations("none").visit(self._on_arrays(each.name)))
            for each in self.inputs
        ]
        shared = self.let.lines(self.context.on_arrays, self._guard)
        names = [each.name for each in saved]
        return quick_backward(self.declaration, self.stem, names, shared, formulas)

    def _guard(self, position: int) -> str | None:
        """When a statement of `let` must run; None if never."""
        users = [name for name, (positions, _) in self.needs.items() if position in positions]
        return self._condition(users) if users else None

    def _on_arrays(self, name: str) -> ast.expr:
        if name not in self._array_trees:
            [tree] = self.context.on_arrays([self.trees[name]], self.codes[name].origin)
            if self.declaration.family == "pointwise":
                tensors = [name for name, value in self.values.items() if value.is_tensor]
                tree = TypedLiterals(self.grads[0], tensors).visit(tree)
            self._array_trees[name] = tree
        return self._array_trees[name]

    def _backward(self, unpack: list[str], on_arrays: bool) -> Function:
        translate = self.context.on_arrays if on_arrays else self.context.on_tensors
        body = self.let.lines(translate, self._guard)
        for each in self.inputs:
            code, value = self.codes[each.name], f"_not_implemented({syntax.literal(each.name)})"
            if each.name in self.trees and on_arrays:
                value = ast.unparse(Conjugations("arrays").visit(self._on_arrays(each.name)))
            elif each.name in self.trees:
                [tree] = translate([self.trees[each.name]], code.origin)
                value = ast.unparse(Conjugations("tensors").visit(tree))
            absent = f"[None] * _len({edge_of(each)})" if each.is_list else "None"
            value = conditional(value, self._condition([each.name]), absent)
            body += [origin_comment(code.origin, code), f"_{each.name}_grad = {value}"]
        returned = syntax.tuple_of([_spread(each, f"_{each.name}_grad") for each in self.inputs])
        grads = self.grads[0]
        if len(self.grads) > 1:
            grads, unpack = "_grads", [*unpack, f"{targets(self.grads)} = _grads"]
        name = f"array_backward_{self.stem}" if on_arrays else f"backward_{self.stem}"
        lines = [*unpack, *self._with_edges(body), f"return {returned}"]
        return Function(name, [grads, "_edges", "_saved"], lines)


def _spread(value: Parameter, variable: str) -> str:
    return f"*{variable}" if value.is_list else variable
