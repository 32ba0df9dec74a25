"""Kernels that make ranges and random numbers."""
