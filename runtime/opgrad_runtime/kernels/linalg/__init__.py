"""Kernels of products, factorisations and distances."""
