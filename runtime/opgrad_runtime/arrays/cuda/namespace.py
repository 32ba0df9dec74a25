"""The `xp` of CUDA kernels: CuPy, with NumPy's behaviour where CuPy lacks it or departs from it."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from types import ModuleType, SimpleNamespace
from typing import Any

# CuPy gives `at`, `accumulate` and `reduceat` to few ufuncs, and `at` to few dtypes.
_COMBINING = ("add", "multiply", "maximum", "minimum", "fmax", "fmin", "logaddexp")
_ATOMIC = ("float32", "float64", "int32", "uint32", "uint64")


class Arrays(ModuleType):
    """Whatever is not defined here is CuPy's own."""

    def __init__(self, cupy: Any, cupyx: Any) -> None:
        super().__init__("cupy")
        self._cupy = cupy
        self.linalg = _RaisingLinalg(cupy, cupyx)
        self.fft = _Transforms(cupy)
        self.lib = SimpleNamespace(stride_tricks=SimpleNamespace(as_strided=_as_strided))
        for name in _COMBINING:
            setattr(self, name, _Combining(cupy, name))
        for name in ("logical_and", "logical_or", "logical_xor", "logical_not"):
            setattr(self, name, _taking_complex(getattr(cupy, name)))

    def __getattr__(self, name: str) -> Any:
        found = self.__dict__[name] = getattr(self._cupy, name)
        return found

    def indices(self, dimensions: Sequence[int], dtype: Any = int, sparse: bool = False) -> Any:
        if not sparse:
            return self._cupy.indices(dimensions, dtype)
        rank = len(dimensions)
        return tuple(
            self._cupy.arange(length, dtype=dtype).reshape(
                (1,) * axis + (length,) + (1,) * (rank - 1 - axis)
            )
            for axis, length in enumerate(dimensions)
        )

    def assign_at(self, target: Any, indices: Any, values: Any) -> None:
        """Assign so that a repeated index keeps its last value. In CuPy the values race."""
        _combine_at(self._cupy, None, target, indices, self._cupy.asarray(values))

    def assign(self, target: Any, source: Any) -> None:
        """As `target[...] = source`, where the two may overlap."""
        target[...] = _apart_from(self._cupy, target, source)

    def copyto(self, dst: Any, src: Any, *args: Any, **options: Any) -> None:
        self._cupy.copyto(dst, _apart_from(self._cupy, dst, src), *args, **options)

    def argpartition(self, a: Any, kth: Any, axis: int | None = -1) -> Any:
        """CuPy's selection does not order NaN. Its sort does."""
        cupy = self._cupy
        return cupy.argsort(a, axis) if a.dtype.kind == "f" else cupy.argpartition(a, kth, axis)

    def floor_divide(self, dividend: Any, divisor: Any, out: Any = None) -> Any:
        """CuPy floors the rounded quotient, so that 1.0 // 0.1 is 10 and not 9."""
        return self._divide("floor_divide", "f", _floor_divide, dividend, divisor, out)

    def remainder(self, dividend: Any, divisor: Any, out: Any = None) -> Any:
        """CuPy subtracts a rounded product, which for a large quotient leaves no right digit."""
        return self._divide("remainder", "f", _remainder, dividend, divisor, out)

    mod = remainder

    def fmod(self, dividend: Any, divisor: Any, out: Any = None) -> Any:
        """CuPy takes integers through float64."""
        return self._divide("fmod", "iu", _integer_fmod, dividend, divisor, out)

    def _divide(
        self, name: str, kinds: str, exact: Callable[..., Any], dividend: Any, by: Any, out: Any
    ) -> Any:
        """`exact` for dtypes of these `kinds`, and CuPy's function `name` for the others."""
        cupy = self._cupy
        dtype = cupy.result_type(dividend, by)
        if dtype.kind not in kinds:
            return getattr(cupy, name)(dividend, by, out=out)
        wide = "float32" if dtype == "float16" else dtype
        operands = [cupy.asarray(each, dtype).astype(wide, copy=False) for each in (dividend, by)]
        result = exact(cupy, *operands).astype(dtype, copy=False)
        if out is None:
            return result
        cupy.copyto(out, result)
        return out

    def repeat(self, array: Any, repeats: Any, axis: int | None = None) -> Any:
        """The counts may be on the device."""
        cupy = self._cupy
        if not isinstance(repeats, cupy.ndarray):
            return cupy.repeat(array, repeats, axis)
        length = array.size if axis is None else array.shape[axis]
        ends = cupy.broadcast_to(repeats, (length,)).cumsum()
        places = cupy.arange(int(ends[-1]) if length else 0)
        return array.take(cupy.searchsorted(ends, places, "right"), axis)


