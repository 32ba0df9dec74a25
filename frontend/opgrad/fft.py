"""Discrete Fourier transforms."""

from opgrad_ops.fft import *  # noqa: F403
from opgrad_ops.fft import __all__ as __all__
