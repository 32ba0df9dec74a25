"""Linear algebra."""

from opgrad_ops.linalg import *  # noqa: F403
from opgrad_ops.linalg import __all__ as __all__
