"""Kernels that reduce, scan, sort or search along dimensions."""
