"""The Python state within reach of a traced call, with a guard for each value in it.

Containers are followed whole, and namespaces by the names that the call has used so far. A name
is followed before the line that uses it runs, so each guard holds what was there at the start.
Guards follow paths and not identities, so an equal object can take the place of another.
"""

from __future__ import annotations

import contextvars
import itertools
import operator
import sys
import threading
import types
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from opgrad._compile.capture import kinds, trust
from opgrad._compile.capture.bytecode import Line
from opgrad._compile.capture.guards import (
    ABSENT,
    Guards,
    cached_by,
    contents,
    is_value,
    metadata_of,
    slot,
)
from opgrad._compile.capture.namespaces import Namespace, Namespaces, is_special
from opgrad._compile.capture.variables import Variable, Variables, has_floats, snapshot
from opgrad_modules.hooks import GLOBAL_HOOKS, Hook
from opgrad_modules.module import Module
from opgrad_runtime.base.tracing import StandIn
from opgrad_runtime.operators.operator import Operator
from opgrad_runtime.tensor.tensor import Tensor

_MOST_OBJECTS = 50_000
_MOST_BYTES = 1 << 24  # of arrays, which each call compares
_TABLES = ("_hooks", "_parameters", "_buffers", "_modules", "_non_persistent_buffers_set")
_GETTERS = ("get_", "is_", "are_")


class UnguardableError(Exception):
    """State that no guard can check. The message completes "runs eagerly, because ..."."""


def _is_in_the_key(arg: Any) -> bool:
    """Whether the signature of a call has all that there is to check of this argument."""
    if type(arg) is tuple:
        return all(map(_is_in_the_key, arg)) and is_value(arg)
    return isinstance(arg, Tensor) or (is_value(arg) and not has_floats(arg))


