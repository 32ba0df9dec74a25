"""The names of `opgrad` that are not operators."""

from math import e, inf, nan, pi

from opgrad._conversion import asarray, from_dlpack
from opgrad._dtypes import (
    can_cast,
    finfo,
    get_default_dtype,
    iinfo,
    is_complex,
    is_floating_point,
    is_tensor,
    promote_types,
    result_type,
    set_default_dtype,
)
from opgrad._grad_mode import (
    detach,
    enable_grad,
    inference_mode,
    is_anomaly_enabled,
    is_grad_enabled,
    no_grad,
    set_grad_enabled,
)
from opgrad._protocols import install as _serve_numpy
from opgrad._saving import load, save
from opgrad._shapes import broadcast_shapes
from opgrad._switches import (
    are_deterministic_algorithms_enabled,
    get_float32_matmul_precision,
    set_float32_matmul_precision,
    use_deterministic_algorithms,
)
from opgrad.random import get_rng_state, initial_seed, manual_seed, seed, set_rng_state
from opgrad_runtime.arrays.policy import compiled_kernels
from opgrad_runtime.arrays.threads import get_num_threads, set_num_threads
from opgrad_runtime.base.backends import Device as device
from opgrad_runtime.base.dtypes import NAMED
from opgrad_runtime.base.dtypes import DType as dtype
from opgrad_runtime.base.layouts import Layout as layout
from opgrad_runtime.base.layouts import MemoryFormat as memory_format
from opgrad_runtime.base.layouts import (
    channels_last,
    channels_last_3d,
    contiguous_format,
    preserve_format,
    sparse_coo,
    strided,
)
from opgrad_runtime.methods.printing import set_printoptions
from opgrad_runtime.methods.tensor_types import tensor_type
from opgrad_runtime.tensor.arguments import from_numpy
from opgrad_runtime.tensor.creation import as_tensor, tensor
from opgrad_runtime.tensor.generators import Generator, default_generator
from opgrad_runtime.tensor.tensor import Size, Tensor

_serve_numpy()

newaxis = None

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

BoolTensor = tensor_type("BoolTensor")
ByteTensor = tensor_type("ByteTensor")
CharTensor = tensor_type("CharTensor")
ShortTensor = tensor_type("ShortTensor")
IntTensor = tensor_type("IntTensor")
LongTensor = tensor_type("LongTensor")
HalfTensor = tensor_type("HalfTensor")
FloatTensor = tensor_type("FloatTensor")
DoubleTensor = tensor_type("DoubleTensor")

__all__ = [
    "BoolTensor",
    "ByteTensor",
    "CharTensor",
    "DoubleTensor",
    "FloatTensor",
    "Generator",
    "HalfTensor",
    "IntTensor",
    "LongTensor",
    "ShortTensor",
    "Size",
    "Tensor",
    "are_deterministic_algorithms_enabled",
    "as_tensor",
    "asarray",
    "bool",
    "broadcast_shapes",
    "can_cast",
    "cdouble",
    "cfloat",
    "channels_last",
    "channels_last_3d",
    "compiled_kernels",
    "complex64",
    "complex128",
    "contiguous_format",
    "default_generator",
    "detach",
    "device",
    "double",
    "dtype",
    "e",
    "enable_grad",
    "finfo",
    "float",
    "float16",
    "float32",
    "float64",
    "from_dlpack",
    "from_numpy",
    "get_default_dtype",
    "get_float32_matmul_precision",
    "get_num_threads",
    "get_rng_state",
    "half",
    "iinfo",
    "inf",
    "inference_mode",
    "initial_seed",
    "int",
    "int8",
    "int16",
    "int32",
    "int64",
    "is_anomaly_enabled",
    "is_complex",
    "is_floating_point",
    "is_grad_enabled",
    "is_tensor",
    "layout",
    "load",
    "long",
    "manual_seed",
    "memory_format",
    "nan",
    "newaxis",
    "no_grad",
    "pi",
    "preserve_format",
    "promote_types",
    "result_type",
    "save",
    "seed",
    "set_default_dtype",
    "set_float32_matmul_precision",
    "set_grad_enabled",
    "set_num_threads",
    "set_printoptions",
    "set_rng_state",
    "short",
    "sparse_coo",
    "strided",
    "tensor",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "use_deterministic_algorithms",
]
