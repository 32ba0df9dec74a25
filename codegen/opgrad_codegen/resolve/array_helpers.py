"""Recognising a function beside the YAML that works on arrays, and so has no place in a formula."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from opgrad_codegen.resolve.syntax import dotted

ARRAY_MODULES = ("math", "numpy", "scipy", "numba", "ctypes")
# What is read through these is no longer a tensor, or has left its derivatives on purpose.
_NOT_ELEMENTS = {"shape", "ndim", "dtype", "size", "numel", "detach", "numpy", "item", "tolist"}


def takes_arrays(module: Path, path: Sequence[str], tensors: Collection[int | str]) -> bool:
    """Whether the function at `path` in `module` hands NumPy, SciPy or C one of the arguments
    `tensors`, which are given by position or by name.
    """
    *inner, name = path
    inside = module.joinpath(*inner)
    file = inside / "__init__.py" if inside.is_dir() else inside.with_suffix(".py")
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError):  # reported where the module is imported
        return False
    return _Module(tree).takes_arrays(name, tensors)


def tensor_arguments(call: ast.Call, tensors: Collection[str]) -> list[int | str]:
    """The positions and keywords at which `call` is given the elements of one of `tensors`."""
    given: list[tuple[int | str, ast.expr]] = [*enumerate(call.args)]
    given += [(each.arg, each.value) for each in call.keywords if each.arg]
    return [key for key, value in given if _reads_elements(value, tensors)]


def _reads_elements(node: ast.AST, tensors: Collection[str]) -> bool:
    match node:
        case ast.Name(name):
            return name in tensors
        case ast.Attribute(_, attribute) if attribute in _NOT_ELEMENTS:
            return False
        case ast.Call(ast.Name("len" | "float" | "int" | "isinstance")):
            return False
    return any(_reads_elements(child, tensors) for child in ast.iter_child_nodes(node))


class _Module:
    def __init__(self, tree: ast.Module) -> None:
        self.unvisited = {f.name: f for f in tree.body if isinstance(f, ast.FunctionDef)}
        self.foreign = set(_foreign_names(tree))

    def is_foreign(self, node: ast.expr) -> bool:
        function = node.func if isinstance(node, ast.Call) else node
        return (dotted(function) or [""])[0] in self.foreign

    def takes_arrays(self, name: str, given: Collection[int | str]) -> bool:
        function = self.unvisited.pop(name, None)
        if function is None:
            return name in self.foreign
        if any(map(self.is_foreign, function.decorator_list)):
            return True
        parameters = [*function.args.posonlyargs, *function.args.args]
        tensors = {each.arg for position, each in enumerate(parameters) if position in given}
        tensors |= {each for each in given if isinstance(each, str)}
        for node in ast.walk(function):
            match node:
                case ast.Assign([ast.Name(target)], value) if not _reads_elements(value, tensors):
                    tensors.discard(target)  # as in `x = x.detach().numpy()`
                case ast.Attribute(value, "ctypes") if _reads_elements(value, tensors):
                    return True
                case ast.Call(callee) if passed := tensor_arguments(node, tensors):
                    if self.is_foreign(callee) or self.takes_arrays(ast.unparse(callee), passed):
                        return True
        return False


def _foreign_names(tree: ast.Module) -> Iterator[str]:
    """The names of array libraries, and of what the module loads with ctypes."""
    for node in ast.walk(tree):
        match node:
            case ast.Import(names) | ast.ImportFrom(_, names, 0):
                for each in names:
                    root = (getattr(node, "module", None) or each.name).partition(".")[0]
                    if root in ARRAY_MODULES:
                        yield each.asname or each.name.partition(".")[0]
            case ast.Assign([ast.Name(name)], ast.Call(function)):
                if (dotted(function) or [""])[-1] in ("CDLL", "LoadLibrary", "load_library"):
                    yield name
