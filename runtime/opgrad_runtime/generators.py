"""Seeded sources of random numbers."""

from __future__ import annotations

import operator
import os
from typing import TYPE_CHECKING, Self

from opgrad_runtime.backends import Device

if TYPE_CHECKING:
    import numpy as np


class Generator:
    """A stream of random numbers. Unless seeded, it starts from the system's entropy."""

    def __init__(self, device: str | Device = "cpu") -> None:
        self.device = Device(device)
        self.seed()

    def manual_seed(self, seed: int) -> Self:
        self._seed = operator.index(seed) % 2**64
        self._source: np.random.Generator | None = None
        return self

    def seed(self) -> int:
        """Reseed from the system's entropy, and return the seed."""
        return self.manual_seed(int.from_bytes(os.urandom(7)))._seed

    def initial_seed(self) -> int:
        return self._seed


default_generator = Generator()


def source_of(generator: Generator | None) -> np.random.Generator:
    """The NumPy generator that a kernel draws from."""
    generator = generator or default_generator
    if generator._source is None:
        from numpy.random import default_rng  # a tenth of NumPy's import time

        generator._source = default_rng(generator._seed)
    return generator._source
