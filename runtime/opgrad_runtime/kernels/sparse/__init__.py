"""Kernels of the sparse operators."""
