"""Linear algebra."""

from opgrad_ops.linalg import *  # noqa: F403
from opgrad_ops.linalg import __all__ as _operators
from opgrad_runtime.kernels.linalg.solvers import LinAlgError

__all__ = ["LinAlgError"]
__all__ += _operators
