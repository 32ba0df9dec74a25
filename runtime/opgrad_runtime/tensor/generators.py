"""Seeded sources of random numbers."""

from __future__ import annotations

import operator
import os
import struct
from typing import Any, Self

import numpy as np

from opgrad_runtime.base.backends import Device
from opgrad_runtime.base.tracing import untraceable
from opgrad_runtime.tensor.tensor import Tensor, wrap

# The seed, PCG64's position and increment, and whether it holds a spare 32 bits, and which.
_STATE = struct.Struct("<Q16s16s?I")


class Generator:
    """A stream of random numbers. Unless seeded, it starts from the system's entropy."""

    def __init__(self, device: str | Device = "cpu") -> None:
        self.device = Device(device)
        self.seed()

    def manual_seed(self, seed: int) -> Self:
        """Restart the stream from `seed`, and return this generator."""
        untraceable("it seeds a generator")
        self._seed = operator.index(seed) % 2**64
        self._source: np.random.Generator | None = None
        return self

    def seed(self) -> int:
        """Reseed from the system's entropy, and return the seed."""
        return self.manual_seed(int.from_bytes(os.urandom(7)))._seed

    def initial_seed(self) -> int:
        """The seed that the stream started from."""
        return self._seed

    def get_state(self) -> Tensor:
        """The seed and the position in the stream, as a tensor of bytes for `set_state`."""
        state = source_of(self).bit_generator.state
        counters = (state["state"][key].to_bytes(16, "little") for key in ("state", "inc"))
        packed = _STATE.pack(self._seed, *counters, state["has_uint32"], state["uinteger"])
        return wrap(np.frombuffer(packed, np.uint8).copy())

    def set_state(self, new_state: Tensor) -> Self:
        """Go on from where `get_state` was called."""
        if not isinstance(new_state, Tensor) or new_state._data.dtype != np.uint8:
            raise TypeError("a generator's state is a tensor of uint8, as get_state returns")
        if new_state._data.shape != (_STATE.size,):
            raise RuntimeError(
                f"a generator's state has {_STATE.size} bytes, got shape {new_state._data.shape}"
            )
        seed, position, increment, has_spare, spare = _STATE.unpack(new_state.numpy().tobytes())
        if not increment[0] % 2:
            raise RuntimeError("these bytes are not a generator's state")
        source_of(self.manual_seed(seed)).bit_generator.state = {
            "bit_generator": "PCG64",
            "state": {
                "state": int.from_bytes(position, "little"),
                "inc": int.from_bytes(increment, "little"),
            },
            "has_uint32": has_spare,
            "uinteger": spare,
        }
        return self

    def clone_state(self) -> Generator:
        """A generator that will draw the same numbers as this one."""
        return Generator(self.device).set_state(self.get_state())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self.device),), self.get_state().numpy().tobytes()

    def __setstate__(self, packed: bytes) -> None:
        self.set_state(wrap(np.frombuffer(packed, np.uint8)))


default_generator = Generator()


def source_of(generator: Generator | None) -> np.random.Generator:
    """The NumPy generator that a kernel draws from."""
    generator = generator or default_generator
    if generator._source is None:
        from numpy.random import default_rng  # a tenth of NumPy's import time

        generator._source = default_rng(generator._seed)
    return generator._source
