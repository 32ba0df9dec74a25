"""What the layers share in making their parameters."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import opgrad
from opgrad.nn import init
from opgrad_modules.module import Module
from opgrad_modules.parameter import Parameter
from opgrad_runtime.base.backends import Device
from opgrad_runtime.base.dtypes import DType
from opgrad_runtime.tensor.tensor import Tensor

Place: TypeAlias = Device | str | None
Precision: TypeAlias = DType | None
# None if an option leaves it out. `Any` spares users a check for None where they know the options.
OptionalParameter: TypeAlias = Parameter | Any
OptionalBuffer: TypeAlias = Tensor | Any


def add_parameters(
    module: Module, device: Place, dtype: Precision, **shapes: Sequence[int] | None
) -> None:
    """Register an unfilled parameter of each shape, or None for None."""
    for name, shape in shapes.items():
        data = None if shape is None else opgrad.empty(shape, device=device, dtype=dtype)
        module.register_parameter(name, None if data is None else Parameter(data))


def fill_uniformly(tensors: Iterable[Tensor | None], fan: int) -> None:
    bound = fan**-0.5 if fan else 0.0
    for tensor in tensors:
        if tensor is not None:
            init.uniform_(tensor, -bound, bound)
