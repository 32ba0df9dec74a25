"""Running a function's statements, which writes them into the program. Calls are inlined.

Programs have no jumps. `break`, `continue` and `return` set flags, which are variables like any
other, and what follows them becomes a branch on those flags.
"""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from opgrad_loops.form.program import BOOL, FALSE, TRUE, Atom, Constant, Failure, Value, constant
from opgrad_loops.parse import arrays, indexing, liveness
from opgrad_loops.parse.carrying import write_loop
from opgrad_loops.parse.context import Context
from opgrad_loops.parse.errors import Unreachable
from opgrad_loops.parse.expressions import Closure, Expressions, outside_the_language
from opgrad_loops.parse.sources import Function, Sources
from opgrad_loops.parse.values import (
    NONE,
    UNBOUND,
    Array,
    Conflict,
    List,
    Maybe,
    Series,
    Static,
    describe,
)

# `continue` sets the first, `break` the first two, and `return` all.
_FLAGS = _SKIPS, _LEAVES, _RETURNED = "skips the rest", "leaves the loop", "has returned"
_RESULT = "the result"
_LOOPS = (ast.For, ast.While)


class Call(Expressions):
    def __init__(
        self,
        c: Context,
        sources: Sources,
        called: Function | Closure,
        callers: tuple[ast.AST, ...] = (),
    ) -> None:
        if isinstance(called, Closure):
            super().__init__(c, sources, called.function, called.outer)
        else:
            super().__init__(c, sources, called, None)
        tree = self.function.tree
        if tree in callers:
            c.refuse("a derived kernel cannot call itself; use a loop")
        if not isinstance(tree, ast.FunctionDef | ast.Lambda):
            c.refuse("`async` is not in the language of derived kernels")
        self._callers = (*callers, tree)
        self._body, self._locals, self._carried = liveness.of_function(tree)

    def inline(self, called: Function | Closure, args: list[Any], named: dict[str, Any]) -> Any:
        return Call(self.c, self.sources, called, self._callers).run(args, named)

    def run(self, args: Sequence[Any], named: dict[str, Any]) -> Any:
        self.variables = {
            **dict.fromkeys(self._locals, UNBOUND),
            **dict.fromkeys(_FLAGS, FALSE),
            _RESULT: UNBOUND,
        }
        for name, value in self._bound(args, named).items():
            self._bind(name, value)
        self._block([*self._body, ast.copy_location(ast.Return(), self._body[-1])])
        result = self.variables[_RESULT]
        if isinstance(result, Maybe) and result.absent is UNBOUND:  # every path has returned by now
            result = result.value
        if isinstance(result, Conflict):
            self.c.mistyped(f"the function returns {result}")
        return NONE if result is UNBOUND else result

    def _bound(self, args: Sequence[Any], named: dict[str, Any]) -> dict[str, Any]:
        given, kinds, defaults = self.function.tree.args, inspect.Parameter, self.function.defaults
        is_plain = not (given.posonlyargs or given.vararg or given.kwonlyargs or given.kwarg)
        if is_plain and len(args) == len(given.args) and not named:
            return {each.arg: arg for each, arg in zip(given.args, args, strict=True)}
        if given.kwarg:
            self.c.refuse("a function with `**` is not in the language of derived kernels")
        groups = {
            kinds.POSITIONAL_ONLY: given.posonlyargs,
            kinds.POSITIONAL_OR_KEYWORD: given.args,
            kinds.VAR_POSITIONAL: [given.vararg] if given.vararg else [],
            kinds.KEYWORD_ONLY: given.kwonlyargs,
        }
        params = [
            kinds(
                x.arg,
                kind,
                default=self.c.lifted(defaults[x.arg]) if x.arg in defaults else kinds.empty,
            )
            for kind, group in groups.items()
            for x in group
        ]
        try:
            bound = inspect.Signature(params).bind(*args, **named)
        except TypeError as error:
            name = getattr(self.function.tree, "name", "lambda")
            self.c.refuse(f"in a derived kernel, `{name}` cannot be called like this: {error}")
        bound.apply_defaults()
        return dict(bound.arguments)

    def _bind(self, name: str, value: Any) -> None:
        value = self.variables[name] = arrays.stored(self.c, value)
        if isinstance(atom := value.buffer if isinstance(value, Array) else value, Value):
            atom.name = atom.name or name

    # Blocks and branches

    def _block(self, statements: Sequence[ast.stmt]) -> None:
        for number, node in enumerate(statements, 1):
            rest = statements[number:]
            with self.at(node):
                if isinstance(node, ast.If) and _jumps(node.body) != _jumps(node.orelse):
                    # What follows belongs to the other side, so no flag need be tested.
                    sides = [x if _jumps(x) else [*x, *rest] for x in (node.body, node.orelse)]
                    return self._if(node.test, *sides)
                self._statement(node)
            if rest and self.variables[_SKIPS] != FALSE:
                return self._unless(_SKIPS, functools.partial(self._block, rest))
        return None

    def _if(self, test: ast.expr, *sides: Sequence[ast.stmt]) -> None:
        self._branch(self.truth(test), *(functools.partial(self._block, each) for each in sides))

    def _unless(self, flag: str, action: Callable[[], None]) -> None:
        def going_on() -> None:
            self.variables.update(dict.fromkeys(_FLAGS, FALSE))
            action()

        self._branch(self.variables[flag], lambda: self.variables.update({flag: TRUE}), going_on)

    def _branch(self, condition: Atom, *actions: Callable[[], None]) -> None:
        before = self.variables

        def side(action: Callable[[], None]) -> dict[str, Any]:
            self.variables = dict(before)
            action()
            if self.variables[_RETURNED] == TRUE:
                return {name: self.variables[name] for name in (*_FLAGS, _RESULT)}
            return self.variables

        found = self.c.choose(condition, *(functools.partial(side, each) for each in actions))
        self.variables = {**before, **found}

    # Single statements

    def _statement(self, node: ast.stmt) -> None:
        c = self.c
        match node:
            case ast.Assign(targets, value):
                found = self.optional(value)
                is_direct = len(targets) == 1 and not self._may_write(targets[0])
                found = found if is_direct else arrays.stored(c, found)
                for target in targets:
                    self._assign(target, found)
            case ast.AnnAssign(target, _, value):
                if value is not None:
                    self._assign(target, arrays.stored(c, self.optional(value)))
            case ast.AugAssign():
                self._update(node)
            case ast.Expr(value):
                arrays.stored(c, self.optional(value))
            case ast.If(test, chosen, other):
                self._if(test, chosen, other)
            case ast.For(iter=iterable):
                items = indexing.series(c, self.value(iterable))
                count = items.count
                is_short = isinstance(count, Constant) and count.value <= c.most_unrolled
                (self._unrolled if items.is_unrolled or is_short else self._loop)(node, items)
            case ast.While():
                self._loop(node, None)
            case ast.Return(value):
                self._bind(_RESULT, NONE if value is None else self.optional(value))
                self.variables.update(dict.fromkeys(_FLAGS, TRUE))
            case ast.Break() | ast.Continue():
                self.variables.update(
                    dict.fromkeys(_FLAGS[: 1 + isinstance(node, ast.Break)], TRUE)
                )
            case ast.Assert(test, message):
                self._assert(test, message)
            case ast.Raise(ast.expr() as raised):
                self._raise(raised)
            case ast.FunctionDef(name):
                self.variables[name] = self.closure(node)
            case ast.Pass():
                pass
            case _:
                c.refuse(outside_the_language(node))

    def _place(self, node: ast.Subscript) -> indexing.Place:
        owner = arrays.stored(self.c, self.value(node.value))
        if not isinstance(owner, Array):
            hint = "; make it with np.array or np.zeros" * isinstance(owner, tuple)
            self.c.mistyped(f"only an array can be written to, and this is {describe(owner)}{hint}")
        return indexing.place(self.c, owner, self.value(node.slice), to_write=True)

    def _assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                self._bind(name, value)
            case ast.Tuple(targets) | ast.List(targets):
                items = indexing.unpacked(self.c, value, len(targets))
                for each, item in zip(targets, items, strict=True):
                    self._assign(each, item)
            case ast.Subscript():
                self._place(target).write(self.c, value)
            case ast.Attribute():
                self.c.refuse("a derived kernel cannot set an attribute")
            case _:
                self.c.refuse(outside_the_language(target))

    def _update(self, node: ast.AugAssign) -> None:
        c, target = self.c, node.target
        place = self._place(target) if isinstance(target, ast.Subscript) else None
        earlier = place.read(c) if place else self.value(target)
        if isinstance(earlier, List):
            c.refuse("a list cannot be changed in a derived kernel; use an array")
        if self._may_write(node.value):
            earlier = arrays.stored(c, earlier)
        found = self.operate(node.op, earlier, self.value(node.value))
        if (
            isinstance(earlier, arrays.ARRAYS)
            and c.common(earlier.element, found.element) is not earlier.element
        ):
            c.mistyped(f"{describe(earlier)} cannot hold the result, which is {describe(found)}")
        if place:
            place.write(c, found)
        elif isinstance(earlier, Array):
            arrays.assign(c, earlier, found)
        else:
            self._assign(target, found)

    def _raise(self, node: ast.expr) -> None:
        called, args = (node.func, node.args) if isinstance(node, ast.Call) else (node, [])
        kind = getattr(self.value(called), "object", None)
        if not (isinstance(kind, type) and issubclass(kind, Exception)) or len(args) > 1:
            self.c.refuse("`raise` takes an exception class, and at most a message")
        self._fail(kind, args[0] if args else ast.copy_location(ast.Constant(kind.__name__), node))

    def _assert(self, test: ast.expr, message: ast.expr | None) -> None:
        """A message is evaluated only if it is needed, as it may index what is being tested."""
        holds = self.truth(test)
        if message is None or isinstance(message, ast.Constant):
            text = ast.unparse(test) if message is None else str(message.value)
            self.c.check(holds, Failure(AssertionError, (text,), self.c.line))
        else:
            self.c.choose(holds, dict, lambda: self._fail(AssertionError, message))

    def _fail(self, kind: type[Exception], message: ast.expr) -> NoReturn:
        pieces, details = [""], list[Atom]()
        for part in message.values if isinstance(message, ast.JoinedStr) else [message]:
            shown = part.value if isinstance(part, ast.FormattedValue) else part
            _spell(self.value(shown), pieces, details)
        self.c.fail(Failure(kind, tuple(pieces), self.c.line), *details)

    # Loops

    def _unrolled(self, node: ast.For, items: Series) -> None:
        def iteration(index: Atom) -> None:
            self._assign(node.target, items.item(index))
            self._block(node.body)

        assert isinstance(items.count, Constant)
        for index in map(constant, range(items.count.value)):
            self._unless(_LEAVES, functools.partial(iteration, index))
        self._after_loop(node)

    def _loop(self, node: ast.For | ast.While, items: Series | None) -> None:
        c, before = self.c, self.variables
        returns = any(
            isinstance(each, ast.Return) for each in liveness.own_nodes(node.body, (ast.expr,))
        )
        breaks = any(isinstance(each, ast.Break) for each in _own_level(node.body))

        def goes_on(done: Atom) -> Atom:
            if isinstance(node, ast.While):
                return self.truth(node.test)
            assert items is not None
            return c.apply("less", done, items.count)

        def iteration(index: Atom, values: dict[str, Any]) -> tuple[Any, Atom | None]:
            self.variables = {**before, **values, **dict.fromkeys(_FLAGS, FALSE)}
            try:
                if items and isinstance(node, ast.For):
                    self._assign(node.target, items.item(index))
                self._block(node.body)
            except Unreachable:
                self.variables = {**before, **values, _LEAVES: TRUE}
            if limit.type is not BOOL:
                return self.variables, None
            following = c.apply("add", index, 1)
            return self.variables, c.either(
                self.variables[_LEAVES], lambda: FALSE, lambda: goes_on(following)
            )

        limit = items.count if items and not (returns or breaks) else goes_on(c.lifted(0))
        names = (
            self._carried[node] + [_LEAVES] * (breaks or returns) + [_RETURNED, _RESULT] * returns
        )
        starts = {name: before[name] for name in names}
        after = write_loop(c, limit, starts, iteration, is_rare=bool(items and items.is_rare))
        self.variables = {**before, **after}
        is_endless = isinstance(node, ast.While) and isinstance(node.test, ast.Constant)
        if is_endless and limit == TRUE and not breaks:
            self.variables.update(dict.fromkeys(_FLAGS, TRUE))  # it can only have returned
        else:
            self._after_loop(node)

    def _after_loop(self, node: ast.For | ast.While) -> None:
        left = self.variables[_LEAVES]
        self.variables.update(dict.fromkeys(_FLAGS, self.variables[_RETURNED]))
        if node.orelse:
            self._branch(left, lambda: None, lambda: self._block(node.orelse))


def _own_level(body: Sequence[ast.stmt]) -> list[ast.AST]:
    """The nodes whose `break` would leave this loop, which include inner loops' `else`."""
    found = list(liveness.own_nodes(body, (ast.expr, *_LOOPS)))
    return found + [
        n for each in found if isinstance(each, _LOOPS) for n in _own_level(each.orelse)
    ]


def _jumps(statements: Sequence[ast.stmt]) -> bool:
    match statements[-1:]:
        case [ast.If(_, chosen, other)]:
            return _jumps(chosen) and _jumps(other)
    return any(isinstance(each, ast.Return | ast.Break | ast.Continue) for each in statements[-1:])


def _spell(value: Any, pieces: list[str], details: list[Atom]) -> None:
    """Add a value to a message."""
    if isinstance(value, Value) and len(details) < 16:
        details.append(value)
        pieces.append("")
    elif isinstance(value, tuple):
        for number, each in enumerate(value):
            pieces[-1] += ", " if number else "("
            _spell(each, pieces, details)
        pieces[-1] += ",)" if len(value) == 1 else ")" if value else "()"
    elif isinstance(value, Static | Constant):
        pieces[-1] += str(value.object if isinstance(value, Static) else value.value)
    else:
        pieces[-1] += describe(value)
