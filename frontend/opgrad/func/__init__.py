"""Transforms of functions. They nest in any order."""

from opgrad.func._derivatives import grad, grad_and_value, jvp, vjp
from opgrad.func._jacobians import hessian, jacfwd, jacrev
from opgrad.func._modules import functional_call, stack_module_state
from opgrad.func._sparse import sparse_hessian, sparse_jacobian
from opgrad.func._vmap import vmap

__all__ = [
    "functional_call",
    "grad",
    "grad_and_value",
    "hessian",
    "jacfwd",
    "jacrev",
    "jvp",
    "sparse_hessian",
    "sparse_jacobian",
    "stack_module_state",
    "vjp",
    "vmap",
]
