"""Collectives that return their result, and have every derivative."""

from opgrad_ops.distributed.functional import *  # noqa: F403
from opgrad_ops.distributed.functional import __all__ as __all__
