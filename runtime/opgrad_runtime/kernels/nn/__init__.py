"""Kernels of layers, losses and optimisers."""
