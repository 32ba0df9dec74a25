"""Where a tensor's elements live, and the tag that says whether it needs the dispatcher."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from opgrad_runtime.base.dtypes import ArrayDType
from opgrad_runtime.base.state import state, tick

if TYPE_CHECKING:
    from opgrad_runtime.transforms.level import Level

Shape: TypeAlias = tuple[int, ...]

# The bits of a tag's key. With none, a tensor is dense, on the CPU, in no transform and up to
# date. Python tests False quicker than 0.
PLAIN, FOREIGN, WRAPPED, STALE = False, 1, 2, 4
SHARED_AUTOGRAD_KEY = "AutogradOther"


class Device:
    """A place for tensors, such as `device("cpu")` or `device("meta")`."""

    __slots__ = ("index", "type")
    type: str
    index: int | None

    def __init__(self, type: str | Device, index: int | None = None) -> None:
        name, colon, number = str(type).partition(":")
        if name not in DEVICES or (colon and not number.isdecimal()):
            raise RuntimeError(f"{type!r} is not a device; there are {', '.join(DEVICES)}")
        self.type, self.index = name, int(number) if colon else index
        if name == "cuda" and self.index not in (None, 0):
            raise RuntimeError(
                f"there is no device {self}: a process uses one GPU, cuda:0, "
                "which CUDA_VISIBLE_DEVICES chooses"
            )

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type={self.type!r}{index})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __enter__(self) -> Device:
        """Make this the thread's default device for a block."""
        state.outer_devices += (state.default_device,)
        state.default_device = self
        return self

    def __exit__(self, *details: object) -> None:
        outer = state.outer_devices
        state.default_device, state.outer_devices = outer[-1], outer[:-1]


class Spec:
    """A shape and a dtype without elements: the payload of meta and batched tensors."""

    __slots__ = ("__weakref__", "dtype", "ndim", "shape")

    def __init__(self, shape: Shape, dtype: ArrayDType) -> None:
        self.shape, self.dtype, self.ndim = shape, dtype, len(shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class DispatchTag:
    """Says whether a tensor needs the dispatcher: its `key` bits, and its `level` if it has one.

    Many tensors share one tag, so that a single store can take them all off the fast path.
    `born` is the clock's time when the tag was made.
    """

    __slots__ = ("born", "key", "level")

    def __init__(self, key: int, level: Level | None = None, born: int = 0) -> None:
        self.key, self.level, self.born = key, level, born or tick()


class Backend:
    """A kind of payload. Every payload has `shape`, `ndim`, `size` and a NumPy `dtype`."""

    # Runs a scalar function as one fused loop, or gives None if it does not apply. It takes the
    # arguments of `arrays.pointwise.run`, and is registered by `arrays.backends`.
    run_fused: Callable[..., list[Any] | None] | None = None
    always_fuses = False  # whether such a loop replaces a pointwise kernel at every size

    def __init__(
        self,
        name: str,
        device: str,
        payload: type | None,
        xp: ModuleType | None = None,
        *,
        own_autograd_key: bool = False,
    ) -> None:
        self.name, self.xp = name, xp
        self.autograd_key = f"Autograd{name}" if own_autograd_key else SHARED_AUTOGRAD_KEY
        self.tag = DispatchTag(PLAIN if payload is np.ndarray else FOREIGN)
        BACKENDS[name] = self
        DEVICES.setdefault(device, self)
        self.device = Device(device)
        if payload is not None:
            PAYLOADS[payload] = self

    def load(self) -> Any:
        """The array module that this backend's kernels take as `xp`."""
        return self.xp or np

    def receive(self, payload: Any) -> Any:
        """A copy of a dense payload of any backend, in this one."""
        if self.xp is None:
            return Spec(payload.shape, payload.dtype)
        return self.xp.array(backend_of(payload).to_host(payload))

    def to_host(self, payload: Any) -> np.ndarray[Any, Any]:
        if self.xp is None:
            raise NotImplementedError(f"a {self.name} tensor has no dense elements to read")
        return np.asarray(payload)

    def assign(self, target: Any, source: Any) -> None:
        """Copy one payload's elements into another, which it may overlap."""
        target[...] = source

    def place(self, result: Any) -> Any:
        """A kernel's result, with anything that it left on the host moved to this backend."""
        return result

    def advice(self, keys: Collection[str]) -> str:
        """What to add to the error for an operator that has kernels only for `keys`."""
        return ""


class CudaBackend(Backend):
    """Its `xp` is None until the first use, which loads CuPy."""

    always_fuses = True
    loader: Callable[[], Any]  # gives `xp`; registered by `arrays.backends`

    def __init__(self) -> None:
        super().__init__("CUDA", "cuda", None, own_autograd_key=True)
        self.device = Device("cuda", 0)

    def load(self) -> Any:
        if self.xp is None:
            self.xp = self.loader()
            PAYLOADS[self.xp.ndarray] = self
            ACCELERATORS.add(self)
        return self.xp

    def place(self, result: Any) -> Any:
        if type(result) in (tuple, list):
            return [self.place(each) for each in result]
        on_host = isinstance(result, np.ndarray | np.generic | int | float | complex)
        return self.load().asarray(result) if on_host else result

    def advice(self, keys: Collection[str]) -> str:
        return "; move the tensors with .cpu()" if CPU.name in keys else ""

    def named(self, device: Any) -> Device:
        """The GPU, given None, its index or its name."""
        found = Device("cuda", device) if device is None or type(device) is int else Device(device)
        if found.type != self.device.type:
            raise RuntimeError(f"expected a CUDA device, got {found}")
        return found

    def receive(self, payload: Any) -> Any:
        xp, source = self.load(), backend_of(payload)
        return payload.copy() if source is self else xp.array(source.to_host(payload), order="C")

    def to_host(self, payload: Any) -> np.ndarray[Any, Any]:
        return np.asarray(payload.get())

    def assign(self, target: Any, source: Any) -> None:
        self.load().assign(target, source)


BACKENDS: dict[str, Backend] = {}
DEVICES: dict[str, Backend] = {}
PAYLOADS: dict[type, Backend] = {}
# The devices loaded so far. A 0-d CPU tensor may be an argument beside their tensors.
ACCELERATORS: set[Backend] = set()
CPU = Backend("CPU", "cpu", np.ndarray, np, own_autograd_key=True)
CUDA = CudaBackend()
META = Backend("Meta", "meta", Spec, own_autograd_key=True)
SPARSE_CPU = Backend("SparseCPU", "cpu", None)


def backend_of(payload: Any) -> Backend:
    return PAYLOADS[type(payload)]


def start_epoch() -> None:
    """Give each backend a new tag, so that `born` tells later tensors from earlier ones."""
    for backend in BACKENDS.values():
        backend.tag = DispatchTag(backend.tag.key)
