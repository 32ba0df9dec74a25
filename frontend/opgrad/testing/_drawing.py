"""The language of `samples`: from its text to a call's arguments."""

from __future__ import annotations

import ast
import functools
import math
from typing import Any

import numpy as np

import opgrad
from opgrad.testing._records import Record
from opgrad_runtime.base.dtypes import DType
from opgrad_runtime.tensor.tensor import Tensor

_REACH = 2  # of values on either side of 0, where there is no domain
_WORDS = ("t", "index", "mask", "perm", "spd", "invertible", "tensor", "const")


class Drawer:
    """Draws arguments. Its methods are the functions that `samples` can call."""

    def __init__(self, dtype: DType, rng: np.random.Generator, device: str) -> None:
        self.dtype, self.rng, self.device = dtype, rng, device
        self.domain: tuple[float, float] = (-math.inf, math.inf)
        self.constants: list[Tensor] = []

    def arguments(self, record: Record, text: str) -> tuple[list[Any], dict[str, Any]]:
        declaration = record.declaration
        words = {word: getattr(self, word) for word in _WORDS}
        names = {**record.catalogue.names, **words, "dtype": self.dtype}
        positional = iter(declaration.schema.by_name)
        args, kwargs = [], {}
        for keyword, code in _compiled(text):
            argument = keyword or next(positional, "")
            self.domain = declaration.domain.get(argument, (-math.inf, math.inf))
            more_args, more_kwargs = eval(code, names)
            args += more_args
            kwargs.update(more_kwargs)
        return args, kwargs

    def t(
        self, *shape: Any, low: float | None = None, high: float | None = None, dtype: Any = None
    ) -> Tensor:
        shape, dtype = _shape(shape), dtype or self.dtype
        low = self.domain[0] if low is None else low
        high = self.domain[1] if high is None else high
        kind, is_free = dtype.dtype.kind, (low, high) == (-math.inf, math.inf)
        if kind == "b":
            return self.mask(shape)
        if kind in "ui" and is_free:
            # All different, as which of equal elements wins is rarely specified.
            count = max(9, math.prod(shape))
            values = self.rng.permutation(count)[: math.prod(shape)].reshape(shape)
            return self._made(values - (count // 2 if kind == "i" else 0), dtype)
        low = min(high, _REACH) - 2 * _REACH if low == -math.inf else low
        high = max(low, -_REACH) + 2 * _REACH if high == math.inf else high
        if kind in "ui":
            first = max(math.ceil(low), 0) if kind == "u" else math.ceil(low)
            last = max(first, math.floor(high))
            return self._made(self.rng.integers(first, last, shape, endpoint=True), dtype)
        drawn: Any = self.rng.uniform(low, high, shape)
        if kind == "c":
            drawn = drawn + 1j * min(1, (high - low) / 4) * self.rng.uniform(-1, 1, shape)
        return self._made(drawn, dtype)

    def index(self, high: int, *shape: Any) -> Tensor:
        return self._made(self.rng.integers(high, size=_shape(shape)), opgrad.int64)

    def mask(self, *shape: Any) -> Tensor:
        return self._made(self.rng.random(_shape(shape)) < 0.5, opgrad.bool)

    def perm(self, n: int) -> Tensor:
        return self._made(self.rng.permutation(n), opgrad.int64)

    def spd(self, *shape: int) -> Tensor:
        vectors = self._unitary(shape)
        matrix = (vectors * self._spectrum(shape)) @ vectors.conj().mT
        return self._made((matrix + matrix.conj().mT) / 2, self.dtype)

    def invertible(self, *shape: int) -> Tensor:
        matrix = (self._unitary(shape) * self._spectrum(shape)) @ self._unitary(shape)
        return self._made(matrix, self.dtype)

    def tensor(self, data: Any, dtype: DType | None = None) -> Tensor:
        values = np.array(data)
        if dtype is None and values.dtype.kind == "f" and self.dtype.dtype.kind in "fc":
            dtype = self.dtype
        return opgrad.tensor(values, dtype, self.device)

    def const(self, tensor: Tensor) -> Tensor:
        self.constants.append(tensor)
        return tensor

    def _unitary(self, shape: tuple[int, ...]) -> Any:
        values: Any = self.rng.normal(size=(*shape, shape[-1]))
        if self.dtype.is_complex:
            values = values + 1j * self.rng.normal(size=values.shape)
        return np.linalg.qr(values).Q

    def _spectrum(self, shape: tuple[int, ...]) -> Any:
        """Values between 0.5 and 3 that keep apart, so that their vectors are well defined."""
        n = shape[-1]
        steps = np.arange(n) + self.rng.uniform(0, 0.5, shape)
        return (0.5 + 2.5 * steps / max(n, 1))[..., None, :]

    def _made(self, values: Any, dtype: DType) -> Tensor:
        return opgrad.from_numpy(np.array(values).astype(dtype.dtype)).to(self.device)


def _shape(shape: tuple[Any, ...]) -> tuple[int, ...]:
    return tuple(shape[0]) if shape and isinstance(shape[0], tuple | list) else shape


@functools.cache
def _compiled(text: str) -> list[tuple[str | None, Any]]:
    """The code of each argument apart, as each has a domain of its own."""
    call = ast.parse(f"call({text}\n)", mode="eval").body
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
        raise SyntaxError("a sample is the arguments of one call")
    return [
        (
            getattr(each, "arg", None),
            compile(f"(lambda *a, **k: (a, k))({ast.unparse(each)})", "<sample>", "eval"),
        )
        for each in (*call.args, *call.keywords)
    ]
