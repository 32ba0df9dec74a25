"""Clipping gradients, flattening and reparametrising parameters, and batching sequences."""

from opgrad import _compat
from opgrad.nn.utils import parametrizations, parametrize, rnn
from opgrad.nn.utils._parameters import (
    clip_grad_norm_,
    clip_grad_value_,
    clip_grads_with_norm_,
    get_total_norm,
    parameters_to_vector,
    vector_to_parameters,
)
from opgrad.nn.utils._recomputed import (
    remove_spectral_norm,
    remove_weight_norm,
    spectral_norm,
    weight_norm,
)

__all__ = [
    "clip_grad_norm_",
    "clip_grad_value_",
    "clip_grads_with_norm_",
    "get_total_norm",
    "parameters_to_vector",
    "parametrizations",
    "parametrize",
    "remove_spectral_norm",
    "remove_weight_norm",
    "rnn",
    "spectral_norm",
    "vector_to_parameters",
    "weight_norm",
]


__getattr__ = _compat.getattr_of(__name__)
