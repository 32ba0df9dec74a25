"""Operators whose derivatives the loop compiler derives from their kernels."""

from opgrad_loops.parse.sources import Snippet
from opgrad_runtime.derived.kernels import DerivedKernel, sources_beside
from opgrad_runtime.derived.rule import Derived

# What generated code takes from here.
__all__ = ["Derived", "DerivedKernel", "Snippet", "sources_beside"]
