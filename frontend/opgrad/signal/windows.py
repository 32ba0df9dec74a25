"""Window functions."""

from opgrad_ops.signal.windows import *  # noqa: F403
from opgrad_ops.signal.windows import __all__ as __all__
