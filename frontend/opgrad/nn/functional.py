"""Layers and losses as functions."""

from opgrad_ops.nn.functional import *  # noqa: F403
from opgrad_ops.nn.functional import __all__ as __all__
