"""Reverse mode: the backward functions, and what a node must save for them."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from opgrad_codegen.analyse import syntax
from opgrad_codegen.analyse.signature import is_reserved
from opgrad_codegen.analyse.syntax import Function, Rewriter, indented, origin_comment, parsed
from opgrad_codegen.analyse.translate import Context, NoArrayForm
from opgrad_codegen.diagnostics import Mistake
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
    absent_grads: tuple[int, ...]


def edge_of(name: str) -> str:
    return f"_{name}_edge"


def wanted(inputs: Sequence[Parameter]) -> str:
    """A condition: some of `inputs` need their gradient."""
    return " or ".join(f"_any({edge_of(i.name)})" if i.is_list else edge_of(i.name) for i in inputs)


class SharedStatements:
    """A `let`. A statement runs only for the formulas that depend on it."""

    def __init__(
        self, code: Text | None, taken: Collection[str], prepare: Rewriter | None = None
    ) -> None:
        self.code = code
        trees = [] if code is None else [_Rebinding().visit(s) for s in syntax.statements(code)]
        self.names = syntax.names_bound(trees)
        if code is not None and (clash := sorted(self.names.intersection(taken))):
            raise Mistake(code.origin, f"`let` cannot assign to `{clash[0]}`; use a new name")
        if code is not None and (clash := sorted(filter(is_reserved, self.names - {"_"}))):
            raise Mistake(code.origin, f"the generated code uses the name `{clash[0]}`; rename it")
        if code is not None and any(isinstance(n, ast.Return) for t in trees for n in ast.walk(t)):
            raise Mistake(code.origin, "`let` holds assignments, and cannot `return`")
        self.trees = [prepare.visit(tree) for tree in trees] if prepare else trees

    def needed_by(self, formula: ast.expr) -> tuple[set[int], set[str]]:
        """The positions of the statements that `formula` needs, and all the names then read."""
        names, positions = syntax.names_read([formula]), set()
        for position, tree in reversed(list(enumerate(self.trees))):
            binds = syntax.names_bound([tree])
            is_pure = isinstance(tree, ast.Assign) and all(
                isinstance(target, ast.Name | ast.Tuple) for target in tree.targets
            )
            if binds & names or not is_pure:
                positions.add(position)
                names |= syntax.names_read([tree])
        return positions, names

    def lines(
        self, translate: Callable[..., list[ast.AST]], guard: Callable[[int], str | None]
    ) -> list[str]:
        """The statements, each under `guard(position)`: None to leave out, empty for always."""
        if self.code is None:
            return []
        lines, open_guard = [origin_comment(self.code.origin, "let")], ""
        for position, tree in enumerate(translate(self.trees, self.code.origin)):
            condition = guard(position)
            if condition is None:
                continue
            if condition and condition != open_guard:
                lines.append(f"if {condition}:")
            open_guard = condition
            lines += indented(syntax.lines_of([tree])) if condition else syntax.lines_of([tree])
        return lines


class _Rebinding(Rewriter):
    """`a += b` must not write to a gradient or a saved value that others share."""

    def on_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        if not isinstance(node.target, ast.Name):
            return node
        value = ast.BinOp(ast.Name(node.target.id, ast.Load()), node.op, node.value)
        return ast.copy_location(ast.Assign([node.target], value), node)


class _MetadataReads(Rewriter):
    """Turns `x.shape` and the like into names, so that only that much of `x` is saved."""

    def __init__(self, tensors: Collection[str], inputs: Sequence[Parameter]) -> None:
        self.tensors = tensors
        self.needs = {f"needs_{each.name}": f"bool({wanted([each])})" for each in inputs}
        self.found: dict[str, tuple[str, str]] = {}

    def read(self, tensor: str, attribute: str) -> ast.expr:
        self.found[f"_{tensor}_{attribute}"] = tensor, attribute
        return ast.Name(f"_{tensor}_{attribute}", ast.Load())

    def on_Name(self, node: ast.Name) -> ast.expr:
        return parsed(self.needs[node.id]) if node.id in self.needs else node

    def on_Attribute(self, node: ast.Attribute) -> ast.expr:
        if (
            isinstance(node.value, ast.Name)
            and node.value.id in self.tensors
            and node.attr in _METADATA
        ):
            return self.read(node.value.id, node.attr)
        return self.descend(node)

    def on_Compare(self, node: ast.Compare) -> ast.expr:
        left = node.left
        if isinstance(left, ast.Name) and left.id in self.tensors and tests_for_none(node):
            return ast.Compare(self.read(left.id, "shape"), node.ops, node.comparators)
        return self.descend(node)


def tests_for_none(node: ast.AST) -> bool:
    return isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Is | ast.IsNot)


def tested_for_none(trees: Sequence[ast.AST]) -> set[str]:
    """The names for which a formula itself handles an absent gradient or tangent."""
    tests = [node for tree in trees for node in ast.walk(tree) if tests_for_none(node)]
    return {test.left.id for test in tests if isinstance(test.left, ast.Name)}  # type: ignore[attr-defined]


def times(
    seed: ast.expr, partial: ast.expr, conjugate: Callable[[ast.expr], ast.expr] | None
) -> ast.expr:
    """`seed * partial`, simplified. A zero in a `where` stays zero, even if `seed` is infinite."""
    match partial:
        case ast.Constant(1):
            return seed
        case ast.Constant(0):
            return ast.Call(parsed("zeros_like"), [seed], [])
        case ast.UnaryOp(ast.USub(), operand):
            return ast.UnaryOp(ast.USub(), times(seed, operand, conjugate))
        case ast.BinOp(ast.Constant(1), ast.Div(), divisor):
            return ast.BinOp(seed, ast.Div(), conjugate(divisor) if conjugate else divisor)
        case ast.IfExp(test, body, orelse):
            return ast.IfExp(test, times(seed, body, conjugate), times(seed, orelse, conjugate))
        case ast.Call(ast.Name("where"), [condition, *branches], []) if len(branches) == 2:
            zero = [isinstance(each, ast.Constant) and each.value == 0 for each in branches]
            if any(zero) and not all(zero):
                scaled = [
                    b if z else times(seed, b, conjugate)
                    for b, z in zip(branches, zero, strict=True)
                ]
                return ast.Call(partial.func, [condition, *scaled], [])
    constant = isinstance(partial, ast.Constant) and not isinstance(partial.value, complex)
    return ast.BinOp(
        seed, ast.Mult(), conjugate(partial) if conjugate and not constant else partial
    )


class _Conjugations(Rewriter):
    """`times` marks a conjugation with a set, which passes through translation untouched."""

    def __init__(self, on_arrays: bool) -> None:
        self.on_arrays = on_arrays

    @staticmethod
    def mark(value: ast.expr) -> ast.expr:
        return ast.Set([value, ast.Constant("conjugate")])

    def on_Set(self, node: ast.Set) -> ast.expr:
        if getattr(node.elts[-1], "value", None) != "conjugate":
            return self.descend(node)
        if self.on_arrays:
            return ast.Call(ast.Attribute(node.elts[0], "conjugate", ast.Load()), [], [])
        return ast.Call(parsed("_conjugate"), [node.elts[0]], [])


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
        self.declaration, self.inputs = declaration, inputs
        self.stem = context.table.stem(declaration)
        self.values = {each.name: each for each in (*schema.arguments, *schema.results)}
        self.grads = ["grad"] if len(schema.results) == 1 else [f"grad_{r.name}" for r in results]
        self.reads = _MetadataReads(
            [n for n, each in self.values.items() if each.is_tensor], inputs
        )
        self.let = SharedStatements(formulas.let, {*self.values, *self.grads}, self.reads)
        self.codes = {each.name: formulas.by_name[Text(each.name)] for each in inputs}
        self.trees: dict[str, ast.expr] = {}
        for name, code in self.codes.items():
            with context.report.catching():
                if code != NOT_IMPLEMENTED:
                    tree = self.reads.visit(syntax.expression(code))
                    conjugate = _Conjugations.mark if declaration.complex else None
                    self.trees[name] = (
                        times(parsed("grad"), tree, conjugate) if are_partials else tree
                    )
        self.needs = {name: self.let.needed_by(tree) for name, tree in self.trees.items()}
        edges = [edge_of(each.name) for each in inputs]
        self.edges = ", ".join(f"{'*' * i.is_list}{e}" for i, e in zip(inputs, edges, strict=True))
        self.edges += "," * (len(inputs) == 1)
        self.context = context.with_arguments(declaration).with_names(
            [*self.values, *self.grads, *self.let.names], [*self.reads.found, *edges]
        )

    def plan(self, add_into: Text | None) -> Backward:
        added = (
            [] if add_into is None else [self.reads.visit(s) for s in syntax.statements(add_into)]
        )
        saved = self._saved(syntax.names_read(added))
        unpack = (
            [f"{', '.join(s.name for s in saved)}{',' * (len(saved) == 1)} = _saved"]
            if saved
            else []
        )
        functions = [self._function(unpack, on_arrays=False)]
        if saved:
            edges = (
                [f"{self.edges} = _edges"] if any("_edge" in s.from_tensors for s in saved) else []
            )
            line = f"return {syntax.tuple_of([each.from_tensors for each in saved])}"
            functions.insert(
                0, Function(f"save_{self.stem}", ["_edges", *self.values], [*edges, line])
            )
        has_array_form = len(self.grads) == 1
        try:
            functions += [self._function(unpack, on_arrays=True)] if has_array_form else []
        except NoArrayForm:
            has_array_form = False
        if add_into is not None:
            if len(self.inputs) > 1 or self.inputs[0].is_list or len(self.grads) > 1:
                raise Mistake(
                    add_into.origin, "`add_into` needs one differentiable input and result"
                )
            body = self.context.with_names(["total"]).as_kernel(added, add_into.origin)
            body = [syntax.substitute(each, {"xp": parsed("np")}) for each in body]
            lines = [*unpack, origin_comment(add_into.origin, "add_into"), *syntax.lines_of(body)]
            functions.append(
                Function(f"add_into_{self.stem}", ["total", self.grads[0], "_saved"], lines)
            )
        handled = tested_for_none([*self.let.trees, *self.trees.values()])
        absent = tuple(i for i, name in enumerate(self.grads) if name in handled)
        return Backward(functions, self.edges, saved, has_array_form, absent)

    def _condition(self, names: Collection[str]) -> str:
        """When one of the named inputs needs its gradient; empty if that is always."""
        some = [each for each in self.inputs if each.name in names]
        return "" if len(some) == len(self.inputs) else wanted(some)

    def _saved(self, always: set[str]) -> list[Saved]:
        saved = []
        for name in (*self.values, *sorted(self.reads.found)):
            users = [n for n, (_, names) in self.needs.items() if name in names or name in always]
            if not users:
                continue
            owner, attribute = self.reads.found.get(name, (name, None))
            value = self.values[owner]
            if not value.is_tensor:
                saved.append(Saved(name, name, name, False))
                continue
            is_result = value in self.declaration.schema.results
            on_tensors = {None: "", "shape": "._data.shape"}.get(attribute, f".{attribute}")
            on_arrays = on_tensors or "._data"
            forms = [
                _each(value, owner, on_tensors),
                _each(value, "_out" if is_result else owner, on_arrays),
            ]
            if attribute is None and (condition := self._condition(users)):
                forms = [
                    f"{f'({f})' if ' if ' in f else f} if {condition} else None" for f in forms
                ]
            saved.append(Saved(name, forms[0], forms[1], attribute is None))
        return saved

    def _function(self, unpack: list[str], on_arrays: bool) -> Function:
        translate = self.context.on_arrays if on_arrays else self.context.on_tensors

        def guard(position: int) -> str | None:
            users = [name for name, (positions, _) in self.needs.items() if position in positions]
            return self._condition(users) if users else None

        body = self.let.lines(translate, guard)
        returned = []
        for each in self.inputs:
            code, value = self.codes[each.name], f"_not_implemented({syntax.literal(each.name)})"
            if each.name in self.trees:
                [tree] = translate([self.trees[each.name]], code.origin)
                value = ast.unparse(_Conjugations(on_arrays).visit(tree))
            target, condition = f"_{each.name}_grad", self._condition([each.name])
            absent = f"[None] * _len({edge_of(each.name)})" if each.is_list else "None"
            body.append(origin_comment(code.origin, code))
            body.append(
                f"{target} = ({value}) if {condition} else {absent}"
                if condition and " if " in value
                else f"{target} = {value} if {condition} else {absent}"
                if condition
                else f"{target} = {value}"
            )
            returned.append(f"{'*' * each.is_list}{target}")
        several = len(self.grads) > 1
        head = [*unpack, *([f"{', '.join(self.grads)} = _grads"] * several)]
        head += [f"{self.edges} = _edges"] * any("_edge" in line for line in body)
        parameters = ["_grads" if several else self.grads[0], "_edges", "_saved"]
        lines = [*head, *body, f"return {syntax.tuple_of(returned)}"]
        return Function(f"{'array_' * on_arrays}backward_{self.stem}", parameters, lines)


def _each(value: Parameter, name: str, suffix: str) -> str:
    """`name` followed by `suffix`, for every item if it is a list, and None for what is None."""
    if not suffix:
        return name
    if not value.is_list:
        return f"None if {name} is None else {name}{suffix}" if value.optional else name + suffix
    item = f"None if _item is None else _item{suffix}" if value.holes else f"_item{suffix}"
    return f"[{item} for _item in {name}{' or ()' * value.optional}]"
