"""Normalising layers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import ClassVar

import opgrad
from opgrad.nn import init
from opgrad.nn._weights import OptionalBuffer, OptionalParameter, Place, Precision, add_parameters
from opgrad_modules.module import Module
from opgrad_modules.options import shown
from opgrad_ops.nn import functional as F
from opgrad_runtime.tensor.tensor import Tensor


class _Affine(Module):
    """Has a `weight` that starts at one and a `bias` that starts at zero. Either may be None."""

    weight: OptionalParameter
    bias: OptionalParameter

    def __init__(
        self, shape: Sequence[int] | None, bias: bool, device: Place, dtype: Precision
    ) -> None:
        super().__init__()
        add_parameters(self, device, dtype, weight=shape, bias=shape if bias else None)

    def reset_parameters(self) -> None:
        """Set the weight to 1 and the bias to 0."""
        if self.weight is not None:
            init.ones_(self.weight)
        if self.bias is not None:
            init.zeros_(self.bias)


def _as_shape(shape: int | Sequence[int]) -> tuple[int, ...]:
    return tuple(shape) if isinstance(shape, Iterable) else (shape,)


class LayerNorm(_Affine):
    """Standardises over the last dimensions, which have `normalized_shape`."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Place = None,
        dtype: Precision = None,
    ) -> None:
        shape = _as_shape(normalized_shape)
        super().__init__(shape if elementwise_affine else None, bias, device, dtype)
        self.normalized_shape, self.eps, self.elementwise_affine = shape, eps, elementwise_affine
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, {shown(self, 'eps', 'elementwise_affine')}"


class RMSNorm(Module):
    """Divides by the root mean square of the last dimensions, which have `normalized_shape`."""

    weight: OptionalParameter

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Place = None,
        dtype: Precision = None,
    ) -> None:
        shape = _as_shape(normalized_shape)
        super().__init__()
        add_parameters(self, device, dtype, weight=shape if elementwise_affine else None)
        self.normalized_shape, self.eps, self.elementwise_affine = shape, eps, elementwise_affine
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Set the weight to 1."""
        if self.weight is not None:
            init.ones_(self.weight)

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        return shown(self, "normalized_shape", "eps", "elementwise_affine")


class GroupNorm(_Affine):
    """Standardises each sample over each group of channels."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Place = None,
        dtype: Precision = None,
        *,
        bias: bool = True,
    ) -> None:
        if num_groups <= 0 or num_channels % num_groups:
            raise ValueError(f"{num_channels} channels do not make {num_groups} equal groups")
        super().__init__((num_channels,) if affine else None, bias, device, dtype)
        self.num_groups, self.num_channels = num_groups, num_channels
        self.eps, self.affine = eps, affine
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return f"{self.num_groups}, {self.num_channels}, {shown(self, 'eps', 'affine')}"


class _Tracking(_Affine):
    """Can keep running statistics of each channel, to use when not training."""

    running_mean: OptionalBuffer
    running_var: OptionalBuffer
    num_batches_tracked: OptionalBuffer
    _ranks: ClassVar[tuple[int, ...]]
    _optional_state = ("num_batches_tracked",)  # many published weights lack it

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Place = None,
        dtype: Precision = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__((num_features,) if affine else None, bias, device, dtype)
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        buffers = {
            "running_mean": opgrad.empty(num_features, device=device, dtype=dtype),
            "running_var": opgrad.empty(num_features, device=device, dtype=dtype),
            "num_batches_tracked": opgrad.empty((), device=device, dtype=opgrad.int64),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer if track_running_stats else None)
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        """Set the running mean and the count of batches to 0, and the running variance to 1."""
        if self.running_mean is not None:
            init.zeros_(self.running_mean)
            init.ones_(self.running_var)
            init.zeros_(self.num_batches_tracked)

    def reset_parameters(self) -> None:
        """Reset the running statistics, and set the weight to 1 and the bias to 0."""
        self.reset_running_stats()
        super().reset_parameters()

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim not in self._ranks:
            ranks = " or ".join(map(str, self._ranks))
            raise ValueError(f"{type(self).__name__} takes {ranks} dimensions, got {input.ndim}")

    def extra_repr(self) -> str:
        options = shown(self, "eps", "momentum", "affine", "track_running_stats")
        return f"{self.num_features}, {options}"


class _BatchNorm(_Tracking):
    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        momentum, ignores = self.momentum, self.training and not self.track_running_stats
        mean, variance = (None, None) if ignores else (self.running_mean, self.running_var)
        count = self.num_batches_tracked if self.training and mean is not None else None
        if momentum is None:  # the plain average of all batches so far
            momentum = 0.0 if count is None else 1 / (int(count) + 1)
        from_batch = self.training or mean is None
        output = F.batch_norm(
            input, mean, variance, self.weight, self.bias, from_batch, momentum, self.eps
        )
        if count is not None:
            count.add_(1)
        return output


class _InstanceNorm(_Tracking):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Place = None,
        dtype: Precision = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        single = input.ndim == self._ranks[0]
        output = F.instance_norm(
            input.unsqueeze(0) if single else input,
            self.running_mean,
            self.running_var,
            self.weight,
            self.bias,
            self.training or not self.track_running_stats,
            self.momentum or 0.0,
            self.eps,
        )
        return output.squeeze(0) if single else output


class BatchNorm1d(_BatchNorm):
    """Standardises each channel of (batch, channels[, length]) over the whole batch."""

    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """Standardises each channel of (batch, channels, height, width) over the whole batch."""

    _ranks = (4,)


class BatchNorm3d(_BatchNorm):
    """Standardises each channel of (batch, channels, depth, height, width) over the whole batch."""

    _ranks = (5,)


class InstanceNorm1d(_InstanceNorm):
    """Standardises each channel of each sample in ([batch,] channels, length)."""

    _ranks = (2, 3)


class InstanceNorm2d(_InstanceNorm):
    """Standardises each channel of each sample in ([batch,] channels, height, width)."""

    _ranks = (3, 4)


class InstanceNorm3d(_InstanceNorm):
    """Standardises each channel of each sample in ([batch,] channels, depth, height, width)."""

    _ranks = (4, 5)
