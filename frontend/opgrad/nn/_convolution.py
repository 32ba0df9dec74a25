"""Convolutional layers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeAlias

from opgrad.nn._weights import OptionalParameter, Place, Precision, add_parameters, fill_uniformly
from opgrad_modules.module import Module
from opgrad_modules.options import repeated, shown
from opgrad_modules.parameter import Parameter
from opgrad_ops.nn import functional as F
from opgrad_runtime.tensor.tensor import Tensor

Sizes: TypeAlias = int | Sequence[int]


def check_groups(inputs: int, outputs: int, groups: int) -> None:
    if groups <= 0 or inputs % groups or outputs % groups:
        raise ValueError(f"{inputs} and {outputs} channels do not make {groups} equal groups")


class _Convolution(Module):
    weight: Parameter
    bias: OptionalParameter
    _rank: ClassVar[int]
    _operator: ClassVar[Callable[..., Tensor]]
    _padding_modes: ClassVar[tuple[str, ...]] = ("zeros", "reflect", "replicate", "circular")
    transposed: ClassVar[bool] = False

    def __init__(
        self,
        in_channels: int,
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
        super().__init__()
        check_groups(in_channels, out_channels, groups)
        if padding_mode not in self._padding_modes:
            raise ValueError(f"padding_mode must be in {self._padding_modes}, not {padding_mode!r}")
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size = repeated(kernel_size, self._rank, "kernel_size")
        self.stride = repeated(stride, self._rank, "stride")
        self.dilation = repeated(dilation, self._rank, "dilation")
        self.padding: Any = padding
        self.padding_mode = padding_mode
        self.output_padding = (0,) * self._rank
        if not isinstance(padding, str):
            self.padding = repeated(padding, self._rank, "padding")
        elif self.transposed or padding not in ("same", "valid"):
            raise ValueError(f"{type(self).__name__} has no padding {padding!r}")
        elif padding == "same" and set(self.stride) != {1}:
            raise ValueError(f"padding='same' needs a stride of 1, got {stride}")
        shape = self._weight_shape(in_channels)
        add_parameters(self, device, dtype, weight=shape, bias=(out_channels,) if bias else None)
        self.reset_parameters()

    def _weight_shape(self, in_channels: int) -> tuple[int, ...]:
        first, second = (in_channels, self.out_channels)[:: 1 if self.transposed else -1]
        return first, second // self.groups, *self.kernel_size

    def reset_parameters(self) -> None:
        """Draw the parameters afresh, uniformly within 1 / sqrt(fan_in) of zero."""
        fill_uniformly((self.weight, self.bias), math.prod(self.weight.shape[1:]))

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            input, padding = F.pad(input, self._margins(), self.padding_mode), 0
        return type(self)._operator(
            input, weight, bias, self.stride, padding, self.dilation, self.groups
        )

    def _reaches(self) -> list[int]:
        return [
            step * (size - 1) for step, size in zip(self.dilation, self.kernel_size, strict=True)
        ]

    def _margins(self) -> list[int]:
        if isinstance(self.padding, str):
            totals = self._reaches() if self.padding == "same" else [0] * self._rank
        else:
            totals = [2 * each for each in self.padding]
        return [side for total in reversed(totals) for side in (total // 2, total - total // 2)]

    def extra_repr(self) -> str:
        zeros, ones = (0,) * self._rank, (1,) * self._rank
        usual = {"padding": zeros, "dilation": ones, "output_padding": zeros, "groups": 1}
        changed = [name for name, value in usual.items() if getattr(self, name) != value]
        changed += ["padding_mode"] * (self.padding_mode != "zeros")
        options = shown(self, "kernel_size", "stride", *changed)
        bias = ", bias=False" if self.bias is None else ""
        return f"{self.in_channels}, {self.out_channels}, {options}{bias}"


class _TransposedConvolution(_Convolution):
    _padding_modes = ("zeros",)
    transposed = True

    def __init__(
        self,
        in_channels: int,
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
        geometry = (kernel_size, stride, padding, dilation)
        super().__init__(
            in_channels, out_channels, *geometry, groups, bias, padding_mode, device, dtype
        )
        self.output_padding = repeated(output_padding, self._rank, "output_padding")

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        """`output_size` chooses among the sizes that a strided convolution maps to the input's."""
        extra = self.output_padding if output_size is None else self._extra(input, output_size)
        options = (self.stride, self.padding, extra, self.groups, self.dilation)
        return type(self)._operator(input, self.weight, self.bias, *options)

    def _extra(self, input: Tensor, output_size: Sequence[int]) -> tuple[int, ...]:
        if len(output_size) not in (self._rank, input.ndim):
            raise ValueError(
                f"output_size needs {self._rank} or {input.ndim} values: {output_size}"
            )
        sizes = (input.shape[-self._rank :], output_size[-self._rank :])
        extra = []
        for size, wanted, stride, padding, reach in zip(
            *sizes, self.stride, self.padding, self._reaches(), strict=True
        ):
            least = (size - 1) * stride - 2 * padding + reach + 1
            if not least <= wanted < least + stride:
                raise ValueError(
                    f"an output size of {wanted} is not in [{least}, {least + stride})"
                )
            extra.append(wanted - least)
        return tuple(extra)


class Conv1d(_Convolution):
    """A learnt convolution over ([batch,] channels, length)."""

    _rank, _operator = 1, F.conv1d


class Conv2d(_Convolution):
    """A learnt convolution over ([batch,] channels, height, width)."""

    _rank, _operator = 2, F.conv2d


class Conv3d(_Convolution):
    """A learnt convolution over ([batch,] channels, depth, height, width)."""

    _rank, _operator = 3, F.conv3d


class ConvTranspose1d(_TransposedConvolution):
    """The transpose of `Conv1d`, which enlarges by `stride`."""

    _rank, _operator = 1, F.conv_transpose1d


class ConvTranspose2d(_TransposedConvolution):
    """The transpose of `Conv2d`, which enlarges by `stride`."""

    _rank, _operator = 2, F.conv_transpose2d


class ConvTranspose3d(_TransposedConvolution):
    """The transpose of `Conv3d`, which enlarges by `stride`."""

    _rank, _operator = 3, F.conv_transpose3d
