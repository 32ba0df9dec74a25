"""Derivatives of recorded computations."""

from opgrad.autograd import forward_ad
from opgrad.autograd._grad import grad
from opgrad_runtime.reverse import backward

__all__ = ["backward", "forward_ad", "grad"]
