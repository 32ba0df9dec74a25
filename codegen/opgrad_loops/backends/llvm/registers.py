"""Arithmetic that writes LLVM instructions, for the functions of `elementary`.

A Python number takes the type of the value that it meets, so float32 never widens. No branch can
be written, so the result always vectorises.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir

_FLAGS = ("contract",)


def _arithmetic(on_floats: str | None, on_integers: str | None, *, swap: bool = False) -> Any:
    def method(self: Register, other: Any) -> Register:
        operands = (self.ir, self.like(other).ir)[:: -1 if swap else 1]
        if self.is_float:
            return self.wrap(getattr(self.builder, str(on_floats))(*operands, flags=_FLAGS))
        return self.wrap(getattr(self.builder, str(on_integers))(*operands))

    return method


def _comparison(symbol: str) -> Any:
    def method(self: Register, other: Any) -> Register:
        compare = self.builder.fcmp_ordered if self.is_float else self.builder.icmp_signed
        return self.wrap(compare(symbol, self.ir, self.like(other).ir))

    return method


class Register:
    """A float, an integer or a truth value in the function that `builder` is writing."""

    def __init__(self, builder: Any, written: Any) -> None:
        self.builder, self.ir = builder, written
        self.is_float = str(written.type) in ("float", "double")
        self.width = 64 if str(written.type) in ("double", "i64") else 32

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", swap=True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv", None), _arithmetic("fdiv", None, swap=True)
    __and__, __or__ = _arithmetic(None, "and_"), _arithmetic(None, "or_")
    __lshift__, __rshift__ = _arithmetic(None, "shl"), _arithmetic(None, "ashr")
    __lt__, __gt__, equals = _comparison("<"), _comparison(">"), _comparison("==")

    def __neg__(self) -> Register:
        return self.wrap(self.builder.fneg(self.ir, flags=_FLAGS))

    def __abs__(self) -> Register:
        unsigned: Register = self.bits() & (1 << self.width - 1) - 1
        return unsigned.as_float()

    def wrap(self, written: Any) -> Register:
        return Register(self.builder, written)

    def like(self, other: Any) -> Register:
        if isinstance(other, Register):
            return other
        return self.wrap(self.ir.type(float(other) if self.is_float else other))

    def by_width(self, single: Any, double: Any) -> Any:
        return single if self.width == 32 else double

    def replaced(self, condition: Register, other: Any) -> Register:
        """`other` where the condition holds, and else this."""
        return self.wrap(self.builder.select(condition.ir, self.like(other).ir, self.ir))

    def fused(self, factor: Register, addend: Register) -> Register:
        """self * factor + addend, rounded once on any processor."""
        return self.wrap(self.builder.fma(self.ir, factor.ir, addend.ir))

    def sqrt(self) -> Register:
        return self._intrinsic("sqrt")

    def floor(self) -> Register:
        return self._intrinsic("floor")

    def is_nan(self) -> Register:
        return self.wrap(self.builder.fcmp_unordered("uno", self.ir, self.ir))

    def with_sign_of(self, other: Register) -> Register:
        """For a value that is not negative."""
        signed: Register = self.bits() | other.bits() & -(1 << self.width - 1)
        return signed.as_float()

    def bits(self) -> Register:
        return self.wrap(self.builder.bitcast(self.ir, ir.IntType(self.width)))

    def as_float(self) -> Register:
        """The float that has these bits."""
        return self.wrap(self.builder.bitcast(self.ir, self._float_type()))

    def to_float(self) -> Register:
        """The float that equals this integer."""
        return self.wrap(self.builder.sitofp(self.ir, self._float_type()))

    def as_wide_as(self, width: int) -> Register:
        if self.is_float:
            kind = ir.DoubleType() if width == 64 else ir.FloatType()
            convert = self.builder.fpext if width > self.width else self.builder.fptrunc
        else:
            kind = ir.IntType(width)
            convert = self.builder.sext if width > self.width else self.builder.trunc
        return self.wrap(convert(self.ir, kind))

    def _intrinsic(self, name: str) -> Register:
        function = self.builder.module.declare_intrinsic(f"llvm.{name}", [self.ir.type])
        return self.wrap(self.builder.call(function, [self.ir]))

    def _float_type(self) -> Any:
        return self.by_width(ir.FloatType, ir.DoubleType)()
