"""Mixed precision, switched off. Switching it on is refused, as it would change results."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable
from typing import Any

from opgrad import cuda


def _check_off(name: str, device: str, enabled: bool) -> None:
    if not enabled:
        return
    if device == "cpu" or (device == "cuda" and cuda.is_available()):
        raise NotImplementedError(f"opgrad has no mixed precision: give {name} `enabled=False`")
    warnings.warn(f"{name} is off, as there is no {device} device", stacklevel=3)


class autocast(contextlib.ContextDecorator):
    """A block or a decorator that changes nothing."""

    def __init__(
        self,
        device_type: str,
        dtype: Any = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        _check_off("autocast", device_type, enabled)

    def __enter__(self) -> autocast:
        return self

    def __exit__(self, *details: object) -> None:
        pass


class CudaAutocast(autocast):
    def __init__(self, enabled: bool = True, dtype: Any = None, cache_enabled: bool = True) -> None:
        super().__init__("cuda", dtype, enabled)


class GradScaler:
    """A scaler whose scale is always 1."""

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 65536.0,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        _check_off("GradScaler", str(device), enabled)

    def scale(self, outputs: Any) -> Any:
        return outputs

    def unscale_(self, optimizer: Any) -> None:
        pass

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        return optimizer.step(*args, **kwargs)

    def update(self, new_scale: Any = None) -> None:
        pass

    def get_scale(self) -> float:
        return 1.0

    def is_enabled(self) -> bool:
        return False

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        pass


class CudaGradScaler(GradScaler):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("cuda", *args, **kwargs)


def unchanged(function: Callable[..., Any] | None = None, *_: Any, **options: Any) -> Any:
    """A decorator that changes nothing, with or without options."""
    return unchanged if function is None else function
