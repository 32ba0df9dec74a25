"""The layers that learn the size of their input from the first call, or from a loaded state."""

from __future__ import annotations

from typing import ClassVar

from opgrad.nn import _convolution, _normalisation
from opgrad.nn._convolution import Sizes
from opgrad.nn._linear import Linear
from opgrad.nn._weights import Place, Precision
from opgrad.nn.modules.lazy import LazyModuleMixin
from opgrad_modules.uninitialised import (
    UninitializedBuffer,
    UninitializedParameter,
    is_lazy,
)
from opgrad_runtime.tensor.tensor import Tensor


class _Lazy(LazyModuleMixin):
    """Is built as its ordinary kind with a size of 0, and then forgets the shapes."""

    _size: ClassVar[str]  # the attribute that the input decides

    def _shapes(self, size: int) -> dict[str, tuple[int, ...]]:
        raise NotImplementedError

    def _size_of(self, input: Tensor) -> int:
        raise NotImplementedError

    def _forget_shapes(self) -> None:
        for name in self._shapes(0):
            if (tensor := getattr(self, name)) is not None:
                kind = UninitializedParameter if name in self._parameters else UninitializedBuffer
                setattr(self, name, kind(device=tensor.device, dtype=tensor.dtype))

    def reset_parameters(self) -> None:
        if not self.has_uninitialized_params():
            super().reset_parameters()  # type: ignore[misc]

    def initialize_parameters(self, input: Tensor, *args: object, **kwargs: object) -> None:
        size = self._size_of(input)
        shapes, tensors = self._shapes(size), self.state_dict(keep_vars=True)
        loaded = {name: each.clone() for name, each in tensors.items() if not is_lazy(each)}
        for name, each in loaded.items():
            if each.shape != shapes.get(name, each.shape):
                raise RuntimeError(
                    f"an input of shape {tuple(input.shape)} needs a {name} of shape "
                    f"{shapes[name]}, but the loaded one has {tuple(each.shape)}"
                )
        setattr(self, self._size, size)
        if self.has_uninitialized_params():
            for name, each in tensors.items():
                if is_lazy(each):
                    each.materialize(shapes[name])
            self.reset_parameters()
            for name, each in loaded.items():
                tensors[name].copy_(each)


class LazyLinear(_Lazy, Linear):
    """A `Linear` without `in_features`."""

    cls_to_become, _size = Linear, "in_features"

    def __init__(
        self, out_features: int, bias: bool = True, device: Place = None, dtype: Precision = None
    ) -> None:
        super().__init__(0, out_features, bias, device, dtype)
        self._forget_shapes()

    def _shapes(self, size: int) -> dict[str, tuple[int, ...]]:
        return {"weight": (self.out_features, size), "bias": (self.out_features,)}

    def _size_of(self, input: Tensor) -> int:
        return input.size(-1)


class _LazyKernel(_Lazy, _convolution._Convolution):
    _size = "in_channels"

    def _shapes(self, size: int) -> dict[str, tuple[int, ...]]:
        return {"weight": self._weight_shape(size), "bias": (self.out_channels,)}

    def _size_of(self, input: Tensor) -> int:
        if input.ndim - self._rank not in (1, 2):
            raise RuntimeError(
                f"expected {self._rank + 1} or {self._rank + 2} dimensions, got {input.ndim}"
            )
        channels = input.size(-1 - self._rank)
        _convolution.check_groups(channels, self.out_channels, self.groups)
        return channels


class _LazyConvolution(_LazyKernel):
    def __init__(
        self,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Place = None,
        dtype: Precision = None,
    ) -> None:
        geometry = (kernel_size, stride, padding, dilation)
        super().__init__(0, out_channels, *geometry, groups, bias, padding_mode, device, dtype)
        self._forget_shapes()


class _LazyTransposed(_LazyKernel, _convolution._TransposedConvolution):
    def __init__(
        self,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        device: Place = None,
        dtype: Precision = None,
    ) -> None:
        options = (kernel_size, stride, padding, output_padding, groups, bias, dilation)
        _convolution._TransposedConvolution.__init__(
            self, 0, out_channels, *options, padding_mode, device, dtype
        )
        self._forget_shapes()


class _LazyNorm(_Lazy, _normalisation._Tracking):
    _size = "num_features"

    def __init__(
        self,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Place = None,
        dtype: Precision = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(0, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)
        self._forget_shapes()

    def _shapes(self, size: int) -> dict[str, tuple[int, ...]]:
        return dict.fromkeys(("weight", "bias", "running_mean", "running_var"), (size,))

    def _size_of(self, input: Tensor) -> int:
        self._check_input_dim(input)
        is_single = isinstance(self, _normalisation._InstanceNorm) and input.ndim == self._ranks[0]
        return input.size(0 if is_single else 1)


class LazyConv1d(_LazyConvolution, _convolution.Conv1d):
    """A `Conv1d` without `in_channels`."""

    cls_to_become = _convolution.Conv1d


class LazyConv2d(_LazyConvolution, _convolution.Conv2d):
    """A `Conv2d` without `in_channels`."""

    cls_to_become = _convolution.Conv2d


class LazyConv3d(_LazyConvolution, _convolution.Conv3d):
    """A `Conv3d` without `in_channels`."""

    cls_to_become = _convolution.Conv3d


class LazyConvTranspose1d(_LazyTransposed, _convolution.ConvTranspose1d):
    """A `ConvTranspose1d` without `in_channels`."""

    cls_to_become = _convolution.ConvTranspose1d


class LazyConvTranspose2d(_LazyTransposed, _convolution.ConvTranspose2d):
    """A `ConvTranspose2d` without `in_channels`."""

    cls_to_become = _convolution.ConvTranspose2d


class LazyConvTranspose3d(_LazyTransposed, _convolution.ConvTranspose3d):
    """A `ConvTranspose3d` without `in_channels`."""

    cls_to_become = _convolution.ConvTranspose3d


class LazyBatchNorm1d(_LazyNorm, _normalisation.BatchNorm1d):
    """A `BatchNorm1d` without `num_features`."""

    cls_to_become = _normalisation.BatchNorm1d


class LazyBatchNorm2d(_LazyNorm, _normalisation.BatchNorm2d):
    """A `BatchNorm2d` without `num_features`."""

    cls_to_become = _normalisation.BatchNorm2d


class LazyBatchNorm3d(_LazyNorm, _normalisation.BatchNorm3d):
    """A `BatchNorm3d` without `num_features`."""

    cls_to_become = _normalisation.BatchNorm3d


class LazyInstanceNorm1d(_LazyNorm, _normalisation.InstanceNorm1d):
    """An `InstanceNorm1d` without `num_features`."""

    cls_to_become = _normalisation.InstanceNorm1d


class LazyInstanceNorm2d(_LazyNorm, _normalisation.InstanceNorm2d):
    """An `InstanceNorm2d` without `num_features`."""

    cls_to_become = _normalisation.InstanceNorm2d


class LazyInstanceNorm3d(_LazyNorm, _normalisation.InstanceNorm3d):
    """An `InstanceNorm3d` without `num_features`."""

    cls_to_become = _normalisation.InstanceNorm3d
