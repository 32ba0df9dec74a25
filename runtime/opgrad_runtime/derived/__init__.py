"""Operators whose derivatives the loop compiler derives from their kernels."""
