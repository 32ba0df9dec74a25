"""What the runtime knows of one operator: its kernels, its rules and its dispatch table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from opgrad_runtime.arrays import blocks, pointwise
from opgrad_runtime.autograd.derivative import Derivative, NoDerivative
from opgrad_runtime.base.backends import BACKENDS, CPU, Backend, Shape
from opgrad_runtime.base.dtypes import FLOAT32
from opgrad_runtime.base.patterns import Pattern, broadcast_shapes
from opgrad_runtime.base.roles import roles
from opgrad_runtime.base.scalar_functions import ScalarFunction
from opgrad_runtime.base.table import AUTOGRAD, IMPLICIT, DispatchTable, compute_table
from opgrad_runtime.operators.checks import Checks
from opgrad_runtime.tensor.promotion import accepted

BUILTIN_LIBRARY = "opgrad"
OPERATORS: dict[str, Operator] = {}  # by `library::name`


class Kernel(NamedTuple):
    """A registration. It takes `xp` and payloads if `on_payloads`, and otherwise tensors."""

    function: Callable[..., Any] | None  # None if the declaration itself serves the key
    origin: str
    on_payloads: bool = False
    is_composite: bool = False  # a backend's kernel that is differentiated through
    fusable: bool = False  # whether the operator's scalar function may stand in for it


class Promotion(NamedTuple):
    """How a call brings its tensors to one dtype, and which dtypes it takes."""

    promoted: tuple[str, ...] = ()  # the arguments that take part
    rule: str = "keep"
    complex: bool = False
    refuse: tuple[str, ...] = ()
    compares: bool = False  # whether it promotes its inputs and gives bool
    wraps: bool = False  # whether an integer operand may be reduced to the range of the dtype


class ShapeRule(NamedTuple):
    """How the result's dimensions follow from the arguments', the batch dimension included."""

    family: str | None = None
    pattern: Pattern | None = None
    batch: Callable[..., Any] | None = None  # (level, op, arguments, shape) -> batched results
    dims: tuple[str, ...] = ()  # the arguments that name a dimension, which batching shifts


class Traits(NamedTuple):
    """What sets an operator apart from an ordinary pure function."""

    random: bool = False
    effects: bool = False
    raises: bool = False  # whether some values make it raise, so that an unused call still runs
    fused: bool = False  # whether it has a kernel, and its composite runs only to be differentiated
    prepares: tuple[str, ...] | None = None  # if it has `prepare`, the tensors that this reads
    overridable: bool = False  # whether its function hands calls to `__torch_function__`
    numbers: str | None = None  # the limit on callers' giving numbers for tensors, if there is one
    role: str | None = None  # the name by which the runtime calls it
    lowering: str | None = None  # the function in `lowerings` that writes it as loops


_NO_PROMOTION, _NO_SHAPE_RULE, _NO_TRAITS = Promotion(), ShapeRule(), Traits()


class Operator(Checks):
    """One signature with its kernels and rules.

    `composite_derivative` is what the generator derived from a pointwise composite. Only the fast
    path records it; the dispatcher differentiates through the composite.
    """

    # What `vmap` does without a rule, if that is not a loop in Python.
    over_samples: Callable[..., Any] | None = None
    # The part of `detour` that all operators share, even those not yet loaded.
    diversions: int = False  # Python tests False quicker than 0
    overrides = 0  # counts calls of `override` and `withdraw`, each of which outdates traces

    def __init__(
        self,
        library: str,
        signature: str,
        origin: str,
        function: Callable[..., Any],
        *,
        call: Callable[..., Any] | None = None,
        kernels: dict[str, Kernel] | None = None,
        derivative: Derivative | None = None,
        composite_derivative: Derivative | None = None,
        loop: ScalarFunction | None = None,
        promotion: Promotion = _NO_PROMOTION,
        shapes: ShapeRule = _NO_SHAPE_RULE,
        traits: Traits = _NO_TRAITS,
    ) -> None:
        self.signature, self.origin, self.function = signature, origin, function
        self.full_name = signature.partition("(")[0].strip()
        self.qualified_name = f"{library}::{self.full_name}"
        self.builtin = library == BUILTIN_LIBRARY
        self.private = function.__name__.startswith("_") and not function.__name__.endswith("__")
        self.name = function.__qualname__.lstrip("_") if self.private else function.__qualname__
        self.call = call or function  # takes every argument by position
        self.kernels = kernels or {}
        self.derivative = derivative
        self.loop = loop  # what it does to one real element, if it is pointwise and that is known
        if loop is not None and CPU.name in self.kernels:
            self._share_loop()
        # The records are unpacked, as calls read these often.
        self.family, self.pattern, self.batch, self.dims = shapes
        self.is_view = shapes.family == "view"
        self.promoted, self.dtype_rule = promotion.promoted, promotion.rule
        self.compares, self.wraps = promotion.compares, promotion.wraps
        self.dtypes = accepted(promotion.rule, promotion.complex, promotion.refuse)
        self.random, self.effects, self.fused = traits.random, traits.effects, traits.fused
        self.prepares, self.raises = traits.prepares, traits.raises
        self.overridable, self.numbers = traits.overridable, traits.numbers
        self.lowering = traits.lowering
        # Above 0, even calls on plain tensors go to the dispatcher.
        self.detour = Operator.diversions
        self._table: DispatchTable | None = None
        self._overridden: dict[str, list[Kernel]] = {}
        # Whether a kernel may take differentiation over, even on dense CPU tensors.
        self.has_own_autograd = any(key == IMPLICIT or AUTOGRAD in key for key in self.kernels)
        # A kernel that is sure to broadcast, so that levels may call it on their own arrays.
        self.bare_kernel: Any = None
        self.bare_dual: Any = derivative and derivative.array_dual
        has_plain_kernel = CPU.name in self.kernels and not (self.random or self.fused)
        if self.builtin and loop is not None and has_plain_kernel:
            self.bare_kernel = self.kernels[CPU.name].function
        self.is_ordinary = not (self.has_own_autograd or self.random)
        OPERATORS[self.qualified_name] = self
        if derivative is not None:
            derivative.attach(self)
        if composite_derivative is not None:
            composite_derivative.attach(self)
        if traits.role is not None:
            setattr(roles, traits.role, function)

    @property
    def is_overridden(self) -> bool:
        """Whether a kernel that was registered at run time stands in for a declared one."""
        return self.detour > Operator.diversions

    @property
    def table(self) -> DispatchTable:
        if self._table is None:
            origins = {key: kernel.origin for key, kernel in self.kernels.items()}
            if self.derivative is not None and self.derivative.declared:
                origins.setdefault(AUTOGRAD, self.derivative.origin)
            self._table = compute_table(self.qualified_name, origins)
        return self._table

    def forget_table(self) -> None:
        self._table = None

    def override(self, key: str, kernel: Kernel) -> None:
        """Put `kernel` over whatever serves `key`, until it is withdrawn."""
        if (
            self.derivative is None
            and not self.fused
            and (not self.kernels or IMPLICIT in self.kernels)
        ):
            self._expect_no_derivative()
        stack = self._overridden.setdefault(key, [self.kernels[key]] if key in self.kernels else [])
        stack.append(kernel)
        self.kernels[key] = kernel
        self.detour += 1
        Operator.overrides += 1
        self.has_own_autograd = True
        self.forget_table()

    def withdraw(self, key: str, kernel: Kernel) -> None:
        stack = self._overridden[key]
        stack.remove(kernel)
        del self.kernels[key]
        self.kernels.update({key: stack[-1]} if stack else {})
        self.detour -= 1
        Operator.overrides += 1
        self.forget_table()

    def _share_loop(self) -> None:
        """`loop` serves each backend that always fuses and has no kernel of its own."""
        on_cpu = self.kernels[CPU.name]
        for owner in BACKENDS.values():
            if not owner.always_fuses:
                continue
            own = self.kernels.get(owner.name)
            if own is None:
                function = partial(self._loop_only, owner)
                self.kernels[owner.name] = on_cpu._replace(function=function, fusable=True)
            elif own.function is on_cpu.function:
                self.kernels[owner.name] = own._replace(fusable=True)

    def _loop_only(self, owner: Backend, xp: Any, *payloads: Any) -> Any:
        """Stands in for a kernel that needs the host. float16 goes through float32."""
        wide = [
            each.astype(FLOAT32) if type(each) is xp.ndarray and each.dtype.char == "e" else each
            for each in payloads
        ]
        arrays = [each for each in wide if type(each) is xp.ndarray]
        found = self.run_loop(owner, broadcast_shapes(*[each.shape for each in arrays]), wide)
        if found is None:
            raise NotImplementedError(
                f"it has no kernel for the {owner.name} backend in {arrays[0].dtype}"
            )
        return found

    def run_loop(self, owner: Backend, shape: Shape, payloads: Sequence[Any]) -> Any:
        """The result from one fused loop, or None if the scalar function does not apply."""
        assert self.loop is not None
        assert owner.run_fused is not None
        values = dict(zip(self.loop.arguments, payloads, strict=True))
        found = owner.run_fused(self.name, self.loop, values, self.loop.results, shape)
        return None if found is None else found[0]

    def _expect_no_derivative(self) -> None:
        """Make differentiating raise: a kernel that replaces the composite records no graph."""
        results = tuple(i for i, result in enumerate(self.schema.results) if result.is_tensor)
        self.derivative = NoDerivative(self.origin, [t.name for t in self.schema.tensors], results)
        self.derivative.attach(self)

    def run_large(self, kernel: Callable[..., Any], shape: Shape, *payloads: Any) -> Any:
        """The result on large CPU arrays: from the fused loop if it applies, else the kernel.

        That may be given as the ufunc which it calls.
        """
        if (loop := self.loop) is not None:
            values = dict(zip(loop.arguments, payloads))  # noqa: B905  # `strict` doubles the time
            if found := pointwise.run(self.name, loop, values, loop.results, shape):
                return found[0]
        function = kernel if type(kernel) is np.ufunc else partial(kernel, np)
        if self.builtin and blocks.are_dense(shape, payloads):
            return blocks.pointwise(function, shape, payloads)
        return pointwise.unfused(function, shape, payloads)


def divert_all(change: int) -> None:
    """Add to every operator's `detour`: 1 sends all calls to the dispatcher, and -1 undoes that."""
    Operator.diversions += change
    for op in list(OPERATORS.values()):
        op.detour += change


def named(name: str, module: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give a generated function its public name, which in its own module would hide a builtin."""

    def rename(function: Callable[..., Any]) -> Callable[..., Any]:
        function.__qualname__, function.__module__ = name, module
        function.__name__ = name.rpartition(".")[2]
        return function

    return rename