def _apart_from(cupy: Any, target: Any, source: Any) -> Any:
    """`source`, copied if it overlaps `target`: CuPy would pass both to a memcpy or a scatter."""
    overlaps = isinstance(source, cupy.ndarray) and cupy.may_share_memory(target, source)
    return source.copy() if overlaps else source


def _overshoots(rest: Any, divisor: Any) -> Any:
    """Where the truncated quotient, which leaves `rest`, is one above the floored one."""
    return (rest != 0) & ((rest < 0) != (divisor < 0))


def _remainder(xp: Any, dividend: Any, divisor: Any) -> Any:
    rest = xp.fmod(dividend, divisor)  # exact
    return xp.copysign(xp.where(_overshoots(rest, divisor), rest + divisor, rest), divisor)


def _floor_divide(xp: Any, dividend: Any, divisor: Any) -> Any:
    rest, ratio = xp.fmod(dividend, divisor), dividend / divisor
    nearly_whole = (dividend - rest) / divisor - _overshoots(rest, divisor)
    whole = xp.floor(nearly_whole)
    whole += nearly_whole - whole > 0.5
    return xp.where(divisor == 0, ratio, xp.copysign(whole, ratio))


def _integer_fmod(xp: Any, dividend: Any, divisor: Any) -> Any:
    rest = xp.remainder(dividend, divisor)
    return xp.where((rest != 0) & ((dividend < 0) != (divisor < 0)), rest - divisor, rest)


def _taking_complex(logical: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **options: Any) -> Any:
        operands = [a != 0 if hasattr(a, "dtype") and a.dtype.kind == "c" else a for a in args]
        return logical(*operands, **options)

    return call


def _as_strided(array: Any, shape: Sequence[int], strides: Sequence[int]) -> Any:
    """The result of CuPy's own has no `base`, so a write to it would bump no version."""
    view = array.view()
    view._set_shape_and_strides(tuple(shape), tuple(strides), True, True)
    return view


