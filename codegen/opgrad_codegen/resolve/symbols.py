"""What each name of a library stands for, and what it is called in the generated code."""

from __future__ import annotations

import keyword
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from opgrad_codegen.parse.diagnostics import Origin, Report
from opgrad_codegen.parse.model import METHODS_ONLY, Declaration, Helper, Library, Topic
from opgrad_codegen.resolve.syntax import Function
from opgrad_runtime.tensor.tensor import Tensor


@dataclass(frozen=True)
class Symbol:
    """Something that a formula can call: an operator with its overloads, or a helper."""

    table: SymbolTable
    topic: Topic
    identifier: str
    declarations: tuple[Declaration, ...] = ()
    helper: Helper | None = None
    in_place: bool = False
    is_property: bool = False

    @property
    def numbers(self) -> str | None:
        return self.declarations[0].numbers if len(self.declarations) == 1 else None

    @property
    def public(self) -> str:
        """The exported function, which may refuse numbers. Formulas call `identifier` instead."""
        return f"public_{self.identifier}" if self.numbers else self.identifier


class SymbolTable:
    def __init__(
        self, library: Library, report: Report, uses: tuple[SymbolTable, ...] = ()
    ) -> None:
        self.library, self.uses, self._report = library, uses, report
        self.functions: dict[str, Symbol] = {}  # public names, with their namespaces
        self.methods: dict[str, Symbol] = {}
        self.callables: dict[str, Symbol] = {}  # all that this library adds for formulas
        self.declarations: dict[str, Declaration] = {}
        self.special_methods: dict[str, Declaration] = {}  # as `__add__`
        self.groups: dict[str, list[Declaration]] = {}
        self.imported: dict[str, SymbolTable] = {}  # other libraries, by their name in `imports`
        self.array_helpers: dict[str, Function | None] = {}  # filled as formulas ask
        # By topic, the names in its resolved code that may need an import.
        self.names_used: defaultdict[str, set[str]] = defaultdict(set)
        self._topics: dict[str, Topic] = {}
        self._stems: dict[str, str] = {}
        self.topics: list[Topic] = []
        self.stems: dict[str, set[str]] = {}  # by topic, as each is a module
        self._add_topics(library.topics)

    def load(self, name: str | None = None) -> SymbolTable:
        """This table, after reading the topics that define `name`, or all if there is no name."""
        return self

    def stem(self, declaration: Declaration) -> str:
        """The `x` in `op_x`, `OP_x` and the other names that are generated for `declaration`."""
        return self._stems[declaration.full_name]

    def topic_of(self, declaration: Declaration) -> Topic:
        return self._topics[declaration.full_name]

    def tables(self, name: str | None = None) -> Iterator[SymbolTable]:
        """In the order in which a name is looked up, each loaded as far as `name` needs."""
        return (table.load(name) for table in (self, *self.uses))

    def find(self, name: str) -> Symbol | None:
        """What `name` means in this library's formulas. Other libraries' helpers are private."""
        for table in self.tables(name):
            symbol = table.callables.get(name)
            if symbol and (table is self or not symbol.helper):
                return symbol
        return None

    def offers(self, name: str) -> bool:
        """Whether another library may call `name`: a public function, not one of its overloads."""
        return name in self.functions and not name.rpartition(".")[2].startswith("_")

    def find_offered(self, name: str) -> Symbol | None:
        """Like `find`, but without the private operators of other libraries."""
        symbol = self.find(name)
        return symbol if symbol and (symbol.table is self or symbol.table.offers(name)) else None

    def find_method(self, name: str) -> Symbol | None:
        return next((t.methods[name] for t in self.tables(name) if name in t.methods), None)

    def builtin(self, name: str) -> Symbol:
        """An operator or helper of the built-in library, for code that the generator writes."""
        *_, table = self.tables(name)
        return table.callables[name]

    def module_alias(self, table: SymbolTable, topic: Topic) -> str:
        """The name by which this library's code refers to the module of `topic`."""
        return f"{'topic' if table is self else table.library.name}_{topic.name}"

    def _add_topics(self, topics: Sequence[Topic]) -> None:
        earlier = set(self.groups)
        for topic in topics:
            self.topics.append(topic)
            self.stems[topic.name] = set()
            for declaration in topic.declarations:
                self._declare(topic, declaration)
        for name, group in self.groups.items():
            if name not in earlier:
                self._expose(name, tuple(group))
        for topic in topics:
            for helper in topic.helpers:
                symbol = Symbol(self, topic, f"helper_{helper.name}", helper=helper)
                self._add(self.callables, helper.name, symbol, helper.parameters.origin)

    def _declare(self, topic: Topic, declaration: Declaration) -> None:
        name = declaration.full_name
        group = self.groups.setdefault(declaration.name, [])
        if name in self.declarations:
            first = self.declarations[name].origin
            self._report.add(declaration.origin, f"{name} is already declared, at {first}")
        elif group and self.topic_of(group[0]) is not topic:
            self._report.add(declaration.origin, f"overloads share a file; see {group[0].origin}")
        else:
            self.declarations[name], self._topics[name] = declaration, topic
            self._stems[name] = _new_stem(name, self.stems[topic.name])
            group.append(declaration)
            for special in declaration.operators:
                # Not `tables`: this table may be in the midst of loading.
                tables = (self, *(table.load(special) for table in self.uses))
                if any(special in table.special_methods for table in tables):
                    self._report.add(declaration.origin, f"tensors already have `{special}`")
            self.special_methods.update(dict.fromkeys(declaration.operators, declaration))

    def _expose(self, name: str, group: tuple[Declaration, ...]) -> None:
        """Enter an operator under all its spellings, as function and as method."""
        origin = group[0].origin
        symbol, in_place = self._symbol(group), None
        if writers := tuple(each for each in group if "in_place" in each.variants):
            in_place = self._symbol(writers, in_place=True)
        variants = {variant for each in group for variant in each.variants}
        for spelling in dict.fromkeys((name, *(a for each in group for a in each.aliases))):
            namespace, _, base = spelling.rpartition(".")
            if problem := self._problem_with(spelling):
                self._report.add(origin, problem)
                continue
            if namespace != METHODS_ONLY:
                self._add_function(spelling, symbol, origin)
                # `special.expit` is an alias, but there is no `special.expit_`.
                if in_place and (spelling == name or not namespace):
                    self._add_function(f"{spelling}_", in_place, origin)
            names_a_method = spelling == name or not (namespace or name.endswith(f".{base}"))
            if namespace == METHODS_ONLY or (names_a_method and variants & {"method", "property"}):
                self._add_method(base, replace(symbol, is_property="property" in variants), origin)
                if in_place:
                    self._add_method(f"{base}_", in_place, origin)
        for each in group:
            if each.full_name != name:
                self.callables[each.full_name] = self._symbol((each,))

    def _problem_with(self, spelling: str) -> str | None:
        namespace, _, base = spelling.rpartition(".")
        if namespace not in ("", METHODS_ONLY, *self.library.namespaces):
            return f"list `{namespace}` under `namespaces`"
        if (
            keyword.iskeyword(base)
            or not base.isidentifier()
            or spelling in self.library.namespaces
        ):
            return f"`{base}` cannot name an operator in Python"
        return None

    def _symbol(self, group: tuple[Declaration, ...], in_place: bool = False) -> Symbol:
        alone, several = ("in_place", "in_place_overloads") if in_place else ("op", "overloads")
        identifier = f"{several if len(group) > 1 else alone}_{self.stem(group[0])}"
        return Symbol(self, self.topic_of(group[0]), identifier, group, in_place=in_place)

    def _add_function(self, name: str, symbol: Symbol, origin: Origin) -> None:
        self._add(self.callables, name, symbol, origin)
        self.functions[name] = symbol

    def _add_method(self, name: str, symbol: Symbol, origin: Origin) -> None:
        inherited = any(name in table.load(name).methods for table in self.uses)
        if inherited or (self.uses and name in TENSOR_ATTRIBUTES):
            self._report.add(origin, f"tensors already have `{name}`; only functions may shadow")
        else:
            self._add(self.methods, name, symbol, origin)

    def _add(self, names: dict[str, Symbol], name: str, symbol: Symbol, origin: Origin) -> None:
        earlier = names.setdefault(name, symbol)
        if earlier is not symbol:
            first = earlier.helper.body.origin if earlier.helper else earlier.declarations[0].origin
            self._report.add(origin, f"the name `{name}` is already taken, at {first}")


def _new_stem(name: str, taken: set[str]) -> str:
    stem = name.replace(".", "_")
    while stem in taken:
        stem += "_"
    taken.add(stem)
    return stem


# Only the hand-written attributes, as the generated ones depend on what has been imported.
TENSOR_ATTRIBUTES = frozenset(
    name
    for name, value in vars(Tensor).items()
    if getattr(getattr(value, "fget", value), "__module__", None) == Tensor.__module__
)
