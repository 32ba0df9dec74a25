"""Sparse tensors."""

from opgrad_ops.sparse import *  # noqa: F403
from opgrad_ops.sparse import __all__ as __all__
