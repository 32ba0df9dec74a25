"""The field `prepare`: the functions that compute its values, and a kernel's calls of them."""

from __future__ import annotations

import ast
import keyword
from collections.abc import Collection

from opgrad_codegen.parse.diagnostics import Mistake
from opgrad_codegen.parse.model import Declaration
from opgrad_codegen.parse.nodes import Text
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.names import is_reserved
from opgrad_codegen.resolve.syntax import Function, Rewriter, literal, origin_comment, tuple_of
from opgrad_codegen.resolve.translate import Context


class _Operands(Rewriter):
    """Numbers what an expression reads, so that two operators' are equal whatever their names.

    `b.shape[0]` and the like are operands of their own, as they do not depend on `b`'s elements.
    """

    def __init__(self, names: Collection[str], arrays: Collection[str]) -> None:
        self.names, self.arrays = names, arrays
        self.sources: dict[str, int] = {}

    def operand(self, source: str) -> ast.expr:
        return ast.Name(f"_{self.sources.setdefault(source, len(self.sources))}", ast.Load())

    def length(self, array: str, dim: int) -> ast.expr:
        return ast.Starred(self.operand(f"{array}.shape[{dim}:][:1]"), ast.Load())

    def on_Name(self, node: ast.Name) -> ast.expr:
        return self.operand(node.id) if node.id in self.names else node

    def on_Attribute(self, node: ast.Attribute) -> ast.expr:
        match node:
            case ast.Attribute(ast.Name(array), "shape" | "ndim" | "size" | "dtype"):
                if array in self.arrays:
                    return self.operand(ast.unparse(node))
        return self.descend(node)

    def on_Subscript(self, node: ast.Subscript) -> ast.expr:
        match node.value:
            case ast.Attribute(ast.Name(array), "shape") if array in self.arrays:
                if (dim := ast.unparse(node.slice)).removeprefix("-").isdecimal():
                    return self.length(array, int(dim))
        return self.descend(node)

    def on_Call(self, node: ast.Call) -> ast.expr:
        match node:
            case ast.Call(ast.Name("len"), [ast.Name(array)]) if array in self.arrays:
                return self.length(array, 0)
        return self.descend(node)


class PreparePlan:
    def __init__(self, context: Context, declaration: Declaration) -> None:
        self.declaration, self.functions = declaration, list[Function]()
        self._lines = ["_preparation = Preparation()"]
        known = list(declaration.schema.by_name)
        for name, code in declaration.prepare.items():
            _check(context, declaration, name)
            self._add(context.with_names(known), name, code, known)
            known.append(name)

    def _add(self, context: Context, name: str, code: Text, known: list[str]) -> None:
        trees = syntax.function_body(code)
        read = syntax.names_read(trees)
        parameters = ["xp", *(each for each in known if each in read)]
        function = f"prepare_{context.table.stem(self.declaration)}__{name}"
        comment, body = origin_comment(code.origin, name), context.as_kernel(trees, code.origin)
        self.functions.append(Function(function, parameters, [comment, *syntax.lines_of(body)]))

        tensors = self.declaration.schema.tensors
        arrays = {each.name for each in tensors if not (each.optional or each.is_list)}
        operands = _Operands(known, arrays - syntax.names_bound(trees))
        numbered = syntax.lines_of([operands.visit(tree) for tree in trees])
        modules = {f"{e.bound}={e.module}" for e in context.topic.imports if e.bound in read}
        expression = "\n".join([context.table.library.package, *sorted(modules), *numbered])
        given = [literal(expression), tuple_of([*operands.sources]), function, *parameters]
        self._lines.append(f"{name} = _preparation.value({', '.join(given)})")

    def around(self, kernel: Function) -> list[Function]:
        """The kernel's code, which also takes the values, and a kernel that supplies them."""
        parameters = [*kernel.parameters, *self.declaration.prepare]
        inner = Function(f"prepared_{kernel.name}", parameters, kernel.lines)
        call = f"return _preparation.run({', '.join([inner.name, *parameters])})"
        return [inner, Function(kernel.name, kernel.parameters, [*self._lines, call])]


def _check(context: Context, declaration: Declaration, name: Text) -> None:
    if not declaration.kernels or declaration.large is not None:
        raise Mistake(name.origin, "`prepare` needs a `kernel`, and no `large`")
    if not name.isidentifier() or keyword.iskeyword(name):
        raise Mistake(name.origin, f"`{name}` cannot name a value in Python")
    taken = {*declaration.schema.by_name, "xp", "Preparation"}
    if name in taken | {each.bound for each in context.topic.imports} or is_reserved(name):
        raise Mistake(name.origin, f"the name `{name}` is taken; give the prepared value another")


def prepared_from(declaration: Declaration) -> tuple[str, ...]:
    """The tensors that the prepared values read."""
    trees = [tree for code in declaration.prepare.values() for tree in syntax.statements(code)]
    names = [each.name for each in declaration.schema.tensors]
    operands = _Operands(names, names)
    for tree in trees:
        operands.visit(tree)
    return tuple(name for name in names if name in operands.sources)
