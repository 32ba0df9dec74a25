"""Functions of shapes alone."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from opgrad_runtime.base import patterns
from opgrad_runtime.kernels.shape.shapes import checked
from opgrad_runtime.tensor.tensor import Size


def broadcast_shapes(*shapes: int | Sequence[int]) -> Size:
    """The shape to which tensors of the given shapes would broadcast."""
    listed = [shape if isinstance(shape, Sequence) else (shape,) for shape in shapes]
    lengths = [checked(tuple(map(operator.index, shape))) for shape in listed]
    return Size(patterns.broadcast_shapes(*lengths))
