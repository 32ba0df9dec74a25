"""Kernels that rearrange elements, and arithmetic on shapes."""
