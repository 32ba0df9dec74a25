"""Seeding the default generator."""

from opgrad_runtime.generators import Generator, default_generator
from opgrad_runtime.tensor import Tensor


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
