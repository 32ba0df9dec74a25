"""Resolving and checking the names in a formula or kernel, to run on tensors or on bare arrays."""

from __future__ import annotations

import ast
import builtins
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opgrad_codegen.parse.diagnostics import Mistake, Origin, Report
from opgrad_codegen.parse.model import Declaration, Helper, Topic
from opgrad_codegen.parse.nodes import Text
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.array_forms import array_code, inlined
from opgrad_codegen.resolve.array_helpers import ARRAY_MODULES, takes_arrays, tensor_arguments
from opgrad_codegen.resolve.calls import fits_helper, fitting_overloads, helper_signature
from opgrad_codegen.resolve.imports import is_installed, local_module
from opgrad_codegen.resolve.symbols import TENSOR_ATTRIBUTES, Symbol, SymbolTable
from opgrad_codegen.resolve.syntax import Function, Rebinding, Rewriter, Tree, dotted, parsed
from opgrad_runtime.base.backends import Device
from opgrad_runtime.base.dtypes import NAMED, DType
from opgrad_runtime.base.schema import did_you_mean

_MODULES = ("math", "builtins")
_CONSTANTS = {
    **{name: f"math.{name}" for name in ("pi", "inf", "nan")},
    **{f"{name}_" if name == "bool" else name: f"NAMED[{name!r}]" for name in NAMED},
    "Tensor": "Tensor",
}
_OTHER_ATTRIBUTES = {
    name
    for kind in (list, tuple, dict, set, str, float, int, slice, range, DType, Device)
    for name in dir(kind)
}
# Python's built-ins, less those that a misspelt argument could name by accident, and those that
# would reach into the generated module.
_BUILTINS = {name for name in dir(builtins) if not name.startswith("_")} - {
    *("input", "id", "dir", "vars", "help", "exit", "quit", "open"),
    *("globals", "locals", "eval", "exec"),
}
_FOREIGN_PREFIXES = ("np", "xp", "numpy", "jnp", "torch", "opgrad", "F")
_NUMPY = frozenset(dir(np))
_FORBIDDEN = (
    *(ast.Import, ast.ImportFrom, ast.Global, ast.Nonlocal, ast.ClassDef),
    *(ast.Yield, ast.YieldFrom, ast.Await, ast.AsyncFunctionDef),
)


class NoArrayForm(Exception):
    """A formula uses something that has no equivalent on bare arrays."""


@dataclass(frozen=True)
class Context:
    """Where code stands: its library and topic, and the local names that it may read."""

    table: SymbolTable
    topic: Topic
    report: Report
    names: frozenset[str] = frozenset()
    plain: frozenset[str] = frozenset()  # those of `names` that never hold a tensor
    tensors: frozenset[str] = frozenset()  # those that hold one tensor, or None
    is_derived: bool = False  # the generator wrote the code, so it may name private operators

    def find(self, name: str) -> Symbol | None:
        return self.table.find(name) if self.is_derived else self.table.find_offered(name)

    @property
    def derivatives(self) -> frozenset[str]:
        """The other names that hold tensors in a derivative: its result, gradients and tangents."""
        given = {"grad", "result", *(f"{name}_t" for name in self.tensors)}
        return frozenset(n for n in self.names - self.plain if n in given or n.startswith("grad_"))

    def with_names(self, names: Iterable[str], plain: Iterable[str] = ()) -> Context:
        plain = frozenset(plain)
        return replace(self, names=self.names.union(names, plain), plain=self.plain | plain)

    def with_arguments(self, declaration: Declaration) -> Context:
        arguments = declaration.schema.arguments
        plain = [each.name for each in arguments if each.kind not in ("Tensor", "Any")]
        tensors = frozenset(t.name for t in declaration.schema.tensors if not t.is_list)
        return replace(self.with_names([each.name for each in arguments], plain), tensors=tensors)

    def reference(self, table: SymbolTable, topic: Topic, identifier: str) -> ast.expr:
        if topic is self.topic:
            return ast.Name(identifier, ast.Load())
        alias = self.table.module_alias(table, topic)
        self.table.names_used[self.topic.name].add(alias)
        return parsed(f"{alias}.{identifier}")

    def on_tensors(self, trees: Sequence[ast.AST], origin: Origin) -> list[Any]:
        return _OnTensors(self, trees, origin).run()

    def on_arrays(self, trees: Sequence[ast.AST], origin: Origin) -> list[Any]:
        """Raises `NoArrayForm` if the formula must run on tensors."""
        try:
            return _OnArrays(replace(self, report=Report()), trees, origin).run()
        except RecursionError:  # perhaps in a callee's kernel, which is reported on its own line
            raise NoArrayForm from None

    def as_kernel(self, trees: Sequence[ast.AST], origin: Origin) -> list[Any]:
        return _Kernel(self.with_names(["xp", "np"]), trees, origin).run()

    def source(self, code: Text) -> str:
        """An expression on tensors, as text."""
        return ast.unparse(self.on_tensors([syntax.expression(code)], code.origin)[0])


