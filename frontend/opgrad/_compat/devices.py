"""Code that is written for any accelerator, or for several. opgrad has at most one GPU."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from opgrad import cuda
from opgrad._trees import map_leaves
from opgrad_modules.module import Module
from opgrad_runtime.base.backends import CUDA, Device
from opgrad_runtime.base.state import state
from opgrad_runtime.tensor.tensor import Tensor


def current_accelerator(check_available: bool = False) -> Device | None:
    """The GPU, or None if there is none."""
    return Device("cuda") if cuda.is_available() else None


def set_default_device(device: Device | str | int | None) -> None:
    """Choose where this thread's factories make tensors. `with device(...)` does so for a block."""
    name = f"cuda:{device}" if isinstance(device, int) else device
    state.default_device = None if name is None else Device(name)


def get_default_device() -> Device:
    """Where this thread's factories make tensors."""
    return state.default_device or Device("cpu")


def is_initialized() -> bool:
    """Whether the GPU has been used."""
    return CUDA.xp is not None


class DataParallel(Module):
    """Calls `module`, on the GPU if there is one. There is no second device to share a batch."""

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[Any] | None = None,
        output_device: Any = None,
        dim: int = 0,
    ) -> None:
        super().__init__()
        self.device_ids = list(device_ids or [0]) if cuda.is_available() else []
        for each in self.device_ids:
            module.cuda(each)
        self.module, self.dim = module, dim

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if self.device_ids:
            move = lambda x: x.cuda() if isinstance(x, Tensor) else x  # noqa: E731
            inputs, kwargs = map_leaves(move, (inputs, kwargs))
        return self.module(*inputs, **kwargs)
