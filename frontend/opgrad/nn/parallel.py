"""Modules that span several processes."""

from opgrad import _compat
from opgrad.distributed._parallel import DistributedDataParallel

__all__ = ["DistributedDataParallel"]

__getattr__ = _compat.getattr_of(__name__)
