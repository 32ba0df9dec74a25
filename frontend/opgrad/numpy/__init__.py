"""NumPy's names, meanings and dtypes, on arrays that are tensors."""

from typing import TYPE_CHECKING, Any

import numpy as _numpy

from opgrad.numpy import fft as fft
from opgrad.numpy import linalg as linalg
from opgrad.numpy import random as random
from opgrad.numpy._array import ndarray as ndarray
from opgrad.numpy._grids import c_ as c_
from opgrad.numpy._grids import mgrid as mgrid
from opgrad.numpy._grids import ogrid as ogrid
from opgrad.numpy._grids import r_ as r_
from opgrad.numpy._namespace import make_importable as _make_importable
from opgrad.numpy._namespace import mirror as _mirror
from opgrad.numpy._namespace import ufunc as ufunc
from opgrad.numpy._vectorize import vectorize as vectorize

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...


_mirror(globals(), _numpy)
_make_importable(_numpy.lib, _numpy.polynomial)
