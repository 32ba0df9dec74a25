"""Weight normalisation, spectral normalisation and orthogonality, as parametrizations."""

from __future__ import annotations

from typing import Any, TypeVar

from opgrad.nn.utils import _norms
from opgrad.nn.utils._orthogonal import MAPS, Orthogonal
from opgrad.nn.utils.parametrize import is_parametrized, register_parametrization
from opgrad_modules.module import Module
from opgrad_ops.nn import functional as F
from opgrad_runtime.tensor.tensor import Tensor

__all__ = ["orthogonal", "spectral_norm", "weight_norm"]
__dir__ = __all__.copy

_Module = TypeVar("_Module", bound=Module)
_FIRST_ITERATIONS = 15


class _WeightNorm(Module):
    def __init__(self, dim: int | None) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, length: Tensor, direction: Tensor) -> Tensor:
        return _norms.rescaled(length, direction, self.dim)

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return _norms.lengths(weight, self.dim), weight


class _WeightNormKeys:
    """Renames the keys that `nn.utils.weight_norm` gives a state."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, module: Module, state: dict[str, Any], prefix: str, *_: Any) -> None:
        for number, suffix in enumerate("gv"):
            if (key := f"{prefix}{self.name}_{suffix}") in state:
                state[f"{prefix}parametrizations.{self.name}.original{number}"] = state.pop(key)


def weight_norm(module: _Module, name: str = "weight", dim: int | None = 0) -> _Module:
    """Learn the length and the direction of each slice along `dim` apart."""
    if is_parametrized(module, name):
        raise ValueError(f"weight_norm must be the first parametrization of `{name}`")
    register_parametrization(module, name, _WeightNorm(dim))
    module.register_load_state_dict_pre_hook(_WeightNormKeys(name))
    return module


class _SpectralNorm(Module):
    def __init__(self, weight: Tensor, iterations: int, dim: int, eps: float) -> None:
        super().__init__()
        self.n_power_iterations, self.dim, self.eps = iterations, dim, eps
        matrix = _norms.as_matrix(weight, dim)
        left, right = _norms.first_vectors(matrix, iterations, eps)
        if weight.ndim > 1:
            _norms.iterate(matrix, left, right, _FIRST_ITERATIONS, eps)
            self.register_buffer("_u", left)
            self.register_buffer("_v", right)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return F.normalize(weight, dim=0, eps=self.eps)
        matrix = _norms.as_matrix(weight, self.dim)
        if self.training:
            _norms.iterate(matrix, self._u, self._v, self.n_power_iterations, self.eps)
        return weight / _norms.gain(matrix, self._u, self._v)

    def right_inverse(self, value: Tensor) -> Tensor:
        return value


def spectral_norm(
    module: _Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> _Module:
    """Divide by the largest singular value, whose estimate each read in training mode improves.

    The weight counts as a matrix with rows along `dim`, by default the output channels.
    """
    weight, dim = _norms.weight_of(module, name), _norms.output_dim(module, dim)
    function = _SpectralNorm(weight, n_power_iterations, dim, eps)
    return register_parametrization(module, name, function)


def orthogonal(
    module: _Module,
    name: str = "weight",
    orthogonal_map: str | None = None,
    *,
    use_trivialization: bool = True,
) -> _Module:
    """Keep the columns of a matrix, or the rows of a wide one, orthonormal.

    The map is "matrix_exp", "cayley" or "householder". With `use_trivialization` it gives only the
    rotation away from the starting point, which a buffer holds.
    """
    weight = _norms.weight_of(module, name)
    if weight.ndim < 2:
        raise ValueError(f"orthogonal needs matrices, but `{name}` has {weight.ndim} dimensions")
    if is_parametrized(module, name):
        raise ValueError(f"orthogonal must be the first parametrization of `{name}`")
    is_square = weight.size(-2) == weight.size(-1)
    kind = orthogonal_map or ("matrix_exp" if is_square or weight.is_complex() else "householder")
    if kind not in MAPS or (kind == "householder" and weight.is_complex()):
        raise ValueError(f"the map is one of {MAPS}, the last only if real; got {kind!r}")
    return register_parametrization(module, name, Orthogonal(weight, kind, use_trivialization))
