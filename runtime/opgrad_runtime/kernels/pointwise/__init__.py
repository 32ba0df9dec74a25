"""Kernels of pointwise operators and special functions."""
