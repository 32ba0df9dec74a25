"""The older weight and spectral normalisation: a hook sets a plain attribute before each call."""

from __future__ import annotations

from typing import Any, ClassVar, TypeVar

from opgrad.nn.utils import _norms
from opgrad_modules.module import Module
from opgrad_modules.parameter import Parameter
from opgrad_runtime.tensor.tensor import Tensor

_Module = TypeVar("_Module", bound=Module)


class _Recomputed:
    """A forward pre-hook. The module holds its inputs, named as the weight with `suffixes`."""

    suffixes: ClassVar[tuple[str, ...]]

    def __init__(self, module: Module, name: str) -> None:
        if module._parameters.get(name) is None:
            raise ValueError(f"{type(module).__name__} has no parameter `{name}` to normalise")
        self.name = name

    def value(self, module: Module) -> Tensor:
        raise NotImplementedError

    def inputs(self, module: Module) -> list[Tensor]:
        return [getattr(module, self.name + suffix) for suffix in self.suffixes]

    def install(self, module: Module, *inputs: Tensor) -> None:
        weight = module._parameters.pop(self.name)
        for suffix, tensor in zip(self.suffixes, inputs, strict=True):
            kind = module._parameters if isinstance(tensor, Parameter) else module._buffers
            kind[self.name + suffix] = tensor
        setattr(module, self.name, weight.detach())
        module.register_forward_pre_hook(self)

    def __call__(self, module: Module, args: Any) -> None:
        setattr(module, self.name, self.value(module))

    @classmethod
    def remove(cls, module: Module, name: str) -> None:
        for key, hook in module._hooks.items():
            if isinstance(found := hook.function, cls) and found.name == name:
                trains = any(each.requires_grad for each in found.inputs(module))
                weight = Parameter(found.value(module), trains)
                for suffix in cls.suffixes:
                    delattr(module, name + suffix)
                del module._hooks[key]
                setattr(module, name, weight)
                return
        raise ValueError(f"`{name}` of {type(module).__name__} has no such normalisation")


class _WeightNorm(_Recomputed):
    suffixes = ("_g", "_v")

    def __init__(self, module: Module, name: str, dim: int | None) -> None:
        super().__init__(module, name)
        self.dim, weight = dim, module._parameters[name]
        parts = _norms.lengths(weight, dim), weight
        self.install(module, *(Parameter(part, weight.requires_grad) for part in parts))
        self(module, ())

    def value(self, module: Module) -> Tensor:
        length, direction = self.inputs(module)
        return _norms.rescaled(length, direction, self.dim)


class _SpectralNorm(_Recomputed):
    suffixes = ("_orig", "_u", "_v")

    def __init__(self, module: Module, name: str, iterations: int, dim: int, eps: float) -> None:
        super().__init__(module, name)
        self.iterations, self.dim, self.eps = iterations, dim, eps
        weight = module._parameters[name]
        vectors = _norms.first_vectors(_norms.as_matrix(weight, dim), iterations, eps)
        self.install(module, weight, *vectors)

    def __call__(self, module: Module, args: Any) -> None:
        if module.training:  # this form starts from the left vector
            weight, left, right = self.inputs(module)
            adjoint = _norms.as_matrix(weight, self.dim).mH
            _norms.iterate(adjoint, right, left, self.iterations, self.eps)
        super().__call__(module, args)

    def value(self, module: Module) -> Tensor:
        weight, left, right = self.inputs(module)
        return weight / _norms.gain(_norms.as_matrix(weight, self.dim), left, right)


def weight_norm(module: _Module, name: str = "weight", dim: int | None = 0) -> _Module:
    """As `parametrizations.weight_norm`, with the parameters `<name>_g` and `<name>_v`."""
    _WeightNorm(module, name, dim)
    return module


def remove_weight_norm(module: _Module, name: str = "weight") -> _Module:
    """Make the weight a parameter again, with its normalised value."""
    _WeightNorm.remove(module, name)
    return module


def spectral_norm(
    module: _Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> _Module:
    """As `parametrizations.spectral_norm`, with `<name>_orig`, `<name>_u` and `<name>_v`."""
    _SpectralNorm(module, name, n_power_iterations, _norms.output_dim(module, dim), eps)
    return module


def remove_spectral_norm(module: _Module, name: str = "weight") -> _Module:
    """Make the weight a parameter again, with its normalised value."""
    _SpectralNorm.remove(module, name)
    return module
