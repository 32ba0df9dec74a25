"""Reverse mode: the backward functions, and what a node must save for them."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from opgrad_codegen.derivatives.formulas import Assignment, Formula, not_implemented
from opgrad_codegen.derivatives.let import LetBlock, SharedStatements
from opgrad_codegen.derivatives.partials import Conjugate, Conjugations, times
from opgrad_codegen.derivatives.quick_backward import QuickBackward, quick_backward
from opgrad_codegen.parse.diagnostics import Mistake, Origin
from opgrad_codegen.parse.model import NOT_IMPLEMENTED, Declaration, Formulas
from opgrad_codegen.parse.nodes import Text
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.access import any_needs_gradient, attribute_of, edge_of
from opgrad_codegen.resolve.array_forms import TypedLiterals
from opgrad_codegen.resolve.syntax import Rewriter, origin_comment, parsed, targets
from opgrad_codegen.resolve.translate import Context, NoArrayForm
from opgrad_runtime.base.schema import Argument

_METADATA = ("shape", "ndim", "dtype", "device")


@dataclass(frozen=True)
class Saved:
    """One value that a node saves."""

    name: str  # in the formulas
    from_tensors: str  # as the dispatcher reads it
    from_arrays: str  # as the fast path reads it
    is_tensor: bool
    is_conditional: bool = False  # saved only if a gradient that reads it is wanted


@dataclass(frozen=True)
class BackwardBody:
    let: LetBlock | None
    gradients: Sequence[Assignment]


@dataclass(frozen=True)
class Backward:
    values: list[str]  # the operator's arguments and results
    grads: Sequence[str]  # the incoming gradients
    returned: Sequence[str]  # the outgoing ones
    edges: str  # a target that unpacks a node's edges
    reads_edges: bool
    saved: Sequence[Saved]
    on_tensors: BackwardBody
    on_arrays: BackwardBody | None
    quick: QuickBackward | None
    add_into: Sequence[str]  # its lines, if it is declared
    absent_grads: tuple[int, ...]  # the incoming gradients that the formulas test for None

    @property
    def saved_names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.saved)

    @property
    def holds_values(self) -> bool:
        return any(each.is_tensor for each in self.saved)

    @property
    def saves_conditionally(self) -> bool:
        return any(each.is_conditional for each in self.saved)

    @property
    def has_quick_form(self) -> bool:
        return self.quick is not None


class _MetadataReads(Rewriter):
    """Turns `x.shape` and the like into names, so that only that much of `x` is saved."""

    def __init__(self, tensors: Collection[str], inputs: Sequence[Argument]) -> None:
        self.tensors = tensors
        self.needs = {
            f"needs_{each.name}": f"bool({any_needs_gradient([each])})" for each in inputs
        }
        for each in [each for each in inputs if each.is_list]:
            self.needs[f"needs_each_{each.name}"] = f"[*map(bool, {edge_of(each)})]"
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
        inputs: Sequence[Argument],
        results: Sequence[Argument],
        are_partials: bool,
    ) -> None:
        schema = declaration.schema
        self.declaration, self.inputs, self.are_partials = declaration, inputs, are_partials
        self.values = {each.name: each for each in (*schema.arguments, *schema.results)}
        self.grads = ["grad"] if len(schema.results) == 1 else [f"grad_{r.name}" for r in results]
        tensors = [name for name, each in self.values.items() if each.is_tensor]
        self.reads = _MetadataReads(tensors, inputs)
        self.let = SharedStatements(formulas.let, {*self.values, *self.grads}, self.reads)
        self.codes = {each.name: formulas.by_name[Text(each.name)] for each in inputs}
        trees: dict[str, ast.expr] = {}
        conjugate = Conjugate if declaration.complex else None
        for name, code in self.codes.items():
            if code != NOT_IMPLEMENTED:
                with context.report.catching():
                    tree = self.reads.visit(syntax.expression(code))
                    trees[name] = times(parsed("grad"), tree, conjugate) if are_partials else tree
        self.needs = {name: self.let.needed_by(tree) for name, tree in trees.items()}
        self.context = context.with_arguments(declaration).with_names(
            [*self.values, *self.grads, *self.let.names], [*self.reads.found, *map(edge_of, inputs)]
        )
        is_pointwise = declaration.family == "pointwise"
        literals = TypedLiterals(self.grads[0], tensors) if is_pointwise else None
        self.formulas = {
            name: Formula(self.context, self.codes[name], tree, literals)
            for name, tree in trees.items()
        }

    def plan(self, add_into: Text | None) -> Backward:
        statements = [] if add_into is None else syntax.statements(add_into)
        adding = [self.reads.visit(each) for each in statements]
        saved = self._saved(always=syntax.names_read(adding))
        on_tensors, on_arrays = self._body(on_arrays=False), self._body_on_arrays()
        handled = syntax.tested_for_none(
            [*self.let.trees, *(each.tree for each in self.formulas.values())]
        )
        asks_for_edge = any(edge_of(self.inputs[0]) in each.names for each in self.needs.values())
        return Backward(
            values=list(self.values),
            grads=self.grads,
            returned=[_spread(each, _gradient_of(each)) for each in self.inputs],
            edges=targets([_spread(each, edge_of(each)) for each in self.inputs]),
            reads_edges=len(self.inputs) > 1 or asks_for_edge,
            saved=saved,
            on_tensors=on_tensors,
            on_arrays=on_arrays,
            quick=self._quick(saved, on_arrays.let) if on_arrays else None,
            add_into=() if add_into is None else self._adding(adding, add_into.origin),
            absent_grads=tuple(i for i, name in enumerate(self.grads) if name in handled),
        )

    def _condition(self, names: Collection[str]) -> str:
        """When one of the named inputs needs its gradient; empty if that is always."""
        some = [each for each in self.inputs if each.name in names]
        return "" if len(some) == len(self.inputs) else any_needs_gradient(some)

    def _saved(self, always: set[str]) -> list[Saved]:
        saved = []
        for name in (*self.values, *sorted(self.reads.found)):
            users = [n for n, each in self.needs.items() if name in each.names or name in always]
            if users:
                saved.append(self._slot(name, users))
        return saved

    def _slot(self, name: str, users: Collection[str]) -> Saved:
        owner, attribute = self.reads.found.get(name, (name, None))
        value = self.values[owner]
        if not value.is_tensor:
            return Saved(name, name, name, is_tensor=False)
        results, on_fast_path = self.declaration.schema.results, owner
        if value in results:
            on_fast_path = f"_out[{results.index(value)}]" if results[1:] else "_out"
        if attribute == "shape" and [*self.inputs] == [value] and not value.is_list:
            # The edge has this tuple already, and one more would hasten the cycle collector.
            shape = attribute_of(value, "_data.shape")
            return Saved(name, shape, f"{edge_of(value)}.shape", is_tensor=False)
        if attribute is not None:
            path = "_data.shape" if attribute == "shape" else attribute
            return Saved(
                name,
                attribute_of(value, path),
                attribute_of(value, path, on_fast_path),
                is_tensor=False,
            )
        condition, array = self._condition(users), attribute_of(value, "_data", on_fast_path)
        if not condition:
            return Saved(name, owner, array, is_tensor=True)
        if value.optional and not value.is_list:
            array = f"({array})"  # it is a conditional expression itself
        guard = f"if {condition} else None"
        return Saved(
            name, f"{owner} {guard}", f"{array} {guard}", is_tensor=True, is_conditional=True
        )

    def _adding(self, trees: Sequence[ast.stmt], origin: Origin) -> list[str]:
        if len(self.inputs) > 1 or self.inputs[0].is_list or len(self.grads) > 1:
            raise Mistake(origin, "`add_into` needs one differentiable input and result")
        body = self.context.with_names(["total"]).as_kernel(trees, origin)
        body = [syntax.substitute(each, {"xp": parsed("np")}) for each in body]
        return [origin_comment(origin, "add_into"), *syntax.lines_of(body)]

    def _quick(self, saved: Sequence[Saved], let: LetBlock | None) -> QuickBackward | None:
        if not self.are_partials or len(self.formulas) < len(self.inputs):
            return None
        formulas = {each: self.formulas[each.name] for each in self.inputs}
        return quick_backward(self.declaration, [each.name for each in saved], let, formulas)

    def _body_on_arrays(self) -> BackwardBody | None:
        try:
            return self._body(on_arrays=True)
        except NoArrayForm:
            return None

    def _body(self, on_arrays: bool) -> BackwardBody:
        resolve = self.context.on_arrays if on_arrays else self.context.on_tensors
        users = self.let.users(self.needs)
        let = self.let.block(resolve, [self._condition(each) if each else None for each in users])
        return BackwardBody(let, [self._gradient(each, on_arrays) for each in self.inputs])

    def _gradient(self, input: Argument, on_arrays: bool) -> Assignment:
        code, formula = self.codes[input.name], self.formulas.get(input.name)
        tree = formula.resolved(on_arrays) if formula else not_implemented(input.name)
        if self.are_partials and self.declaration.complex:
            tree = Conjugations("arrays" if on_arrays else "tensors").visit(tree)
        value = ast.unparse(tree)
        if condition := self._condition([input.name]):
            absent = f"[None] * _len({edge_of(input)})" if input.is_list else "None"
            operand = f"({value})" if isinstance(tree, ast.IfExp) else value
            value = f"{operand} if {condition} else {absent}"
        return Assignment(_gradient_of(input), value, origin_comment(code.origin, code))


def _gradient_of(input: Argument) -> str:
    return f"_{input.name}_grad"


def _spread(value: Argument, variable: str) -> str:
    return f"*{variable}" if value.is_list else variable
