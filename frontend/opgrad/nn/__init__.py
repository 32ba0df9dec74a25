"""Neural networks."""

from opgrad.nn import functional

__all__ = ["functional"]
