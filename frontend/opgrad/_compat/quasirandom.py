"""Sobol' sequences, from SciPy."""

from __future__ import annotations

import warnings
from typing import Any, Self

from scipy.stats import qmc

import opgrad
from opgrad_runtime.base.dtypes import DType
from opgrad_runtime.tensor.tensor import Tensor


class SobolEngine:
    """Draws points that fill the unit cube evenly. Scrambled ones differ from PyTorch's."""

    MAXBIT, MAXDIM = 30, qmc.Sobol.MAXDIM

    def __init__(self, dimension: int, scramble: bool = False, seed: int | None = None) -> None:
        self.dimension, self.scramble, self.seed = dimension, scramble, seed
        if scramble and seed is None:
            seed = opgrad.randint(2**62, (), device="cpu").item()
        self._engine = qmc.Sobol(dimension, scramble=scramble, seed=seed)

    @property
    def num_generated(self) -> int:
        return int(self._engine.num_generated)

    def draw(self, n: int = 1, out: Tensor | None = None, dtype: DType | None = None) -> Tensor:
        """The next `n` points, as rows."""
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # n may be any number
            return _result(self._engine.random(n), out, dtype)

    def draw_base2(self, m: int, out: Tensor | None = None, dtype: DType | None = None) -> Tensor:
        """The next `2**m` points, which must bring the total to a power of 2."""
        return _result(self._engine.random_base2(m), out, dtype)

    def reset(self) -> Self:
        """Go back to the first point."""
        self._engine.reset()
        return self

    def fast_forward(self, n: int) -> Self:
        """Skip `n` points."""
        if n:
            self._engine.fast_forward(n)
        return self


def _result(points: Any, out: Tensor | None, dtype: DType | None) -> Tensor:
    made = opgrad.tensor(points, dtype or opgrad.get_default_dtype())
    return made if out is None else out.resize_as_(made).copy_(made)
