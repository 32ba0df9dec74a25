"""Dense layers."""

from __future__ import annotations

from typing import Any

from opgrad.nn import init
from opgrad.nn._weights import OptionalParameter, Place, Precision, add_parameters, fill_uniformly
from opgrad_modules.module import Module
from opgrad_modules.options import shown
from opgrad_modules.parameter import Parameter
from opgrad_ops.nn.functional import bilinear, linear, prelu
from opgrad_runtime.tensor.tensor import Tensor


class Identity(Module):
    """Returns its input. It ignores any options, so it can stand in for another layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input


class Linear(Module):
    """input @ weight.T + bias."""

    weight: Parameter
    bias: OptionalParameter

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Place = None,
        dtype: Precision = None,
    ) -> None:
        super().__init__()
        self.in_features, self.out_features = in_features, out_features
        shape = (out_features, in_features)
        add_parameters(self, device, dtype, weight=shape, bias=shape[:1] if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the parameters afresh, uniformly within 1 / sqrt(in_features) of zero."""
        fill_uniformly((self.weight, self.bias), self.in_features)

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        return f"{shown(self, 'in_features', 'out_features')}, bias={self.bias is not None}"


class Bilinear(Module):
    """input1 @ weight[k] @ input2 + bias[k] for each output k."""

    weight: Parameter
    bias: OptionalParameter

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: Place = None,
        dtype: Precision = None,
    ) -> None:
        super().__init__()
        self.in1_features, self.in2_features = in1_features, in2_features
        self.out_features = out_features
        shape = (out_features, in1_features, in2_features)
        add_parameters(self, device, dtype, weight=shape, bias=shape[:1] if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the parameters afresh, uniformly within 1 / sqrt(in1_features) of zero."""
        fill_uniformly((self.weight, self.bias), self.in1_features)

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        return bilinear(input1, input2, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = shown(self, "in1_features", "in2_features", "out_features")
        return f"{sizes}, bias={self.bias is not None}"


class PReLU(Module):
    """A leaky ReLU that learns its slope: one in all, or one for each channel."""

    weight: Parameter

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        device: Place = None,
        dtype: Precision = None,
    ) -> None:
        super().__init__()
        self.num_parameters, self.init = num_parameters, init
        add_parameters(self, device, dtype, weight=(num_parameters,))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Set every slope to `init`."""
        init.constant_(self.weight, self.init)

    def forward(self, input: Tensor) -> Tensor:
        return prelu(input, self.weight)

    def extra_repr(self) -> str:
        return shown(self, "num_parameters")
