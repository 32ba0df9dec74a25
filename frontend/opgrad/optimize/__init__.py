"""Solvers whose results have derivatives."""

from opgrad.optimize._root import root

__all__ = ["root"]
