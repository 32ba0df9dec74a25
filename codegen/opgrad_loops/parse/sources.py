"""The user's Python files: their syntax trees, and the objects that their names stand for.

A file is run once, privately, so that its constants have their real values. It is given a stand-in
for Numba whose decorators do nothing, which saves the import and works where Numba is missing.
"""

from __future__ import annotations

import ast
import builtins
import functools
import importlib
import inspect
import itertools
import math
import sys
import traceback
import types
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from opgrad_loops.fingerprints import source_of
from opgrad_loops.form.program import Line
from opgrad_loops.parse import prelude
from opgrad_loops.parse.errors import KernelError
from opgrad_loops.parse.numba_stand_in import Part

_numbers = itertools.count()
_OWN = "opgrad_loops."  # the compiler's functions have handlers, or are in the prelude


@dataclass(frozen=True, eq=False)
class Function:
    """A definition, with the Python objects for the names that it does not assign.

    Those of the prelude have no `file`.
    """

    tree: ast.FunctionDef | ast.Lambda
    file: str
    scope: Mapping[str, Any]
    defaults: Mapping[str, Any]


class Snippet(NamedTuple):
    """A kernel as the YAML has it: an expression, or statements that return."""

    text: str
    file: str
    line: int
    # Each module with its alias, and whether it lies beside the YAML.
    imports: tuple[tuple[str, str | None, bool], ...] = ()


class Sources:
    """The modules under `folder`. Lines are named by their paths from there.

    `homes` has the file or package of each top module that is not in `folder` itself.
    """

    def __init__(self, folder: Path, homes: Mapping[str, Path] | None = None) -> None:
        self._homes = homes or {}
        self._folder, self._prefix = folder, f"_opgrad_kernels_{next(_numbers)}"
        self._modules: dict[Path, types.ModuleType] = {}
        self._trees: dict[str, ast.Module] = {}

    def snippet(self, code: Snippet, names: Sequence[str]) -> Function:
        """The code as a function of `names`."""
        scope: dict[str, Any] = {"np": np, "xp": np, "math": math}
        for name, alias, is_local in code.imports:
            root = name.partition(".")[0]
            load: Callable[[str], Any] = importlib.import_module
            if is_local:
                start = self._homes[root].parent if root in self._homes else self._folder
                load = functools.partial(self.imported, start)
            elif root == "numba":
                load = Part
            module = load(name)
            scope[alias or root] = module if alias else load(root)
        body = ast.increment_lineno(ast.parse(code.text), code.line - 1).body
        if isinstance(last := body[-1], ast.Expr) and len(body) == 1:
            body = [ast.copy_location(ast.Return(last.value), last)]
        tree = ast.parse(f"def kernel({', '.join(names)}): pass").body[0]
        assert isinstance(tree, ast.FunctionDef)
        tree.body, tree.lineno = body, code.line
        return Function(tree, code.file, scope, {})

    def module(self, path: Path) -> types.ModuleType:
        """`path` is a package's folder, or a file without its suffix."""
        if path not in self._modules:
            file = path / "__init__.py" if path.is_dir() else path.with_name(f"{path.name}.py")
            name = ".".join((self._prefix, *path.relative_to(self._folder).parts))
            module = self._modules[path] = sys.modules[name] = types.ModuleType(name)
            vars(module).update(
                __file__=str(file), __builtins__={**vars(builtins), "__import__": self._import}
            )
            if file.is_file() or not path.is_dir():
                try:
                    self._run(file, module)
                except BaseException:
                    del self._modules[path], sys.modules[name]
                    raise
        return self._modules[path]

    def imported(self, start: Path, name: str) -> types.ModuleType:
        """The module of this dotted name in the folder `start`, bound in each package above it."""
        found = self.module(start) if not name else None
        for part in filter(None, name.split(".")):
            parent, start = found, start / part
            found = self.module(start)
            if parent is not None:
                vars(parent).setdefault(part, found)
        assert found is not None
        return found

    def _run(self, file: Path, module: types.ModuleType) -> None:
        try:
            tree = self._trees[str(file)] = ast.parse(file.read_bytes(), str(file))
            exec(compile(tree, str(file), "exec", dont_inherit=True), vars(module))
        except KernelError:
            raise
        except SyntaxError as error:
            line = Line(self._named(str(file)), error.lineno or 1)
            raise KernelError(line, f"not valid Python: {error.msg}") from None
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            number = [each.lineno for each in frames if each.filename == str(file)][-1:] or [1]
            cause = f"importing this file raised {type(error).__name__}: {error}"
            raise KernelError(Line(self._named(str(file)), number[0] or 1), cause) from error

    def _import(
        self, name: str, scope: Any = None, _: Any = None, names: Sequence[str] = (), level: int = 0
    ) -> Any:
        if not level:
            is_numba = name.partition(".")[0] == "numba"
            return (
                Part(name if names else "numba") if is_numba else self._absolute(name, scope, names)
            )
        start = Path(scope["__file__"]).parents[level - 1]
        found, home = self.imported(start, name), start.joinpath(*name.split("."))
        for each in names or ():
            is_module = (home / each).is_dir() or (home / f"{each}.py").is_file()
            if is_module and not hasattr(found, each):
                setattr(found, each, self.module(home / each))
        return found

    def _absolute(self, name: str, scope: Any, names: Sequence[str]) -> Any:
        try:
            return builtins.__import__(name, scope, None, names)
        except ModuleNotFoundError as error:
            here = Path(scope["__file__"]).with_name(name.partition(".")[0])
            if here.is_dir() or here.with_suffix(".py").is_file():
                error.msg += f"; import it relatively, as in `from . import {here.name}`"
            raise

    def strings(self, function: Function) -> list[str]:
        """Those that it and the modules compare with or look up, which options may be."""
        nodes = [node for tree in (function.tree, *self._trees.values()) for node in ast.walk(tree)]
        uses = [each for each in nodes if isinstance(each, ast.Compare | ast.Dict)]
        found = [x.value for use in uses for x in ast.walk(use) if isinstance(x, ast.Constant)]
        return [each for each in dict.fromkeys(found) if isinstance(each, str)]

    def _named(self, file: str) -> str:
        return Path(file).relative_to(self._folder).as_posix()

    def function(self, called: object) -> Function | None:
        """None unless it is defined in one of these files, or the prelude has its equivalent."""
        called = _equivalent(called)
        if not isinstance(called, types.FunctionType):
            return None
        code = called.__code__
        if called.__globals__ is vars(prelude):
            tree, file = _prelude_definitions()[code.co_name], ""
        elif code.co_filename in self._trees:
            tree, file = (
                _definition(self._trees[code.co_filename], code),
                self._named(code.co_filename),
            )
        else:
            return None
        return _function(called, tree, file)


