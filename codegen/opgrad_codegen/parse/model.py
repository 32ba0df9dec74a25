"""A library of declarations, as frozen records."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from opgrad_codegen.parse.diagnostics import Origin
from opgrad_codegen.parse.nodes import Text
from opgrad_runtime.base.schema import Argument, Schema

FORMAT = 1
SOURCE_FOLDER = "_source"  # in a user's generated package: its declarations and local modules
FAMILIES = ("pointwise", "reduction", "along", "view")
VARIANTS = ("method", "property", "in_place", "inplace_argument", "out", "requires_grad")
NUMBERS = ("none", "last", "not_all")
ARGUMENT_DTYPES = ("bool", "index", "any", "follow")
METHODS_ONLY = "Tensor"  # the namespace of operators that are not functions
NON_DIFFERENTIABLE, NOT_IMPLEMENTED = "non_differentiable", "not_implemented"
FINITE_DIFFERENCES = "finite_differences"
DERIVED = "derived"


@dataclass(frozen=True)
class DTypeRule:
    inputs: str
    arguments: Mapping[str, str] = field(default_factory=dict)  # the rules of unpromoted tensors
    results: Mapping[str, str] = field(default_factory=dict)  # for results not of the common dtype
    refuse: tuple[str, ...] = ()


@dataclass(frozen=True)
class Check:
    condition: Text
    message: Text
    error: str = "RuntimeError"


@dataclass(frozen=True)
class ModuleEntry:
    """A class that holds some of an operator's arguments."""

    name: str
    origin: Origin
    options: tuple[Argument, ...]  # of the constructor
    inputs: tuple[Argument, ...]  # of `forward`
    values: Mapping[str, str]  # what `forward` passes, by the operator's argument
    fixed: frozenset[str]  # the arguments whose value is a literal


@dataclass(frozen=True)
class Declaration:
    schema: Schema
    origin: Origin
    name: str  # with its namespace, without its overload
    dtype: DTypeRule
    doc: str = ""
    family: str | None = None
    complex: bool = False
    random: bool = False
    effects: bool = False
    raises: bool = False
    variadic: bool = False
    widen: bool = False
    wraps: bool = False
    reads_layout: bool = False
    tolerance: float | None = None  # the kernel's own relative accuracy, if worse than rounding
    role: Text | None = None
    lowering: Text | None = None
    numbers: str | None = None  # which tensors a caller may give as numbers, if not all
    shape: Text | None = None
    dims: Mapping[Text, Text] = field(default_factory=dict)
    checks: tuple[Check, ...] = ()
    kernels: Mapping[str, Text] = field(default_factory=dict)  # a bare kernel has the key ""
    prepare: Mapping[Text, Text] = field(default_factory=dict)  # values for the kernels
    composite: Text | None = None
    sparse: Text | None = None
    large: Text | None = None
    on_arrays: Text | None = None
    batch: Text | None = None
    in_place: Text | None = None
    variants: frozenset[str] = frozenset()
    operators: tuple[Text, ...] = ()
    aliases: tuple[Text, ...] = ()
    stands_for: tuple[Text, ...] = ()  # functions that derived kernels may call
    modules: tuple[ModuleEntry, ...] = ()
    # For the test harness
    domain: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    samples: tuple[Text, ...] = ()
    invalid: tuple[Text, ...] = ()
    reference: Text | None = None
    process: Text | None = None

    @property
    def full_name(self) -> str:
        return self.schema.name

    @property
    def is_pure(self) -> bool:
        """Whether a call may be moved, repeated or dropped."""
        return not (self.random or self.effects)

    @property
    def cpu_kernel(self) -> Text | None:
        return self.kernels.get("CPU", self.kernels.get(""))

    @property
    def codes(self) -> list[Text]:
        """Every field that holds Python for the generator."""
        fields = [self.shape, self.composite, self.sparse, self.large, self.on_arrays, self.batch]
        checks = [code for each in self.checks for code in (each.condition, each.message)]
        others = [
            self.in_place,
            *self.kernels.values(),
            *self.dims.values(),
            *self.prepare.values(),
        ]
        return [code for code in (*fields, *checks, *others) if code]

    @property
    def promoted(self) -> tuple[Argument, ...]:
        return tuple(each for each in self.schema.tensors if each.name not in self.dtype.arguments)

    @property
    def has_in_place(self) -> bool:
        named = not self.variants.isdisjoint(("in_place", "inplace_argument"))
        return named or any(name in IN_PLACE_OPERATORS for name in self.operators)


_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split()  # noqa: SIM905
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
BINARY_OPERATORS = tuple(f"__{name}__" for name in (*_ARITHMETIC, *_COMPARISONS))
REFLECTED_OPERATORS = tuple(f"__r{name}__" for name in (*_ARITHMETIC, "div"))
IN_PLACE_OPERATORS = tuple(f"__i{name}__" for name in _ARITHMETIC)
UNARY_OPERATORS = ("__neg__", "__pos__", "__abs__", "__invert__")


@dataclass(frozen=True)
class Formulas:
    """Expressions by input or result name, after the statements that they share."""

    origin: Origin
    by_name: Mapping[Text, Text]
    let: Text | None = None

    @property
    def codes(self) -> list[Text]:
        return [code for code in (self.let, *self.by_name.values()) if code]


@dataclass(frozen=True)
class DerivativeEntry:
    origin: Origin
    whole: str | None = None  # `composite`, `derived`, `non_differentiable` or `not_implemented`
    partials: Formulas | None = None
    backward: Formulas | None = None
    forward: Formulas | Text | None = None
    add_into: Text | None = None
    constant_results: tuple[Text, ...] = ()

    @property
    def formulas(self) -> list[Text]:
        """The code of either mode that runs on tensors."""
        found: list[Text] = []
        for each in filter(None, (self.partials, self.backward, self.forward)):
            found += each.codes if isinstance(each, Formulas) else [each]
        return found

    @property
    def has_forward(self) -> bool:
        """Whether forward mode has a formula of its own."""
        return self.forward not in (None, NOT_IMPLEMENTED)

    @property
    def is_transposed(self) -> bool:
        """Whether reverse mode is derived from the forward formula."""
        codes = self.backward.by_name.values() if self.backward else ()
        return self.has_forward and not self.partials and set(codes) <= {NON_DIFFERENTIABLE}

    @property
    def codes(self) -> list[Text]:
        return [*self.formulas, self.add_into] if self.add_into else self.formulas


@dataclass(frozen=True)
class Helper:
    """A named formula."""

    name: str
    parameters: Text  # as in a `def`
    body: Text


@dataclass(frozen=True)
class Import:
    module: Text
    alias: str | None

    @property
    def bound(self) -> str:
        return self.alias or self.module.partition(".")[0]


@dataclass(frozen=True)
class Topic:
    """One pair of files, which becomes one module."""

    name: str
    files: tuple[str, ...]
    imports: tuple[Import, ...]
    declarations: tuple[Declaration, ...]
    helpers: tuple[Helper, ...]
    derivatives: Mapping[Text, DerivativeEntry]


@dataclass(frozen=True)
class Library:
    folder: Path
    package: str
    name: str  # before `::` in qualified names
    namespaces: tuple[str, ...]
    keyword_aliases: Mapping[str, str]
    topics: tuple[Topic, ...]
    unreadable: frozenset[str]  # operators whose mistakes are already reported
