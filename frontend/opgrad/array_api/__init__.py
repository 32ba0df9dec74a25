"""The array API standard's namespace for tensors. Its arrays are those of `opgrad.numpy`."""

from typing import TYPE_CHECKING, Any

from opgrad import numpy as _numpy
from opgrad.array_api import _functions, fft, linalg, special
from opgrad.array_api._inspection import DTYPES as _DTYPES
from opgrad.array_api._inspection import Info as __array_namespace_info__  # noqa: F401

VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
__array_api_version__ = VERSIONS[-1]
__all__ = ["fft", "linalg", "special"]

# NumPy's functions of these names follow the standard.
_AS_IN_NUMPY = """abs acos acosh add all any arange argmax argmin asarray asin asinh astype atan
    atan2 atanh bitwise_and bitwise_invert bitwise_left_shift bitwise_or bitwise_right_shift
    bitwise_xor broadcast_arrays broadcast_shapes broadcast_to ceil concat conj copysign cos cosh
    count_nonzero cumulative_prod cumulative_sum diff divide e empty empty_like equal exp
    expand_dims expm1 eye flip floor floor_divide from_dlpack full full_like greater greater_equal
    hypot imag inf isfinite isin isinf isnan less less_equal linspace log log10 log1p log2 logaddexp
    logical_and logical_not logical_or logical_xor matmul matrix_transpose max maximum mean meshgrid
    min minimum moveaxis multiply nan negative newaxis nextafter nonzero not_equal ones ones_like
    permute_dims pi positive pow prod real reciprocal remainder repeat reshape roll round
    searchsorted sign signbit sin sinh sqrt square squeeze stack std subtract sum take
    take_along_axis tan tanh tensordot tile tril triu trunc unique_all unique_counts unique_inverse
    unique_values unstack var where zeros zeros_like"""

vecdot = _numpy.linalg.vecdot
globals().update(_DTYPES)
globals().update({name: getattr(_numpy, name) for name in _AS_IN_NUMPY.split()})
globals().update({name: getattr(_functions, name) for name in _functions.__all__})

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