class _Transforms:
    """cuFFT's real inverse is undefined unless its input is Hermitian. NumPy's ignores the rest."""

    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cupy.fft, name)

    def irfft(self, a: Any, n: int | None = None, axis: int = -1, norm: str | None = None) -> Any:
        if a.dtype.kind == "c":
            a = a.copy()
            imaginary = a.imag.swapaxes(0, axis)
            length = 2 * (len(imaginary) - 1) if n is None else n
            imaginary[:1] = 0
            if length % 2 == 0:
                imaginary[length // 2 : length // 2 + 1] = 0
        return self._cupy.fft.irfft(a, n, axis, norm)

    def irfftn(self, a: Any, s: Any = None, axes: Any = None, norm: str | None = None) -> Any:
        *others, last = range(-(a.ndim if s is None else len(s)), 0) if axes is None else axes
        if others:
            a = self._cupy.fft.ifftn(a, None if s is None else tuple(s[:-1]), tuple(others), norm)
        return self.irfft(a, None if s is None else s[-1], last, norm)

    def irfft2(self, a: Any, s: Any = None, axes: Any = (-2, -1), norm: str | None = None) -> Any:
        return self.irfftn(a, s, axes, norm)

    def hfft(self, a: Any, n: int | None = None, axis: int = -1, norm: str | None = None) -> Any:
        opposite = {None: "forward", "backward": "forward", "forward": "backward"}
        return self.irfft(a.conj(), n, axis, opposite.get(norm, norm))


class _RaisingLinalg:
    """Unless told to raise, CuPy returns what is left of a failed factorisation."""

    def __init__(self, cupy: Any, cupyx: Any) -> None:
        self._linalg, self._errstate = cupy.linalg, cupyx.errstate

    def __getattr__(self, name: str) -> Any:
        routine = getattr(self._linalg, name)
        # These are defined for a singular matrix.
        if isinstance(routine, type) or name in ("det", "slogdet"):
            return routine

        @functools.wraps(routine)
        def raising(*args: Any, **options: Any) -> Any:
            with self._errstate(linalg="raise"):
                return routine(*args, **options)

        return raising


class _Combining:
    """An associative ufunc, with NumPy's methods for every dtype."""

    def __init__(self, cupy: Any, name: str) -> None:
        self._cupy, self._name, self._ufunc = cupy, name, getattr(cupy, name)

    def __call__(self, *args: Any, **options: Any) -> Any:
        return self._ufunc(*args, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ufunc, name)

    def accumulate(self, array: Any, axis: int = 0) -> Any:
        if self._name in ("add", "multiply"):
            return self._ufunc.accumulate(array, axis)
        result = array.copy()
        steps = result.swapaxes(0, axis)
        for reach in _doublings(len(steps)):
            steps[reach:] = self._ufunc(steps[:-reach], steps[reach:])
        return result

    def at(self, target: Any, indices: Any, values: Any) -> None:
        cupy = self._cupy
        values = _apart_from(cupy, target, cupy.asarray(values, target.dtype))
        if not target.size or not values.size:
            return
        if self._name == "add" and target.dtype.name in _ATOMIC:
            self._ufunc.at(target, indices, values)
        elif self._name == "add" and target.dtype.kind == "c":
            self._ufunc.at(target.real, indices, values.real)
            self._ufunc.at(target.imag, indices, values.imag)
        else:  # the atomic maximum and minimum would lose NaNs
            _combine_at(cupy, self._ufunc, target, indices, values)

    def reduceat(self, array: Any, starts: Any, axis: int = 0, dtype: Any = None) -> Any:
        """For `starts` that rise from 0. CuPy's subtracts running sums, which spreads a NaN."""
        cupy, terms = self._cupy, array.swapaxes(0, axis).astype(dtype or array.dtype, copy=False)
        if not len(starts):
            return terms[:0].swapaxes(0, axis).copy()
        if not (starts[0] == 0) & (starts[1:] > starts[:-1]).all():
            raise NotImplementedError("on CUDA, reduceat needs indices that rise from 0")
        result, later = terms[starts], cupy.ones(len(terms), bool)
        later[starts] = False
        rest = cupy.flatnonzero(later)
        self.at(result, cupy.searchsorted(starts, rest, "right") - 1, terms[rest])
        return result.swapaxes(0, axis)


def _doublings(length: int) -> list[int]:
    return [1 << bit for bit in range(max(length - 1, 0).bit_length())]


def _combine_at(
    xp: Any, combine: Callable[[Any, Any], Any] | None, target: Any, indices: Any, values: Any
) -> None:
    """As `combine.at(target, indices, values)`, with no race between repeated indices.

    Without `combine` it assigns, and the last value for each element stays, as in NumPy.
    """
    places = xp.arange(target.size).reshape(target.shape)[indices]
    if not places.size:
        return
    extra = max(values.ndim - places.ndim, 0)
    values = xp.broadcast_to(values.reshape(values.shape[extra:]), places.shape).ravel()
    order = xp.argsort(places.ravel(), kind="stable")
    places, values = places.ravel()[order], values[order]
    is_last = xp.ones(len(places), bool)
    is_last[:-1] = places[:-1] != places[1:]
    flat = target.reshape(math.prod(target.shape))
    if combine is not None:
        for reach in _doublings(len(places)):
            joined = combine(values[:-reach], values[reach:])
            values[reach:] = xp.where(places[:-reach] == places[reach:], joined, values[reach:])
        values = combine(flat[places], values)
    flat[places[is_last]] = values[is_last]
    if not target.flags.c_contiguous:  # `flat` may be a copy
        target[...] = flat.reshape(target.shape)