class _Resolver(Rewriter):
    def __init__(self, context: Context, trees: Sequence[ast.AST], origin: Origin) -> None:
        self.context, self.trees, self.origin = context, trees, origin
        self.bound = syntax.names_bound(trees)
        self.locals = context.names | self.bound
        self.modules = {*_MODULES, *(each.bound for each in context.topic.imports)}

    def run(self) -> list[Any]:
        used = self.modules & syntax.names_read(self.trees)
        self.context.table.names_used[self.context.topic.name] |= used
        return [self.visit(tree) for tree in self.trees]

    def descend(self, node: Tree) -> Tree:
        if isinstance(node, _FORBIDDEN):
            self.complain(node, f"`{type(node).__name__}` has no place in a formula or a kernel")
        return super().descend(node)

    def complain(self, node: ast.AST, cause: str) -> None:
        self.context.report.add(self.origin.below(getattr(node, "lineno", 1) - 1), cause)

    def unknown(self, node: ast.expr, name: str, known: Collection[str]) -> ast.expr:
        if not any(name in table.library.unreadable for table in self.context.table.tables(name)):
            nearby = did_you_mean(name, self.locals) or did_you_mean(name, {*known, *self.modules})
            if isinstance(getattr(math, name, None), float):
                nearby = f"; did you mean `math.{name}`?"
            self.complain(node, f"unknown name `{name}`{nearby}")
        return node


class _Kernel(_Resolver):
    def on_Attribute(self, node: ast.Attribute) -> ast.expr:
        owner = node.value.id if isinstance(node.value, ast.Name) else None
        if owner in ("xp", "np") and owner not in self.bound and node.attr not in _NUMPY:
            self.complain(node, f"NumPy has no `{node.attr}`{did_you_mean(node.attr, _NUMPY)}")
        if owner and owner not in {*self.locals, *self.modules} and is_installed(owner):
            self.complain(node, f"unknown name `{owner}`; list the module under `imports`")
            return node
        return self.descend(node)

    def on_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self.locals or node.id in self.modules or node.id in _BUILTINS:
            return node
        if self.context.find(node.id):
            self.complain(
                node, f"a kernel runs on arrays, so `{node.id}` needs `xp.` or `composite`"
            )
            return node
        return self.unknown(node, node.id, ())


