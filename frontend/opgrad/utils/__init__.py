"""Tools for training."""

from opgrad.utils import checkpoint

__all__ = ["checkpoint"]
