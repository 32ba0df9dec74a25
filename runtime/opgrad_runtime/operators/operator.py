"""What the runtime knows of one operator: its kernels, its rules and its dispatch table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opgrad_runtime.arrays import pointwise
from opgrad_runtime.autograd.derivative import Derivative, NoDerivative
from opgrad_runtime.base.backends import CPU, CUDA, Shape
from opgrad_runtime.base.dtypes import (
    FLOAT32,
)
from opgrad_runtime.base.patterns import Pattern, broadcast_shapes
from opgrad_runtime.base.programs import Program
from opgrad_runtime.base.roles import roles
from opgrad_runtime.base.table import AUTOGRAD, IMPLICIT, DispatchTable, compute_table
from opgrad_runtime.operators.checks import Checks
from opgrad_runtime.tensor import promotion

BUILTIN_LIBRARY = "opgrad"
OPERATORS: dict[str, Operator] = {}  # by `library::name`


@dataclass(frozen=True)
class Kernel:
    """A registration. It takes `xp` and payloads if `on_payloads`, and otherwise tensors."""

    function: Callable[..., Any] | None  # None if the declaration itself serves the key
    origin: str
    on_payloads: bool = False
    is_composite: bool = False  # a backend's kernel that is differentiated through
    fusable: bool = False  # whether, on the GPU, the operator's scalar program may stand in for it


class Operator(Checks):
    """One signature with its kernels and rules."""

    # The part of `detour` that all operators share, even those not yet loaded.
    diversions: int = False  # which Python tests quicker than 0
    overrides = 0  # how often a kernel was put over another or withdrawn, which outdates traces

    def __init__(
        self,
        library: str,
        signature: str,
        origin: str,
        function: Callable[..., Any],
        *,
        call: Callable[..., Any] | None = None,
        family: str | None = None,
        kernels: dict[str, Kernel] | None = None,
        derivative: Derivative | None = None,
        chained: Derivative | None = None,
        loop: Program | None = None,
        fused: bool = False,
        batch: Callable[..., Any] | None = None,
        pattern: Pattern | None = None,
        dims: tuple[str, ...] = (),
        promoted: tuple[str, ...] = (),
        dtype: str = "keep",
        complex: bool = False,
        refuse: tuple[str, ...] = (),
        compares: bool = False,
        wraps: bool = False,
        numbers: str | None = None,
        random: bool = False,
        effects: bool = False,
        overridable: bool = False,
        role: str | None = None,
    ) -> None:
        self.signature, self.origin, self.function = signature, origin, function
        self.full_name = signature.partition("(")[0].strip()
        self.qualified_name = f"{library}::{self.full_name}"
        self.builtin = library == BUILTIN_LIBRARY
        self.private = function.__name__.startswith("_") and not function.__name__.endswith("__")
        self.name = function.__qualname__.lstrip("_") if self.private else function.__qualname__
        self.call = call or function  # takes every argument by position
        self.family, self.is_view = family, family == "view"
        self.kernels = kernels or {}
        self.derivative = derivative
        self.loop = loop  # what it does to one real element, if it is pointwise and that is known
        if loop is not None and CPU.name in self.kernels:
            self._fuse_on_gpu()
        self.fused = fused  # whether the composite runs only to be differentiated
        self.batch, self.pattern, self.dims, self.random = batch, pattern, dims, random
        self.effects, self.overridable = effects, overridable
        self.promoted, self.dtype_rule = promoted, dtype
        self.compares = compares  # whether it promotes its inputs and gives bool
        self.wraps = wraps  # whether an integer operand may be reduced to the range of the dtype
        self.numbers = numbers  # the limit on callers' giving numbers for tensors, if there is one
        self.dtypes = promotion.accepted(dtype, complex, refuse)
        # Above 0, even calls on plain tensors go to the dispatcher.
        self.detour = Operator.diversions
        self._table: DispatchTable | None = None
        self._overridden: dict[str, list[Kernel]] = {}
        # Whether a kernel may take differentiation over, even on dense CPU tensors.
        self.has_own_autograd = any(key == IMPLICIT or AUTOGRAD in key for key in self.kernels)
        # A kernel that is sure to broadcast, so that levels may call it on their own arrays.
        self.bare_kernel: Any = None
        self.bare_dual: Any = derivative and derivative.array_dual
        if self.builtin and loop is not None and CPU.name in self.kernels and not (random or fused):
            self.bare_kernel = self.kernels[CPU.name].function
        self.is_ordinary = not (self.has_own_autograd or random)
        OPERATORS[self.qualified_name] = self
        if derivative is not None:
            derivative.attach(self)
        if chained is not None:  # a composite's own derivative, which only its fast path records
            chained.attach(self)
        if role is not None:
            setattr(roles, role, function)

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

    def _fuse_on_gpu(self) -> None:
        """The scalar program serves CUDA, unless a kernel was written for that alone."""
        on_cpu = self.kernels[CPU.name]
        on_gpu = self.kernels.get(CUDA.name)
        if on_gpu is None:
            self.kernels[CUDA.name] = replace(on_cpu, function=self._fused_only, fusable=True)
        elif on_gpu.function is on_cpu.function:
            self.kernels[CUDA.name] = replace(on_gpu, fusable=True)

    def _fused_only(self, xp: Any, *payloads: Any) -> Any:
        """The CUDA kernel of an operator whose own needs the host. float16 goes through float32."""
        wide = [
            each.astype(FLOAT32) if type(each) is xp.ndarray and each.dtype.char == "e" else each
            for each in payloads
        ]
        arrays = [each for each in wide if type(each) is xp.ndarray]
        found = self.run_on_gpu(xp, broadcast_shapes(*[each.shape for each in arrays]), wide)
        if found is None:
            raise NotImplementedError(f"it has no kernel for the CUDA backend in {arrays[0].dtype}")
        return found

    def run_on_gpu(self, xp: Any, shape: Shape, payloads: Sequence[Any]) -> Any:
        """The result from one fused kernel, or None if the scalar program does not apply."""
        from opgrad_runtime.arrays.cuda import elementwise

        assert self.loop is not None
        values = dict(zip(self.loop.arguments, payloads, strict=True))
        found = elementwise.run(xp, self.name, self.loop, values, self.loop.results, shape)
        return None if found is None else found[0]

    def _expect_no_derivative(self) -> None:
        """A kernel that bypasses the composite must not pass for a constant."""
        results = tuple(i for i, result in enumerate(self.schema.results) if result.is_tensor)
        self.derivative = NoDerivative(self.origin, [t.name for t in self.schema.tensors], results)
        self.derivative.attach(self)

    def run_large(self, kernel: Callable[..., Any], shape: Shape, *payloads: Any) -> Any:
        """The result on large CPU arrays: from the fused loop if it applies, else the kernel."""
        assert self.loop is not None
        values = dict(zip(self.loop.arguments, payloads, strict=True))
        found = pointwise.run(self.name, self.loop, values, self.loop.results, shape)
        return kernel(np, *payloads) if found is None else found[0]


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
