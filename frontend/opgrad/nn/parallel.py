"""Modules that span several processes."""

from opgrad.distributed._parallel import DistributedDataParallel

__all__ = ["DistributedDataParallel"]
