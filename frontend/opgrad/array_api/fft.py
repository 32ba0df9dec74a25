"""The standard's extension `fft`."""

from __future__ import annotations

from typing import Any

from opgrad import numpy as _numpy

_AS_IN_NUMPY = "fft ifft rfft irfft fftn ifftn rfftn irfftn hfft ihfft fftshift ifftshift"
globals().update({name: getattr(_numpy.fft, name) for name in _AS_IN_NUMPY.split()})


def fftfreq(n: int, /, *, d: Any = 1.0, dtype: Any = None, device: Any = None) -> Any:
    return _numpy.asarray(_numpy.fft.fftfreq(n, d, device), dtype)


def rfftfreq(n: int, /, *, d: Any = 1.0, dtype: Any = None, device: Any = None) -> Any:
    return _numpy.asarray(_numpy.fft.rfftfreq(n, d, device), dtype)
