"""The instructions for each scalar function."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from opgrad_loops.backends.llvm import elementary
from opgrad_loops.backends.llvm.registers import Register
from opgrad_loops.form.functions import LARGEST_INT

I1, I8, I32, I64, DOUBLE = *map(ir.IntType, (1, 8, 32, 64)), ir.DoubleType()

_COMPARISONS = {
    "less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">=", "equal": "==",
    "not_equal": "!=",
}  # fmt: skip
_ON_INTEGERS = {
    "add": "add", "subtract": "sub", "multiply": "mul", "negative": "neg", "logical_not": "not_",
    "logical_and": "and_", "logical_or": "or_", "logical_xor": "xor", "bitwise_and": "and_",
    "bitwise_or": "or_", "bitwise_xor": "xor", "left_shift": "shl", "right_shift": "ashr",
}  # fmt: skip
_ON_FLOATS = {
    "add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv", "negative": "fneg",
}  # fmt: skip
_INTRINSICS = {
    **{name: name for name in ("sqrt", "floor", "ceil", "trunc", "rint", "copysign")},
    **{name: name for name in ("sin", "cos", "exp", "exp2", "log", "log2", "log10")},
    "absolute": "fabs",
    "power": "pow",
}


def applied(
    builder: Any, function: str, args: Sequence[Any], *, inline: bool, flags: Sequence[str] = ()
) -> Any:
    """`inline` writes elementary functions out, which lets them vectorise. Else most call libm."""
    if function == "where":
        return builder.select(*args)
    if function == "differs":
        return builder.icmp_unsigned("!=", *args)
    if isinstance(getattr(args[-1].type, "element", args[-1].type), ir.IntType):
        return _on_integers(builder, function, *args)
    if function in _ON_FLOATS:
        return getattr(builder, _ON_FLOATS[function])(*args, flags=flags)
    if inline and function in elementary.__all__:
        return getattr(elementary, function)(*(Register(builder, each) for each in args)).ir
    if function in ("sin", "cos"):
        return _of_any_angle(builder, function, args[0])
    return _on_floats(builder, function, *args)


def shuffled(b: Any, args: Sequence[Any], picks: Sequence[int], kind: Any) -> Any:
    first = args[0]
    if not isinstance(kind, ir.VectorType):
        return b.extract_element(first, I32(picks[0]))
    if not isinstance(first.type, ir.VectorType):
        args = [b.insert_element(kind(ir.Undefined), first, I32(0))]
    return b.shuffle_vector(args[0], args[-1], ir.VectorType(I32, len(picks))(list(picks)))


def prefetch(b: Any, address: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [I8.as_pointer(), I32, I32, I32])
    function = b.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
    b.call(function, [b.bitcast(address, I8.as_pointer()), I32(1), I32(3), I32(1)])


def _of_any_angle(b: Any, function: str, angle: Any) -> Any:
    """Written out, a sine and a cosine share their work. A huge angle still needs libm."""
    if angle.type != DOUBLE:
        return _call(b, function, angle)
    usual, before = getattr(elementary, function)(Register(b, angle)).ir, b.block
    is_huge = b.fcmp_ordered(">=", _call(b, "absolute", angle), DOUBLE(elementary.LARGEST_ANGLE))
    with b.if_then(is_huge, likely=False):
        exact, after = _call(b, function, angle), b.block
    found = b.phi(DOUBLE)
    found.add_incoming(usual, before)
    found.add_incoming(exact, after)
    return found


def _on_integers(b: Any, function: str, *args: Any) -> Any:
    first, last = args[0], args[-1]
    if function in _ON_INTEGERS:
        return getattr(b, _ON_INTEGERS[function])(*args)
    if function in _COMPARISONS:
        compare = b.icmp_unsigned if first.type == I1 else b.icmp_signed
        return compare(_COMPARISONS[function], *args)
    match function:
        case "to_int":
            return b.zext(first, I64)
        case "to_float":
            return (b.uitofp if first.type == I1 else b.sitofp)(first, DOUBLE)
        case "absolute":
            return b.select(b.icmp_signed("<", first, I64(0)), b.neg(first), first)
        case "minimum" | "maximum":
            return b.select(b.icmp_signed("<" if function == "minimum" else ">", *args), *args)
        case "wrap":
            return b.select(b.icmp_signed("<", first, I64(0)), b.add(*args), first)
        case "in_range":
            return b.icmp_unsigned("<", _on_integers(b, "wrap", *args), last)
        case "spread":
            return b.select(first, last, I64(0))
        case "product_fits":
            product = b.fmul(*(b.sitofp(each, DOUBLE) for each in args))
            return b.fcmp_ordered("<", _call(b, "absolute", product), DOUBLE(float(LARGEST_INT)))
        case "floor_divide" | "remainder":
            return _divmod(b, *args)[function == "remainder"]
    raise NotImplementedError(function)


def _divmod(b: Any, dividend: Any, divisor: Any) -> tuple[Any, Any]:
    """Python's, which rounds down. Periodic indices are mostly in range, and skip the division."""
    known = divisor.constant if isinstance(divisor, ir.Constant) else 0
    if known > 0 and known.bit_count() == 1:
        return b.ashr(dividend, I64(known.bit_length() - 1)), b.and_(dividend, I64(known - 1))
    before = b.block
    is_inside = b.and_(b.icmp_signed(">=", dividend, I64(0)), b.icmp_signed("<", dividend, divisor))
    with b.if_then(b.not_(is_inside)):
        # The least integer over -1 would trap.
        negates = b.icmp_signed("==", divisor, I64(-1))
        quotient = b.sdiv(dividend, b.select(negates, I64(1), divisor))
        quotient = b.select(negates, b.neg(dividend), quotient)
        rest = b.sub(dividend, b.mul(quotient, divisor))
        is_opposed = b.icmp_signed("<", b.xor(rest, divisor), I64(0))
        is_over = b.and_(is_opposed, b.icmp_signed("!=", rest, I64(0)))
        divided = (
            b.sub(quotient, b.zext(is_over, I64)),
            b.select(is_over, b.add(rest, divisor), rest),
        )
        after = b.block
    joined = b.phi(I64), b.phi(I64)
    for phi, skipped, found in zip(joined, (I64(0), dividend), divided, strict=True):
        phi.add_incoming(skipped, before)
        phi.add_incoming(found, after)
    return joined


