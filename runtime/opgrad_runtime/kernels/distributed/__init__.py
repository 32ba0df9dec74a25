"""Kernels of collectives."""