class Reach:
    def __init__(self, function: Any, args: Any, kwargs: Any, tensors: Sequence[Tensor]) -> None:
        self._called, self.args, self.kwargs = function, args, kwargs
        self.guards = Guards()
        self.variables = Variables(self.guards)
        self._labels: dict[int, int] = {}  # by the id of an array, its position among those
        self.tells_types = False  # whether it uses `type`, which no symbol can deceive
        self.tensors: list[Tensor] = []  # besides the arguments
        self.metadata: list[Any] = []
        self._seen: dict[int, tuple[str, Any]] = {}  # the expression for each object
        self._replaceable: list[Any] = []  # the objects for which a guard accepts another
        self._queue: deque[tuple[str, Any]] = deque()
        self._names = Namespaces(self.guards, self._queue.append)
        self.holders = self._names.holders  # by id, the objects in which a variable can be replaced
        self._cell_names: set[str] = set()
        self._cells: dict[str, list[tuple[str, types.CellType]]] = defaultdict(list)
        self._functions: dict[int, list[tuple[str, Any]]] = defaultdict(list)  # by id of code
        self._entered: set[int] = set()
        self._globals: set[tuple[int, str]] = set()
        self._caches: list[tuple[Any, int]] = []
        self._getters: list[Callable[[], Any]] = []
        self.objects = self._bytes = 0
        self.arguments = list(tensors)
        for i, tensor in enumerate(tensors):
            self._seen[id(tensor)] = f"tensors[{i}]", tensor

    # What the watcher reports

    def start(self) -> None:
        function, args, kwargs = self._called, self.args, self.kwargs
        for i, tensor in enumerate(self.arguments):
            self._tensor_attributes(f"tensors[{i}]", tensor)
        self._root(function)
        self.guards.require_equal(f"{self.guards.constant(Operator)}.overrides", Operator.overrides)
        given = [(f"args[{i}]", arg) for i, arg in enumerate(args)]
        given += [(f"kwargs[{self.guards.constant(key)}]", arg) for key, arg in kwargs.items()]
        self._names.strings.update(arg for _, arg in given if type(arg) is str)
        self._queue += [(e, a) for e, a in given if not _is_in_the_key(a)]
        self._drain()

    def knows(self, code: types.CodeType) -> bool:
        return id(code) in self._functions

    def enter(self, code: types.CodeType, others: Iterable[Any] = ()) -> None:
        """`code` is about to run, perhaps as one of `others`, which no guarded path leads to."""
        self._entered.add(id(code))
        for expression, function in self._functions.get(id(code), ()):
            self._open(expression, function)
        for function in others:
            self._root(function)
        self._drain()

    def use_global(self, scope: dict[str, Any], builtins: dict[str, Any], name: str) -> None:
        if (id(scope), name) not in self._globals:
            self._globals.add((id(scope), name))
            self.holders[id(scope)] = scope
            self.tells_types |= scope.get(name, builtins.get(name)) is type
            self._names.entry(self.guards.constant(scope), scope, name)
            if name not in scope:
                self._names.entry(self.guards.constant(builtins), builtins, name)

    def use_module(self, name: str) -> None:
        self._names.entry(self.guards.constant(sys.modules), sys.modules, name)

    def use(self, line: Line) -> None:
        if refused := line.attributes & trust.UNGUARDED_ATTRIBUTES:
            raise UnguardableError(f"it uses `{min(refused)}`")
        self._cell_names |= line.cells
        for name in line.cells:
            self._follow_cells(name)
        self._names.use(line)
        self._drain()

    def finish(self) -> None:
        """Follow what has loaded lazily, and guard the settings that the call asked opgrad for."""
        count = -1
        while count != self.objects:
            count = self.objects
            self._names.follow_all()
            self._drain()
        members = self.guards.constant(vars(Tensor))  # a program may replace a method
        for name in sorted(self._names.names & vars(Tensor).keys()):
            self.guards.require_same(f"{members}[{self.guards.constant(name)}]", vars(Tensor)[name])
        for label in self._names.names & {"__name__", "__qualname__"}:
            for name, function in itertools.chain(*self._functions.values()):
                self.guards.require_equal(f"{name}.{label}", getattr(function, label))
        for getter in self._getters:
            if is_value(value := getter()):
                self.guards.require_equal(f"{self.guards.constant(getter)}()", value)

    def pin(self, kind: type, guards: Guards) -> None:
        """Accept no other object for those of a kind, as the graph may refer to them."""
        for each in self._replaceable:
            if issubclass(type(each), kind):
                guards.require_same(self.name_of(each), each, self._labels.get(id(each)))

    def name_of(self, thing: Any) -> str:
        return self._seen[id(thing)][0]

    @property
    def filled_a_cache(self) -> bool:
        return any(cache.cache_info().misses != misses for cache, misses in self._caches)

    def close(self) -> bool:
        """Complete the guards. The result is whether the call has left all as it found it."""
        if self.objects > _MOST_OBJECTS:  # running eagerly needs no guards
            self.guards, self.tensors, self.metadata, self._replaceable = Guards(), [], [], []
            self.variables = Variables(self.guards)
            return True
        self._names.require_no_new_names()
        names = [*map(self.name_of, (*self._replaceable, *self.tensors))]
        if not all(map(self.guards.is_constant, names)):  # the call may have used `is` on them
            self.guards.require_distinct([*names, *map(self.name_of, self.arguments)])
        strict = self.guards.without(())
        self.pin(object, strict)
        found = strict.build(map(self.name_of, self.tensors))(
            self.args, self.kwargs, self.arguments
        )
        return found is not None and [*map(id, found)] == [*map(id, self.tensors)]

    # Objects

    def _root(self, thing: Any) -> None:
        self._queue.append((self.guards.constant(thing), thing))

    def _follow_cells(self, name: str) -> None:
        for expression, cell in self._cells.pop(name, ()):
            found, self.holders[id(cell)] = contents(cell), cell
            read = f"contents({expression})" if found is ABSENT else f"{expression}.cell_contents"
            self._queue.append((read, found))

    def _drain(self) -> None:
        while self._queue:
            self.objects += 1
            if self.objects > _MOST_OBJECTS:
                raise UnguardableError("it can reach too many Python objects to check at each call")
            self._visit(*self._queue.popleft())

    def _visit(self, expression: str, thing: Any) -> None:
        kind, guards = type(thing), self.guards
        if is_value(thing):
            if not has_floats(thing):
                guards.require_equal(expression, thing)
            elif kind is tuple:
                self._items(self._typed(expression, thing), thing, tuple)
            else:
                guards.require_equal(expression, thing, len(self.variables))
                self.variables.append(Variable(expression, thing, thing))
            if kind is str:
                self._names.strings.add(thing)
        elif id(thing) in self._seen:
            guards.require_alias(expression, self._seen[id(thing)][0])
        elif kind in (types.BuiltinFunctionType, types.MethodWrapperType) and not isinstance(
            thing.__self__, types.ModuleType | None
        ):
            name = self._typed(expression, thing)
            self._fields(name, thing, ("__name__", "__self__"))
        elif (follow := self._fixed(thing)) is not None:
            name = guards.require_same(expression, thing)
            self._seen[id(thing)] = name, thing
            follow(name, thing)
        elif kind is np.ndarray:
            self._array(guards.bind(expression), thing)
        else:
            name = self._typed(expression, thing)
            if kind not in (tuple, types.MethodType):  # whose identity means nothing
                self._seen[id(thing)] = name, thing
                if not issubclass(kind, Tensor):
                    self._replaceable.append(thing)
            if issubclass(kind, Tensor):
                self.metadata.append(metadata_of(thing))
                self.tensors.append(thing)
                self._tensor_attributes(name, thing)
            elif kind is types.FunctionType:
                self._function(name, thing)
            else:
                self._instance(name, thing)

    def _typed(self, expression: str, thing: Any) -> str:
        name = self.guards.bind(expression)
        if not (self.guards.is_constant(name) and type(thing) is types.FunctionType):
            self.guards.require_same(f"type({name})", type(thing))
        return name

    def _fixed(self, thing: Any) -> Callable[[str, Any], None] | None:
        """How to follow an object that is guarded by identity, or None for any other."""
        kind = type(thing)
        if issubclass(kind, StandIn):  # in a body of a call that is being rehearsed
            return lambda *_: None
        if issubclass(kind, type):
            return self._class
        if issubclass(kind, types.ModuleType):
            return self._module
        if kind in (types.BuiltinFunctionType, kinds.NUMPY_FUNCTION):
            return self._library_function
        if kind is types.FunctionType:
            module = thing.__globals__.get("__name__")
            is_library = trust.is_trusted(module) or trust.is_generated(module)
            # The runtime's closures are operators, which hold nothing but their own tables.
            is_runtimes = trust.package_of(module) in ("opgrad_modules", "opgrad_runtime")
            is_operator = is_runtimes and not hasattr(thing, "__wrapped__")
            is_closed = is_operator or (is_library and not thing.__closure__)
            return self._library_function if is_closed else None
        if kind is kinds.CACHE:
            return self._cache
        if kind in kinds.UNBOUND:
            return lambda _, method: self._root(method.__objclass__)
        if kind in (operator.attrgetter, operator.methodcaller):
            return lambda *_: self._names.reflect()
        if kind is contextvars.ContextVar:
            return lambda name, each: self._queue.append((f"{name}.get(ABSENT)", each.get(ABSENT)))
        if kind is weakref.ref:
            return lambda name, each: self._queue.append((f"{name}()", each()))
        package = trust.package_of(kind.__module__)
        is_machinery = package in ("opgrad_modules", "opgrad_runtime") and not issubclass(
            kind, (Tensor, Module, Hook, *kinds.MAPPINGS, *kinds.SEQUENCES)
        )
        is_record = kind.__module__ == "sys" and issubclass(kind, tuple)  # such as `float_info`
        if is_machinery or is_record or package == "typing" or kind in kinds.STATELESS:
            return lambda *_: None
        return None

    def _fields(self, name: str, thing: Any, fields: Iterable[str]) -> None:
        self._queue += [(f"{name}.{each}", getattr(thing, each)) for each in fields]

    def _library_function(self, _: str, function: Any) -> None:
        is_python = type(function) is types.FunctionType
        if trust.is_impure(function) or not (is_python or trust.is_trusted(function.__module__)):
            raise UnguardableError(
                f"it uses {trust.qualified_name(function).removeprefix('builtins.')}, "
                "which may have effects or give another result next time"
            )
        if trust.is_reflective(function):
            self._names.reflect()
        is_own = trust.package_of(function.__module__) in trust.OWN_PACKAGES
        if is_own and function.__name__.startswith(_GETTERS) and not function.__code__.co_varnames:
            self._getters.append(function)

    def _cache(self, name: str, function: Any) -> None:
        if not trust.is_trusted(function.__module__):
            held = cached_by(function)
            self._caches.append((function, function.cache_info().misses))
            self.guards.require(f"still_caches({name}, {self.guards.constant(held)})")
            self._root(function.__wrapped__)
            for each in held:
                if not is_value(each):
                    self._root(each)

    def _module(self, _: str, module: types.ModuleType) -> None:
        entries = vars(module)
        is_trusted = trust.is_trusted(module.__name__) and module.__name__ != "numpy.random"
        is_trusted |= f"{module.__name__}._topics" in sys.modules
        space = Namespace(self.guards.constant(entries), entries, is_trusted=is_trusted)
        self._names.add(space, () if is_trusted else entries.keys() & {"__getattr__"})

    def _class(self, name: str, kind: type) -> None:
        is_trusted = trust.is_trusted(kind.__module__)
        if trust.is_impure(kind) or (not is_trusted and trust.is_native(kind)):
            if kind not in kinds.FIELDS:
                self._refuse(kind)
            return
        entries = vars(kind)
        if not is_trusted:
            self.holders[id(kind)] = kind
            unnamed = [  # what Python or `Module` calls
                key
                for key, member in entries.items()
                if (is_special(key) or key == "forward")
                and (callable(member) or type(member) in (classmethod, property))
            ]
            space = Namespace(self.guards.constant(entries), entries, is_class=True)
            if issubclass(kind, Module):  # a built-in layer calls the methods of its subclass
                space.is_whole = any(map(kinds.reads_attributes, kind.__mro__))
            self._names.add(space, unnamed)
        elif issubclass(kind, Module):
            space = Namespace(self.guards.constant(entries), entries, True, is_trusted=True)
            self._names.add(space, entries.keys() & {"forward", "__call__"})
        elif trust.is_reflective(kind):
            self._names.reflect()
        for other in (*kind.__bases__, type(kind)):
            self._reach_class(other)

    def _reach_class(self, kind: type) -> None:
        if id(kind) not in self._seen:
            name = self.guards.constant(kind)
            self._seen[id(kind)] = name, kind
            self._class(name, kind)

    def _refuse(self, kind: type) -> None:
        name = trust.qualified_name(kind).removeprefix("builtins.")
        raise UnguardableError(f"it uses the type {name}, whose state cannot be checked")

    def _function(self, name: str, function: Any) -> None:
        code, module = function.__code__, function.__globals__.get("__name__")
        if not self.guards.is_constant(name):
            self.guards.require_same(f"{name}.__code__", code)
        self._functions[id(code)].append((name, function))
        self._names.add(Namespace(f"{name}.__dict__", vars(function), is_sparse=True))
        if trust.is_trusted(module):  # a wrapper, as `func.grad` makes, whose lines are not watched
            if trust.is_impure(function):
                self._library_function(name, function)
            for i, cell in enumerate(function.__closure__):
                self.holders[id(cell)] = cell
                self._queue.append((f"contents({name}.__closure__[{i}])", contents(cell)))
            return
        if id(code) in self._entered:
            self._open(name, function)

    def _open(self, name: str, function: Any) -> None:
        """Guard what a function that runs has besides its arguments."""
        if self.guards.is_constant(name):
            self.guards.require_same(f"{name}.__code__", function.__code__)
        else:
            self.guards.require_same(f"{name}.__globals__", function.__globals__)
        defaults = ("__defaults__", "__kwdefaults__")
        self._fields(name, function, [each for each in defaults if getattr(function, each)])
        for i, variable in enumerate(function.__code__.co_freevars):
            self._cells[variable].append((f"{name}.__closure__[{i}]", function.__closure__[i]))
            if variable in self._cell_names:
                self._follow_cells(variable)

    def _tensor_attributes(self, name: str, tensor: Tensor) -> None:
        self._names.add(Namespace(f"{name}.__dict__", kinds.attributes_of(tensor), is_sparse=True))
        if not trust.is_trusted(type(tensor).__module__):
            self._reach_class(type(tensor))

    def _array(self, name: str, array: np.ndarray[Any, Any]) -> None:
        self._bytes += array.nbytes
        if array.dtype.hasobject or self._bytes > _MOST_BYTES:
            raise UnguardableError(
                "it uses a NumPy array that holds objects, or is too large to check at each call; "
                "keep the data in a tensor"
            )
        self._seen[id(array)] = name, array
        self._replaceable.append(array)
        label = self._labels[id(array)] = len(self.variables)
        self.variables.append(Variable(name, array, then := snapshot(array)))
        self.guards.require_same(f"type({name})", np.ndarray, label)
        self.guards.require(
            f"{self.guards.constant(snapshot)}({name}) == {self.guards.constant(then)}", label
        )

    def _instance(self, name: str, thing: Any) -> None:
        kind, guards = type(thing), self.guards
        # A compiled function's traces do not affect results.
        if kind.__module__ == "opgrad._compile.function":
            self._fields(name, thing, ["_function"])
            return
        native = [base for base in kind.__mro__ if trust.is_native(base)]
        for base in native:
            if base not in kinds.FIELDS and base.__module__ != "typing":
                self._refuse(kind)
            self._fields(name, thing, kinds.FIELDS.get(base, ()))
        self._items(name, thing, native[0])
        self._reach_class(kind)
        bases = [base for base in kind.__mro__ if base not in native]
        if (
            kind.__module__.startswith(("opgrad_modules", "opgrad_runtime"))
            and native[0] is not object
        ):
            return  # a module's table of members, whose attributes lead back to the module
        for base in bases:
            for member in vars(base).values():
                if type(member) is types.MemberDescriptorType:
                    self.holders[id(thing)] = thing
                    read = f"slot({guards.constant(member)}, {name})"
                    self._queue.append((read, slot(member, thing)))
        has_attributes = kind.__dictoffset__ or threading.local in native
        if not has_attributes or kind in (staticmethod, classmethod):
            return
        space = Namespace(guards.bind(f"{name}.__dict__"), thing.__dict__)
        space.is_whole = any(map(kinds.reads_attributes, bases))
        space.is_record = types.SimpleNamespace in native
        self._names.add(space, self._registry(space) if issubclass(kind, Module) else ())

    def _registry(self, space: Namespace) -> list[str]:
        """The attributes that `Module` itself reads. Its empty tables need only stay empty."""
        if id(GLOBAL_HOOKS) not in self._seen:
            self._root(GLOBAL_HOOKS)
        self._names.names.add("forward")
        tables = [key for key in _TABLES if key in space.entries]
        for key in tables:
            if not space.entries[key]:
                space.followed.add(key)
                self.guards.require(f"not {space.expression}[{key!r}]")
        return [*tables, *space.entries.keys() & {"training"}]

    def _items(self, name: str, thing: Any, base: Any) -> None:
        """Read a container through its C class, as the methods of a subclass are watched."""
        if base in kinds.SCALARS:
            read = f"{self.guards.constant(base.__repr__)}({name})"
            self.guards.require_equal(read, base.__repr__(thing))
            return
        if not issubclass(base, (*kinds.MAPPINGS, *kinds.SEQUENCES, *kinds.VIEWS)):
            return
        if not base.__len__(thing):
            length = f"{self.guards.constant(base.__len__)}({name})"
            self.guards.require(f"not {name if type(thing) is base else length}")
            return
        if issubclass(base, dict | list):
            self.holders[id(thing)] = thing
        is_mapping = issubclass(base, kinds.MAPPINGS)
        for method in (base.keys, base.values) if is_mapping else (base.__iter__,):
            items, read = tuple(method(thing)), f"{self.guards.constant(method)}({name})"
            if is_value(items) and not has_floats(items):
                self.objects += len(items) // 16
                self._names.strings.update(each for each in items if type(each) is str)
                then = self.guards.constant(items)
                if all(type(each) is str for each in items):
                    self.guards.require(f"(*{read},) == {then}")
                else:
                    self.guards.require(f"equal((*{read},), {then})")
            else:
                self._queue += zip(self.guards.unpack(read, len(items)), items, strict=True)