class Imported(Sources):
    """The modules that Python has imported, for built-in loops and the functions that they call."""

    def __init__(self) -> None:
        super().__init__(Path())

    def function(self, called: object) -> Function | None:
        if not isinstance(called, types.FunctionType) or called.__module__.startswith(_OWN):
            return super().function(called)
        code = called.__code__
        return _function(called, _imported_definition(code.co_filename, code), code.co_filename)


def _function(
    called: types.FunctionType, tree: ast.FunctionDef | ast.Lambda, file: str
) -> Function:
    code = called.__code__
    cells = zip(code.co_freevars, called.__closure__ or (), strict=True)
    scope = ChainMap({name: cell.cell_contents for name, cell in cells}, called.__globals__)
    positional = code.co_varnames[: code.co_argcount]
    defaults = dict(zip(positional[::-1], (called.__defaults__ or ())[::-1], strict=False))
    defaults.update(called.__kwdefaults__ or {})
    return Function(tree, file, scope, defaults)


@functools.cache
def _imported_tree(file: str) -> ast.Module:
    return ast.parse(source_of(file))


@functools.cache
def _imported_definition(file: str, code: types.CodeType) -> ast.FunctionDef | ast.Lambda:
    line = code.co_firstlineno
    near = [x for x in _imported_tree(file).body if line <= (x.end_lineno or line)]
    return _definition(ast.Module(near[:1], []), code)


def _equivalent(called: object) -> object:
    ending = f".{getattr(called, '__name__', None)}"
    for path, function in prelude.EQUIVALENTS.items():
        if not path.endswith(ending):
            continue
        root, *parts = path.split(".")
        if root in sys.modules and functools.reduce(getattr, parts, sys.modules[root]) == called:
            return function
    return called


@functools.cache
def _prelude_definitions() -> dict[str, ast.FunctionDef | ast.Lambda]:
    body = ast.parse(inspect.getsource(prelude)).body
    return {node.name: node for node in body if isinstance(node, ast.FunctionDef)}


def _definition(module: ast.Module, code: types.CodeType) -> ast.FunctionDef | ast.Lambda:
    """Of several lambdas on a line, the smallest that holds all the code's instructions."""
    spans = [
        (line, column)
        for line, _, column, end in code.co_positions()
        if line and column is not None and end
    ]
    found: list[ast.FunctionDef | ast.Lambda] = []
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == code.co_name:
            if min(each.lineno for each in (node, *node.decorator_list)) == code.co_firstlineno:
                found.append(node)  # type: ignore[arg-type]
        elif isinstance(node, ast.Lambda) and code.co_name == "<lambda>":
            start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
            if node.lineno == code.co_firstlineno and all(start < each < end for each in spans):
                found.append(node)
    return found[-1]
