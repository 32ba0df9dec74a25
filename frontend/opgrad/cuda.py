"""The GPU: whether there is one, waiting for it, and its memory."""

from opgrad import _compat
from opgrad_runtime.base.backends import CUDA as _CUDA
from opgrad_runtime.base.backends import Device as _Device
from opgrad_runtime.tensor.generators import default_generator as _default_generator

__all__ = [
    "current_device",
    "device_count",
    "empty_cache",
    "get_device_name",
    "is_available",
    "manual_seed",
    "manual_seed_all",
    "memory_allocated",
    "memory_reserved",
    "set_device",
    "synchronize",
]


def is_available() -> bool:
    """Whether CuPy loads and finds a GPU."""
    try:
        _CUDA.load()
    except RuntimeError:
        return False
    return True


def device_count() -> int:
    """How many GPUs this process can use: 1 or 0. `CUDA_VISIBLE_DEVICES` chooses which."""
    return int(is_available())


def current_device() -> int:
    """The index of the GPU in use, which is 0."""
    _CUDA.load()
    return 0


def set_device(device: _Device | str | int) -> None:
    """Check that `device` is the GPU in use."""
    _CUDA.named(device)
    _CUDA.load()


def get_device_name(device: _Device | str | int | None = None) -> str:
    """The GPU's model."""
    _CUDA.named(device)
    return str(_CUDA.load().cuda.runtime.getDeviceProperties(0)["name"].decode())


def synchronize(device: _Device | str | int | None = None) -> None:
    """Wait until the GPU has finished all that it was given."""
    _CUDA.named(device)
    _CUDA.load().cuda.runtime.deviceSynchronize()


def manual_seed(seed: int) -> None:
    """Seed the generator that all devices share, if there is a GPU."""
    if is_available():
        _default_generator.manual_seed(seed)


def manual_seed_all(seed: int) -> None:
    """The same as `manual_seed`."""
    manual_seed(seed)


def empty_cache() -> None:
    """Hand the memory that no tensor uses back to the driver."""
    if _CUDA.xp is not None:
        _CUDA.xp.get_default_memory_pool().free_all_blocks()


def memory_allocated(device: _Device | str | int | None = None) -> int:
    """The bytes of GPU memory that CuPy's arrays, and so tensors, occupy."""
    _CUDA.named(device)
    return 0 if _CUDA.xp is None else int(_CUDA.xp.get_default_memory_pool().used_bytes())


def memory_reserved(device: _Device | str | int | None = None) -> int:
    """The bytes of GPU memory that are in use, or kept for reuse."""
    _CUDA.named(device)
    return 0 if _CUDA.xp is None else int(_CUDA.xp.get_default_memory_pool().total_bytes())


__getattr__ = _compat.getattr_of(__name__)
__path__: list[str] = []  # so that it can have submodules
