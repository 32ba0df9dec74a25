"""Everything that generated code takes from the runtime."""

import operator
import types
from functools import lru_cache

import numpy
from numpy import asarray, ndarray

import opgrad_runtime.methods  # noqa: F401 (it completes Tensor)
from opgrad_runtime.arrays.pointwise import broadcast_passes
from opgrad_runtime.arrays.policy import FLOATS as LOOP_DTYPES
from opgrad_runtime.arrays.policy import limits as LIMITS
from opgrad_runtime.arrays.sums import summed_to
from opgrad_runtime.autograd.derivative import (
    Derivative,
    ForwardMode,
    NoDerivative,
    ReverseMode,
    SavedValues,
    conjugate,
    left_out,
    no_forward_mode,
    not_implemented,
    or_zeros,
)
from opgrad_runtime.autograd.direct_writes import direct_operands, update_directly
from opgrad_runtime.autograd.prepared import Preparation
from opgrad_runtime.autograd.writes import preserved, update, write_out
from opgrad_runtime.base.backends import CPU, Device
from opgrad_runtime.base.dtypes import (
    BOOL,
    DTYPES,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT64,
    NAMED,
    DType,
    complex_of,
    real_of,
)
from opgrad_runtime.base.graph import LISTED, NO_EDGE, ONE_SAVED, Node
from opgrad_runtime.base.lazy import LazyModule
from opgrad_runtime.base.memory import is_view_of
from opgrad_runtime.base.patterns import Pattern, reduced_shape
from opgrad_runtime.base.scalar_functions import ScalarFunction
from opgrad_runtime.base.state import clock, default_float, quiet, state
from opgrad_runtime.dispatcher import dispatch, dispatch_in_scope
from opgrad_runtime.kernels.shape.views import outer_ufunc
from opgrad_runtime.operators.lists import all_of_dtype, any_dispatched, holds
from opgrad_runtime.operators.operator import Kernel, Operator, Promotion, ShapeRule, Traits, named
from opgrad_runtime.operators.widening import all_half, widened
from opgrad_runtime.tensor.arguments import OPERANDS, overloaded, refusing_numbers
from opgrad_runtime.tensor.captures import is_opaque
from opgrad_runtime.tensor.generators import Generator
from opgrad_runtime.tensor.overrides import Overridden, inert_types, overriding, plain_types
from opgrad_runtime.tensor.promotion import LITERALS, cached_constant
from opgrad_runtime.tensor.python_operators import call_operator, is_unusual
from opgrad_runtime.tensor.tensor import Tensor, new
from opgrad_runtime.tensor.tensor import wrap as wrap_payload
from opgrad_runtime.tensor.views import become_view, link_view
from opgrad_runtime.transforms import batching
from opgrad_runtime.transforms.differences import FiniteDifferences
from opgrad_runtime.transforms.transposed import Transposed

cached = lru_cache(maxsize=256)
# Python finds a name here five times quicker than in `numpy`, which has a `__getattr__`.
NUMPY = types.ModuleType("numpy")
vars(NUMPY).update({name: each for name, each in vars(numpy).items() if name[0] != "_"})

__all__ = [
    "BOOL",
    "CPU",
    "DTYPES",
    "FLOAT16",
    "FLOAT32",
    "FLOAT64",
    "INT64",
    "LIMITS",
    "LISTED",
    "LITERALS",
    "LOOP_DTYPES",
    "NAMED",
    "NO_EDGE",
    "NUMPY",
    "ONE_SAVED",
    "OPERANDS",
    "DType",
    "Derivative",
    "Device",
    "FiniteDifferences",
    "ForwardMode",
    "Generator",
    "Kernel",
    "LazyModule",
    "NoDerivative",
    "Node",
    "Operator",
    "Overridden",
    "Pattern",
    "Preparation",
    "Promotion",
    "ReverseMode",
    "SavedValues",
    "ScalarFunction",
    "ShapeRule",
    "Tensor",
    "Traits",
    "Transposed",
    "all_half",
    "all_of_dtype",
    "any_dispatched",
    "asarray",
    "batching",
    "become_view",
    "broadcast_passes",
    "cached",
    "cached_constant",
    "call_operator",
    "clock",
    "complex_of",
    "conjugate",
    "default_float",
    "direct_operands",
    "dispatch",
    "dispatch_in_scope",
    "holds",
    "inert_types",
    "is_opaque",
    "is_unusual",
    "is_view_of",
    "left_out",
    "link_view",
    "named",
    "ndarray",
    "new",
    "no_forward_mode",
    "not_implemented",
    "operator",
    "or_zeros",
    "outer_ufunc",
    "overloaded",
    "overriding",
    "plain_types",
    "preserved",
    "quiet",
    "real_of",
    "reduced_shape",
    "refusing_numbers",
    "state",
    "summed_to",
    "update",
    "update_directly",
    "widened",
    "wrap_payload",
    "write_out",
]
