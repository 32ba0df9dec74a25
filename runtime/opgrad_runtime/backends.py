"""Where a tensor's elements live, and the gate that sends all but plain tensors to dispatch."""

from __future__ import annotations

import math
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from opgrad_runtime.dtypes import ArrayDType
from opgrad_runtime.state import tick

if TYPE_CHECKING:
    from opgrad_runtime.levels.level import Level

Shape: TypeAlias = tuple[int, ...]

# The bits of a gate's key. A key of 0 means dense, on the CPU, in no transform and up to date.
FOREIGN, WRAPPED, STALE = 1, 2, 4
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

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type={self.type!r}{index})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


class Spec:
    """A shape and a dtype without elements: the payload of meta and batched tensors."""

    __slots__ = ("__weakref__", "dtype", "ndim", "shape")

    def __init__(self, shape: Shape, dtype: ArrayDType) -> None:
        self.shape, self.dtype, self.ndim = shape, dtype, len(shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Gate:
    """Shared by many tensors, so that one store can take them all off the fast path."""

    __slots__ = ("born", "key", "level")

    def __init__(self, key: int, level: Level | None = None) -> None:
        self.key, self.level, self.born = key, level, tick()


class Backend:
    """A kind of payload. Every payload has `shape`, `ndim`, `size` and a NumPy `dtype`."""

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
        self.gate = Gate(0 if payload is np.ndarray else FOREIGN)
        BACKENDS[name] = self
        DEVICES.setdefault(device, self)
        self.device = Device(device)
        if payload is not None:
            PAYLOADS[payload] = self

    def receive(self, payload: Any) -> Any:
        """A copy of a dense payload of any backend, in this one."""
        if self.xp is None:
            return Spec(payload.shape, payload.dtype)
        return self.xp.array(backend_of(payload).to_host(payload))

    def to_host(self, payload: Any) -> np.ndarray[Any, Any]:
        if self.xp is None:
            raise NotImplementedError(f"a {self.name} tensor has no dense elements to read")
        return np.asarray(payload)


BACKENDS: dict[str, Backend] = {}
DEVICES: dict[str, Backend] = {}
PAYLOADS: dict[type, Backend] = {}
CPU = Backend("CPU", "cpu", np.ndarray, np, own_autograd_key=True)
CUDA = Backend("CUDA", "cuda", None, own_autograd_key=True)
META = Backend("Meta", "meta", Spec, own_autograd_key=True)
SPARSE_CPU = Backend("SparseCPU", "cpu", None)


def backend_of(payload: Any) -> Backend:
    return PAYLOADS[type(payload)]


def start_epoch() -> None:
    """Give tensors made from now on a newer gate, which dates them at no cost per call."""
    for backend in BACKENDS.values():
        backend.gate = Gate(backend.gate.key)
