"""Every name that opgrad has only for programs written for PyTorch, by module."""

from __future__ import annotations

import contextlib
import os
from typing import IO, Any, NoReturn

from opgrad._compat.refusals import AbsentDType, refused
from opgrad_runtime.base.backends import Device
from opgrad_runtime.base.layouts import Layout

FOLLOWED_VERSION = "2.13.0+opgrad"


class Ref(str):
    """`module:name` of a value, which is imported on first use."""


def _from(module: str, names: str = "", **renamed: str) -> dict[str, Any]:
    pairs = {name: name for name in names.split()} | renamed
    return {name: Ref(f"opgrad{module}:{source}") for name, source in pairs.items()}


def _false(*args: Any, **kwargs: Any) -> bool:
    return False


def _nothing(*args: Any, **kwargs: Any) -> None:
    return None


def _absent(**more: Any) -> dict[str, Any]:
    return {"is_available": _false, "is_built": _false, **more}


def _no_block(*args: Any, **kwargs: Any) -> contextlib.nullcontext[None]:
    return contextlib.nullcontext()


def _decorator(*args: Any, **kwargs: Any) -> Any:
    return lambda function: function


def _refuse_library(path: Any) -> NoReturn:
    raise OSError(f"opgrad cannot load {path}, which was built for PyTorch")


def _cache_folder() -> str:
    cache = os.environ.get("XDG_CACHE_HOME", "~/.cache")
    return os.path.expanduser(os.environ.get("TORCH_HOME", os.path.join(cache, "torch")))


_UNCHANGED = Ref("opgrad._compat.amp:unchanged")
_DTYPE_SIZES = {"bfloat16": 2, "complex32": 4, "float8_e4m3fn": 1, "float8_e5m2": 1}
_DTYPE_SIZES |= {"qint8": 1, "quint8": 1, "qint32": 4}
_INITIALISERS = """constant dirac eye kaiming_normal kaiming_uniform normal orthogonal sparse
    uniform xavier_normal xavier_uniform"""
_NO_SCRIPT = "nothing is scripted; save the state_dict()"
_NO_PROFILER = "use cProfile"
_NO_HUB = "download the file, and pass it to load()"
_COMPILER = {
    **dict.fromkeys(["is_compiling", "is_dynamo_compiling", "is_exporting"], _false),
    **dict.fromkeys(["allow_in_graph", "disable", "assume_constant_result"], _UNCHANGED),
}
_SCALING = dict.fromkeys(["custom_fwd", "custom_bwd"], _UNCHANGED)
_PROFILER = {"record_function": _no_block, **refused(_NO_PROFILER, "profile")}

# Further names in modules that have a file. Their `__getattr__` is `_compat.getattr_of`.
ADDED: dict[str, dict[str, Any]] = {
    "": {
        **{name: AbsentDType(name, size) for name, size in _DTYPE_SIZES.items()},
        **{name: Layout(name) for name in ("sparse_csr", "sparse_csc", "sparse_bsr", "sparse_bsc")},
        **refused("use sparse_coo_tensor", "sparse_csr_tensor", "sparse_csc_tensor"),
        **refused("use another dtype", "BFloat16Tensor"),
        **_from("._compat.amp", "autocast GradScaler"),
        **_from("._compat.small", "set_default_tensor_type", _assert="check"),
        **_from("._compat.small", _check="require"),
        **_from("._compat.devices", "get_default_device set_default_device"),
        **_from("._compat.older", "chain_matmul frombuffer qr triangular_solve"),
        "is_autocast_enabled": _false,
        "set_flush_denormal": _false,  # which says that it is not supported
        "set_num_interop_threads": _nothing,  # operators never run side by side
    },
    "cuda": {
        **_from("._compat.devices", "is_initialized"),
        **refused(
            "use tensor(..., device='cuda')",
            *(f"{kind}Tensor" for kind in ("Half", "Float", "Double", "Long", "Int", "Byte")),
        ),
        **refused("call synchronize(), and read the clock", "Event", "Stream"),
        "is_bf16_supported": _false,
    },
    "library": {"register_fake": _decorator},  # shapes are declared
    "nn": _from("._compat.devices", "DataParallel")
    | refused("use BatchNorm2d or its like, which normalises by process", "SyncBatchNorm"),
    "nn.functional": _from("._compat.older", "upsample_bilinear upsample_nearest"),
    "nn.init": {name: Ref(f"opgrad.nn.init:{name}_") for name in _INITIALISERS.split()},
    "nn.modules": {"*": "opgrad.nn"},
    "nn.parallel": _from("._compat.devices", "DataParallel"),
    "nn.utils": _from("._compat.older", "skip_init")
    | _from(".nn.utils", clip_grad_norm="clip_grad_norm_"),
    "ops": {"load_library": _refuse_library},
    "optim": refused("use Adam or AdamW", "Muon", "SparseAdam"),
    "sparse": _from("._compat.small", "HalfTensor FloatTensor DoubleTensor LongTensor"),
}

# The files that PyTorch's layers are in. Each of them gives all layers.
_LAYER_FILES = """activation adaptive batchnorm channelshuffle container conv distance dropout
    flatten fold instancenorm linear loss normalization padding pixelshuffle pooling rnn sparse
    transformer upsampling"""
_OPTIMISER_FILES = "adadelta adagrad adam adamax adamw asgd lbfgs nadam radam rmsprop rprop sgd"
_PRIVATE_LAYERS = {
    "batchnorm": _from(".nn._normalisation", "_BatchNorm", _NormBase="_Tracking"),
    "instancenorm": _from(".nn._normalisation", "_InstanceNorm"),
    "conv": _from("._compat.layers", "_ConvNd"),
    "linear": _from(".nn", NonDynamicallyQuantizableLinear="Linear"),
    "loss": _from("._compat.layers", "_Loss _WeightedLoss"),
}

