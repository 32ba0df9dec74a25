"""Transforms of functions. They nest in any order."""

from opgrad.func._transforms import grad, jvp, vmap

__all__ = ["grad", "jvp", "vmap"]
