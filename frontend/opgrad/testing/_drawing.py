"""The language of `samples`: from its text to a call's arguments."""

from __future__ import annotations

import ast
import functools
import math
from typing import Any, TypeAlias

import numpy as np

import opgrad
from opgrad.testing._records import Record
from opgrad_runtime.base.dtypes import DType
from opgrad_runtime.tensor.tensor import Tensor

_REACH = 2  # of values on either side of 0, where there is no domain
# Beyond 88, `exp` overflows in float32. Beyond 128, rounding is so coarse that an iteration with
# an absolute tolerance may never end.
LARGEST = 120.0
Interval: TypeAlias = tuple[float, float]
_WORDS = ("t", "index", "mask", "perm", "spd", "invertible", "tensor", "const")


class Drawer:
    """Draws arguments. Its methods are the functions that `samples` can call."""

    def __init__(
        self,
        dtype: DType,
        rng: np.random.Generator,
        device: str,
        magnitudes: Interval | None = None,
    ) -> None:
        self.dtype, self.rng, self.device, self.magnitudes = dtype, rng, device, magnitudes
        self.argument = ""
        self.fixed: set[str] = set()  # the arguments that are under `const`, and not tensors
        self.domain: tuple[float, float] = (-math.inf, math.inf)
        self.constants: list[Tensor] = []

    def arguments(self, record: Record, text: str) -> tuple[list[Any], dict[str, Any]]:
        declaration = record.declaration
        words = {word: getattr(self, word) for word in _WORDS}
        names = {**record.catalogue.names, **words, "dtype": self.dtype}
        positional = iter(declaration.schema.by_name)
        args, kwargs = [], {}
        for keyword, code in _compiled(text):
            self.argument = keyword or next(positional, "")
            self.domain = declaration.domain.get(self.argument, (-math.inf, math.inf))
            more_args, more_kwargs = eval(code, names)
            args += more_args
            kwargs.update(more_kwargs)
        return args, kwargs

    def t(
        self, *shape: Any, low: float | None = None, high: float | None = None, dtype: Any = None
    ) -> Tensor:
        shape, dtype = _shape(shape), dtype or self.dtype
        if self.magnitudes and low is None and high is None and dtype.dtype.kind == "f":
            return self._made(self._spread(shape, *self.magnitudes), dtype)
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

    def const(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            self.constants.append(value)
        else:
            self.fixed.add(self.argument)
        return value

    def _spread(self, shape: tuple[int, ...], least: float, most: float) -> Any:
        """Values of the domain, at distances from 0 or from an end that span these magnitudes."""
        low, high = self.domain
        if math.isfinite(width := high - low):  # so that the largest magnitude reaches across
            least, most = least * min(1, width / LARGEST), most * width / LARGEST
        distance = np.exp(self.rng.uniform(math.log(least), math.log(most), shape))
        starts = [(low, 1), (high, -1), *([(0, 1), (0, -1)] if low < 0 < high else [])]
        choices = np.array([each for each in starts if math.isfinite(each[0])])
        chosen = choices[self.rng.integers(len(choices), size=shape)]
        drawn = chosen[..., 0] + chosen[..., 1] * distance
        inside = (low < drawn) & (drawn < high)
        usual = self.t(shape, low=low, high=high, dtype=opgrad.float64).numpy(force=True)
        return np.where(inside, drawn, usual)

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
