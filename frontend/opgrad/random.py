"""Seeding the default generator."""

import contextlib
from collections.abc import Iterator
from typing import Any

from opgrad_runtime.tensor.generators import Generator, default_generator
from opgrad_runtime.tensor.tensor import Tensor

__all__ = ["fork_rng", "get_rng_state", "initial_seed", "manual_seed", "seed", "set_rng_state"]
__dir__ = __all__.copy


def manual_seed(seed: int) -> Generator:
    """Make the random operators repeatable."""
    return default_generator.manual_seed(seed)


def seed() -> int:
    """Reseed the random operators from the system's entropy, and return the seed."""
    return default_generator.seed()


def initial_seed() -> int:
    """The seed that the random operators started from."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """Where the random operators stand in their stream, as a tensor of bytes."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Make the random operators go on from where `get_rng_state` was called."""
    default_generator.set_state(new_state)


@contextlib.contextmanager
def fork_rng(devices: Any = None, enabled: bool = True) -> Iterator[None]:
    """Put the generator back after this block. All devices share it, whatever `devices` says."""
    before = get_rng_state()
    try:
        yield
    finally:
        if enabled:
            set_rng_state(before)
