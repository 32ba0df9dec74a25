"""The names of `opgrad` that are not operators."""

from math import e, inf, nan, pi

from opgrad._grad_mode import (
    enable_grad,
    inference_mode,
    is_anomaly_enabled,
    is_grad_enabled,
    no_grad,
    set_grad_enabled,
)
from opgrad._loading import load_ops
from opgrad._seeding import get_rng_state, initial_seed, manual_seed, seed, set_rng_state
from opgrad._shapes import broadcast_shapes
from opgrad_runtime.arguments import from_numpy
from opgrad_runtime.backends import Device as device
from opgrad_runtime.compiled.policy import compiled_kernels
from opgrad_runtime.compiled.threads import get_num_threads, set_num_threads
from opgrad_runtime.creation import as_tensor, tensor
from opgrad_runtime.dtypes import NAMED
from opgrad_runtime.dtypes import DType as dtype
from opgrad_runtime.generators import Generator, default_generator
from opgrad_runtime.tensor import Size, Tensor

bool = NAMED["bool"]
uint8, uint16, uint32, uint64 = NAMED["uint8"], NAMED["uint16"], NAMED["uint32"], NAMED["uint64"]
int8 = NAMED["int8"]
int16 = short = NAMED["int16"]
int32 = int = NAMED["int32"]
int64 = long = NAMED["int64"]
float16 = half = NAMED["float16"]
float32 = float = NAMED["float32"]
float64 = double = NAMED["float64"]
complex64 = cfloat = NAMED["complex64"]
complex128 = cdouble = NAMED["complex128"]

__all__ = [
    "Generator",
    "Size",
    "Tensor",
    "as_tensor",
    "bool",
    "broadcast_shapes",
    "cdouble",
    "cfloat",
    "compiled_kernels",
    "complex64",
    "complex128",
    "default_generator",
    "device",
    "double",
    "dtype",
    "e",
    "enable_grad",
    "float",
    "float16",
    "float32",
    "float64",
    "from_numpy",
    "get_num_threads",
    "get_rng_state",
    "half",
    "inf",
    "inference_mode",
    "initial_seed",
    "int",
    "int8",
    "int16",
    "int32",
    "int64",
    "is_anomaly_enabled",
    "is_grad_enabled",
    "load_ops",
    "long",
    "manual_seed",
    "nan",
    "no_grad",
    "pi",
    "seed",
    "set_grad_enabled",
    "set_num_threads",
    "set_rng_state",
    "short",
    "tensor",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]