def _on_floats(b: Any, function: str, *args: Any) -> Any:
    first, last, real = args[0], args[-1], args[0].type
    if function in _COMPARISONS:
        compare = b.fcmp_unordered if function == "not_equal" else b.fcmp_ordered
        return compare(_COMPARISONS[function], *args)
    match function:
        case "scale" | "mutual_scale":
            vanishes = b.fcmp_ordered("==", first, real(0))
            if function == "mutual_scale":
                vanishes = b.or_(vanishes, b.fcmp_ordered("==", last, real(0)))
            return b.select(vanishes, real(0), b.fmul(*args))
        case "maximum" | "minimum" | "fmax" | "fmin":
            wins = b.fcmp_ordered(">" if "max" in function else "<", *args)
            tested = last if function[0] == "f" else first
            return b.select(b.or_(wins, b.fcmp_unordered("uno", tested, tested)), *args)
        case "sign":
            unit = _call(b, "copysign", real(1), first)
            return b.select(b.fcmp_ordered("!=", first, real(0)), unit, _call(b, "absolute", first))
        case "isnan":
            return b.fcmp_unordered("uno", first, first)
        case "isinf" | "isfinite":
            symbol = "==" if function == "isinf" else "<"
            return b.fcmp_ordered(symbol, _call(b, "absolute", first), real(math.inf))
        case "signbit":
            return b.fcmp_ordered("<", _call(b, "copysign", real(1), first), real(0))
        case "to_int":
            return b.fptosi(first, I64)
        case "to_float":
            return b.fpext(first, DOUBLE)
        case "to_single":
            return b.fptrunc(first, ir.FloatType())
        case "sigmoid":
            return elementary.sigmoid(Register(b, first)).ir
    return _call(b, function, *args)


def _call(b: Any, function: str, *args: Any) -> Any:
    """An intrinsic of LLVM, or else a function of C's libm."""
    real = args[0].type
    if function in _INTRINSICS:
        is_vector = isinstance(real, ir.VectorType)
        kind = f"v{real.count}{real.element.intrinsic_name}" if is_vector else real.intrinsic_name
        name = f"llvm.{_INTRINSICS[function]}.{kind}"
    else:
        name = function.replace("arc", "a") + ("" if real == DOUBLE else "f")
    if name not in b.module.globals:
        declared = ir.Function(b.module, ir.FunctionType(real, [real] * len(args)), name)
        declared.attributes.add("readnone")  # nobody reads errno
        declared.attributes.add("nounwind")
    return b.call(b.module.globals[name], args)
