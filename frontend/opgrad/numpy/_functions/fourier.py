"""The functions of `numpy.fft`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import opgrad
from opgrad.numpy._operands import (
    as_tensor,
    axes_of,
    inexact,
)
from opgrad_runtime.tensor.tensor import Tensor


def _along_one(name: str) -> Callable[..., Any]:
    def entry(a: Tensor, n: int | None = None, axis: int = -1, norm: Any = None) -> Any:
        return getattr(opgrad.fft, name)(inexact(a), n, axis, norm)

    return entry


def _along_several(name: str, default: Any) -> Callable[..., Any]:
    def entry(a: Tensor, s: Any = None, axes: Any = default, norm: Any = None) -> Any:
        return getattr(opgrad.fft, name)(inexact(a), s, axes, norm)

    return entry


_NAMES = ("fft", "ifft", "rfft", "irfft")
fft, ifft, rfft, irfft, hfft, ihfft = map(_along_one, (*_NAMES, "hfft", "ihfft"))
fft2, ifft2, rfft2, irfft2 = (_along_several(f"{name}n", (-2, -1)) for name in _NAMES)
fftn, ifftn, rfftn, irfftn = (_along_several(f"{name}n", None) for name in _NAMES)


def fftshift(x: Tensor, axes: Any = None) -> Tensor:
    return opgrad.fft.fftshift(x, axes_of(x, axes)) if axes_of(x, axes) else x


def ifftshift(x: Tensor, axes: Any = None) -> Tensor:
    return opgrad.fft.ifftshift(x, axes_of(x, axes)) if axes_of(x, axes) else x


def fftfreq(n: int, d: Any = 1.0, device: Any = None) -> Tensor:
    cycles = opgrad.arange(-(n // 2), (n + 1) // 2, device=device).roll(-(n // 2))
    return cycles.double() * (1.0 / (n * as_tensor(d, float)))


def rfftfreq(n: int, d: Any = 1.0, device: Any = None) -> Tensor:
    return opgrad.arange(n // 2 + 1, device=device).double() * (1.0 / (n * as_tensor(d, float)))
