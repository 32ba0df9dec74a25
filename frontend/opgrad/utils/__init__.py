"""Tools for training."""

from opgrad.utils import checkpoint, data, dlpack

__all__ = ["checkpoint", "data", "dlpack"]
