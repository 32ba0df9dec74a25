"""Seeding the default generator."""

from opgrad_runtime.generators import Generator, default_generator


def manual_seed(seed: int) -> Generator:
    """Make the random operators repeatable."""
    return default_generator.manual_seed(seed)


def seed() -> int:
    """Reseed the random operators from the system's entropy, and return the seed."""
    return default_generator.seed()


def initial_seed() -> int:
    """The seed that the random operators started from."""
    return default_generator.initial_seed()