# Modules without a file. The name `*` gives them all that another module has.
MODULES: dict[str, dict[str, Any]] = {
    "_C": {
        **_from(".linalg", _LinAlgError="LinAlgError"),
        **_from("._compat.small", "DispatchKey DispatchKeySet"),
        "_get_tracing_state": _nothing,
        "_log_api_usage_once": _nothing,
        "DisableTorchFunctionSubclass": Ref("opgrad_runtime.tensor.overrides:disabled"),
    },
    "_custom_ops": {},
    "_dynamo": _COMPILER,
    "_dynamo.utils": {"is_compile_supported": _false},
    "_jit_internal": {"*": "opgrad._compat.jit"},
    "accelerator": {
        **_from("._compat.devices", "current_accelerator"),
        **_from(".cuda", "is_available device_count synchronize empty_cache"),
        **_from(".cuda", current_device_index="current_device", set_device_index="set_device"),
    },
    "amp": _from("._compat.amp", "autocast GradScaler") | _SCALING,
    "ao": {},
    "ao.quantization": _from(".nn", QuantStub="Identity", DeQuantStub="Identity")
    | refused("it has no quantised tensors", "prepare", "convert", "quantize_dynamic"),
    "autograd.grad_mode": _from("", "enable_grad inference_mode no_grad set_grad_enabled"),
    "autograd.profiler": _PROFILER,
    "backends.cuda": {"is_built": Ref("opgrad.cuda:is_available")},
    "backends.cuda.matmul": {"allow_tf32": False},
    "backends.cudnn": _absent(
        version=_nothing,
        flags=_no_block,
        enabled=True,
        benchmark=False,
        deterministic=False,
        allow_tf32=True,
    ),
    "backends.mkl": _absent(),
    "backends.mkldnn": _absent(),
    "backends.mps": _absent(),
    "compiler": _COMPILER,
    "cuda.amp": _SCALING
    | _from("._compat.amp", autocast="CudaAutocast", GradScaler="CudaGradScaler"),
    "export": refused("it does not export PyTorch's programs", "export", "save", "load"),
    "fx": refused("it has no symbolic tracer", "symbolic_trace", "GraphModule", "Proxy", "Tracer")
    | {"wrap": _UNCHANGED},
    "hub": refused(_NO_HUB, "load", "load_state_dict_from_url", "download_url_to_file")
    | {"_get_torch_home": _cache_folder},
    "jit": {"*": "opgrad._compat.jit", **refused(_NO_SCRIPT, "save", "load", "ScriptFunction")},
    "jit.annotations": {f"BroadcastingList{count}": list for count in (1, 2, 3)},
    "mps": _absent(),
    "multiprocessing": {"*": "multiprocessing", **_from("._compat.processes", "spawn")},
    **{
        f"nn.modules.{name}": {"*": "opgrad.nn", **_PRIVATE_LAYERS.get(name, {})}
        for name in _LAYER_FILES.split()
    },
    "nn.modules.utils": _from("._compat.layers", "_ntuple _single _pair _triple _quadruple"),
    "nn.attention": {"sdpa_kernel": _no_block, **_from("._compat.small", "SDPBackend")},
    "nn.utils.clip_grad": _from(".nn.utils", "clip_grad_norm_ clip_grad_value_"),
    "nn.utils.convert_parameters": _from(".nn.utils", "parameters_to_vector vector_to_parameters"),
    "nn.common_types": {
        f"_size_{count}_t": int | tuple[int, ...] for count in ("any", 1, 2, 3, 4, 5, 6)
    },
    "onnx": {
        **refused("it does not write ONNX", "export"),
        "is_in_onnx_export": _false,
        "register_custom_op_symbolic": _nothing,
    },
    "onnx.symbolic_helper": {"parse_args": _decorator},
    "onnx.symbolic_opset11": {},
    **{f"optim.{name}": {"*": "opgrad.optim"} for name in _OPTIMISER_FILES.split()},
    "overrides": _from(
        "._compat.small",
        "handle_torch_function has_torch_function has_torch_function_variadic is_tensor_like",
        has_torch_function_unary="has_torch_function_variadic",
    )
    | refused("subclass Tensor, and define __torch_function__", "TorchFunctionMode"),
    "profiler": _PROFILER | refused(_NO_PROFILER, "schedule", "tensorboard_trace_handler"),
    "quasirandom": _from("._compat.quasirandom", "SobolEngine"),
    "serialization": {
        **_from("", "load save"),
        # `load` runs no code from a file whatever these allow, and names any class that it meets.
        "safe_globals": _no_block,
        "add_safe_globals": _nothing,
        "MAP_LOCATION": Device | str | None,
    },
    "types": {
        **_from("", "Tensor", _dtype="dtype", _device="device", _layout="layout"),
        "Number": bool | int | float,
        "Device": Device | str | int | None,
        "FileLike": str | os.PathLike[str] | IO[bytes],
        "_size": tuple[int, ...] | list[int],
        "_int": int,
        "_float": float,
        "_bool": bool,
    },
    "utils._pytree": _from("._compat.small", "tree_leaves tree_map tree_unflatten")
    | _from("._trees", tree_flatten="flatten"),
    "utils.cpp_extension": refused("declare the operator in YAML", "load", "load_inline"),
    "utils.model_zoo": refused(_NO_HUB, "load_url")
    | _from("._compat.small", tqdm="SilentProgress"),
    "version": {"__version__": FOLLOWED_VERSION, "cuda": None, "hip": None},
    "xpu": _absent(),
}