class _OnTensors(_Resolver):
    def symbol(self, node: ast.expr) -> Symbol | None:
        parts = dotted(node)
        if parts is None or parts[0] in self.locals:
            return None
        return self.context.find(".".join(parts))

    def is_module_member(self, node: ast.expr) -> bool:
        parts = dotted(node)
        return parts is not None and parts[0] not in self.locals and parts[0] in self.modules

    def imported_symbol(self, node: ast.expr) -> Symbol | None:
        """An operator of another library, as in `other.lambertw`."""
        root, *rest = dotted(node) or [""]
        other = None if root in self.locals else self.context.table.imported.get(root)
        name = ".".join(rest)
        return other.functions[name] if other is not None and other.offers(name) else None

    def refer(self, symbol: Symbol) -> ast.expr:
        return self.context.reference(symbol.table, symbol.topic, symbol.identifier)

    def on_Name(self, node: ast.Name) -> ast.expr:
        if symbol := self.symbol(node):
            return self.refer(symbol)
        if node.id in self.locals or node.id in self.modules:
            return node
        if node.id in _CONSTANTS:
            return parsed(_CONSTANTS[node.id])
        return node if node.id in _BUILTINS else self.unknown_callable(node, node.id)

    def unknown_callable(self, node: ast.expr, name: str) -> ast.expr:
        table = self.context.table
        prefix, _, last = name.rpartition(".")
        if prefix in _FOREIGN_PREFIXES and self.context.find(last):
            self.complain(node, f"a formula calls operators by name: write `{last}`, not `{name}`")
            return node
        if name == "grad":
            each = ", ".join(sorted(f"`{n}`" for n in self.locals if n.startswith("grad_")))
            hint = f"the results have {each}" if each else "only `backward` has it"
            self.complain(node, f"unknown name `grad`: {hint}")
            return node
        if hidden := table.find(name):
            return self.private(node, name, hidden)
        known = [each for other in table.tables() for each in other.functions if other.offers(each)]
        return self.unknown(node, name, [*known, *table.callables, *_CONSTANTS])

    def private(self, node: ast.expr, name: str, symbol: Symbol) -> ast.expr:
        is_overload = symbol.table.offers(symbol.declarations[0].name)
        fix = f"write `{name.rpartition('.')[0]}`" if is_overload else "use a public operator"
        self.complain(node, f"`{name}` is private to {symbol.table.library.name}; {fix}")
        return node

    def on_Attribute(self, node: ast.Attribute) -> ast.expr:
        if symbol := self.symbol(node):
            return self.refer(symbol)
        parts = dotted(node)
        if parts and self.is_module_member(node):
            other = self.context.table.imported.get(parts[0])
            if other is not None and self.imported_symbol(node) is None:
                if hidden := other.functions.get(".".join(parts[1:])):
                    return self.private(node, ".".join(parts), hidden)
                known = [f"{parts[0]}.{name}" for name in other.functions if other.offers(name)]
                return self.unknown(node, ".".join(parts), known)
            return node
        if parts and parts[0] not in self.locals | set(_CONSTANTS):
            name = ".".join(parts)
            if parts[0] not in _BUILTINS or self.context.table.find(name):
                return self.unknown_callable(node, name)
        if parts and parts[0] in self.context.tensors and parts[0] not in self.bound:
            if parts[1:] in (["shape"], ["ndim"]):  # read from the array, to save a call
                return parsed(f"{parts[0]}._data.{node.attr}")
            if parts[1:] == ["shape", "numel"]:
                return node
        table = self.context.table
        if not self.is_known_attribute(node.attr):
            known = [*TENSOR_ATTRIBUTES, *(name for t in table.tables() for name in t.methods)]
            known = [name for name in known if not name.startswith("_")]
            hint = did_you_mean(node.attr, known)
            for alias, other in table.imported.items():
                if other.offers(node.attr):
                    hint = f"; call another library's operator by name, as `{alias}.{node.attr}`"
            self.complain(node, f"tensors have no `{node.attr}`{hint}")
        return self.descend(node)

    def is_known_attribute(self, name: str) -> bool:
        """Whether a tensor, a plain value or an operator's tuple of results can have it."""
        table = self.context.table
        if name in TENSOR_ATTRIBUTES or name in _OTHER_ATTRIBUTES or table.find_method(name):
            return True
        tables = (*table.imported.values(), *table.tables())
        declarations = (each for other in tables for each in other.declarations.values())
        return any(result.name == name for each in declarations for result in each.schema.results)

    def on_Call(self, node: ast.Call) -> ast.expr:
        symbol, args = self.callee(node)
        self.refuse_array_function(node)
        symbol = symbol or self.imported_symbol(node.func)
        if symbol is None:
            return self.descend(node)
        if symbol.helper is not None:
            if not fits_helper(symbol.helper, args, node.keywords):
                self.misfit(node, [f"{symbol.helper.name}({symbol.helper.parameters})"])
            return self.descend(node)
        fitting = fitting_overloads(symbol, args, node.keywords)
        if not fitting:
            self.misfit(node, [each.schema.text for each in symbol.declarations])
        if args is not node.args and symbol.table.uses and not symbol.is_property:
            # Reloading a user's library replaces its methods on `Tensor`, so call the function.
            return self.call(symbol, symbol.identifier, args, node.keywords)
        is_overloaded = len(symbol.declarations) > 1 and not symbol.in_place
        if is_overloaded and len(fitting) == 1 and args is node.args:
            # The arguments' count settles the overload, so no call need look at their types.
            identifier = f"op_{symbol.table.stem(fitting[0].declaration)}"
            return self.call(symbol, identifier, args, node.keywords)
        return self.descend(node)

    def misfit(self, node: ast.Call, signatures: Sequence[str]) -> None:
        self.complain(node, f"these arguments do not fit {' or '.join(signatures)}")

    def call(
        self, symbol: Symbol, identifier: str, args: list[ast.expr], keywords: list[ast.keyword]
    ) -> ast.Call:
        """A call of the function `identifier` in the module of `symbol`."""
        callee = self.context.reference(symbol.table, symbol.topic, identifier)
        return ast.Call(callee, list(map(self.visit, args)), list(map(self.visit, keywords)))

    def refuse_array_function(self, node: ast.Call) -> None:
        """Refuse `math.sin(x)` and the like, which fail on a tensor or drop its gradient."""
        if self.symbol(node.func) or not self.is_module_member(node.func):
            return
        parts = dotted(node.func) or []
        context = self.context
        root, *path = parts
        for each in context.topic.imports:
            if each.bound == parts[0] and each.alias:
                root, *path = *each.module.split("."), *parts[1:]
        tensors = (context.tensors | context.derivatives) - self.bound
        local = local_module(context.table.library, context.topic, root)
        if local is not None and path:
            given = tensor_arguments(node, tensors)
            is_refused = bool(given) and takes_arrays(local, path, given)
        else:
            is_given = any(isinstance(arg, ast.Name) and arg.id in tensors for arg in node.args)
            is_refused = root in ARRAY_MODULES and is_given
        if is_refused:
            cause = "call an operator, or declare one with this as its kernel"
            self.complain(node, f"`{'.'.join(parts)}` does not take tensors; {cause}")

    def callee(self, node: ast.Call) -> tuple[Symbol | None, list[ast.expr]]:
        """The declared operator or helper behind a call, and its positional arguments."""
        function = node.func
        symbol = self.symbol(function)
        if symbol or not isinstance(function, ast.Attribute) or self.is_module_member(function):
            return symbol, node.args
        if (dotted(function.value) or [""])[0] in {*_FOREIGN_PREFIXES} - self.locals:
            return None, node.args
        maybe_tensors = self.context.names - self.context.plain
        on_tensor = isinstance(function.value, ast.Name) and function.value.id in maybe_tensors
        if function.attr in _OTHER_ATTRIBUTES and not on_tensor:
            return None, node.args
        return self.context.table.find_method(function.attr), [function.value, *node.args]


