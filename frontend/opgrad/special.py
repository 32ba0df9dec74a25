"""Special functions."""

from opgrad_ops.special import *  # noqa: F403
from opgrad_ops.special import __all__ as __all__
