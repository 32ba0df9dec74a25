"""`numpy.linalg` for tensors."""

from typing import TYPE_CHECKING, Any

import numpy as _numpy

from opgrad.numpy._namespace import mirror as _mirror

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...


_mirror(globals(), _numpy.linalg)