class _OnArrays(_OnTensors):
    """Keeps arithmetic and basic indexing, and replaces each operator with its array code."""

    def is_plain(self, *nodes: ast.AST) -> bool:
        for node in nodes:
            if isinstance(node, ast.Attribute) and node.attr in ("shape", "ndim"):
                continue
            if isinstance(node, ast.Name):
                if node.id in self.locals and node.id not in self.context.plain:
                    return False
            elif not self.is_plain(*ast.iter_child_nodes(node)):
                return False
        return True

    def on_Name(self, node: ast.Name) -> ast.expr:
        if self.symbol(node) or node.id == "Tensor":
            raise NoArrayForm
        return super().on_Name(node)

    def on_Attribute(self, node: ast.Attribute) -> ast.expr:
        if self.symbol(node):
            raise NoArrayForm
        if self.is_module_member(node):
            return node
        if self.is_plain(node):
            return Rewriter.descend(self, node)
        if node.attr == "dtype":
            return ast.Subscript(parsed("DTYPES"), Rewriter.descend(self, node), ast.Load())
        symbol = self.context.table.find_method(node.attr)
        if symbol is None or not symbol.is_property:
            raise NoArrayForm
        return self.form(symbol, [node.value], [])

    def on_ListComp(self, node: ast.ListComp) -> ast.expr:
        outer = self.context
        for loop in node.generators:
            if self.is_plain(loop.iter):
                self.context = self.context.with_names((), syntax.names_bound([loop.target]))
        made = Rewriter.descend(self, node)
        self.context = outer
        return made

    def on_Subscript(self, node: ast.Subscript) -> ast.expr:
        if not self.is_plain(node.value):
            index = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            unusual = any(isinstance(i, ast.List) or getattr(i, "step", None) for i in index)
            if unusual or not self.is_plain(node.slice) or not isinstance(node.ctx, ast.Load):
                raise NoArrayForm
        return Rewriter.descend(self, node)

    def on_Call(self, node: ast.Call) -> ast.expr:
        symbol, args = self.callee(node)
        if symbol is not None:
            return self.form(symbol, args, node.keywords)
        if not self.is_plain(node):
            raise NoArrayForm
        return Rewriter.descend(self, node)

    def form(self, symbol: Symbol, args: list[ast.expr], keywords: list[ast.keyword]) -> ast.expr:
        if symbol.helper is not None:
            if helper_on_arrays(symbol.table, symbol.topic, symbol.helper) is None:
                raise NoArrayForm
            return self.call(symbol, f"array_{symbol.identifier}", args, keywords)
        fitting = fitting_overloads(symbol, args, keywords)
        if len(fitting) != 1 or symbol.in_place:
            raise NoArrayForm
        [(declaration, given)] = fitting
        code = array_code(declaration)
        if code is None or given is None:
            raise NoArrayForm
        values = {
            each.name: self.visit(given[each.name])
            if each.name in given
            else parsed(syntax.literal(each.default))
            for each in declaration.schema.arguments
        }
        modules = self.modules - self.locals if symbol.topic is self.context.topic else ()
        if (inline := inlined(code, values, modules)) is not None:
            return inline
        prefix = "kernel" if code is declaration.cpu_kernel else "on_arrays"
        identifier = f"{prefix}_{symbol.table.stem(declaration)}"
        callee = self.context.reference(symbol.table, symbol.topic, identifier)
        return ast.Call(callee, [parsed("np"), *values.values()], [])


def helper_function(context: Context, helper: Helper, on_arrays: bool = False) -> Function:
    signature = helper_signature(helper)
    inside = context.with_names(syntax.names_bound([signature]))
    translate = inside.on_arrays if on_arrays else inside.on_tensors
    [parameters] = translate([signature], helper.parameters.origin)
    trees = [Rebinding().visit(tree) for tree in syntax.function_body(helper.body)]
    body = translate(trees, helper.body.origin)
    comment = syntax.origin_comment(helper.parameters.origin, helper.name)
    name = f"array_helper_{helper.name}" if on_arrays else f"helper_{helper.name}"
    return Function(name, [ast.unparse(parameters)], [comment, *syntax.lines_of(body)])


def helper_on_arrays(table: SymbolTable, topic: Topic, helper: Helper) -> Function | None:
    known = table.array_helpers
    if helper.name not in known:
        known[helper.name] = None  # a helper that calls itself stays on tensors
        try:
            known[helper.name] = helper_function(Context(table, topic, Report()), helper, True)
        except (NoArrayForm, Mistake, RecursionError):
            return None
    return known[helper.name]
