"""Jacobians and Hessians with a known pattern of nonzeros, from a few products with them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from opgrad.func._arguments import check_chunk_size, select
from opgrad.func._colouring import colour_columns, rows_for_reverse_mode
from opgrad.func._derivatives import grad, jvp, vjp
from opgrad.func._vmap import vmap
from opgrad.sparse import to_scipy
from opgrad_runtime.tensor.creation import tensor
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.tensor.unwrapping import current

_PASS_ELEMENTS = 2**17  # by default, a pass takes as many colours as fit in so many elements
_ROUNDS = 8  # a missing entry escapes each with a chance of 1 in 6


def sparse_jacobian(
    func: Callable[..., Any], pattern: Any, argnums: int = 0, *, chunk_size: int | None = None
) -> Callable[..., Any]:
    """A function giving the Jacobian of `func` as a `scipy.sparse.csr_array`.

    The output and the argument at `argnums` are tensors, and count as flat. `pattern` is a matrix,
    sparse or dense, of the entries that may be nonzero; one that misses a nonzero raises
    ValueError. `chunk_size` bounds how many colours are computed at once.
    """
    return _sparse_derivative("sparse_jacobian", func, pattern, argnums, chunk_size)


def sparse_hessian(
    func: Callable[..., Any], pattern: Any, argnums: int = 0, *, chunk_size: int | None = None
) -> Callable[..., Any]:
    """As `sparse_jacobian`, for the gradient of `func`. One triangle is enough for `pattern`."""
    entries = _as_pattern("sparse_hessian", pattern)
    if entries.shape[0] != entries.shape[1]:
        raise ValueError(f"sparse_hessian: the pattern must be square, got shape {entries.shape}")
    gradient = grad(func, argnums)
    return _sparse_derivative("sparse_hessian", gradient, entries + entries.T, argnums, chunk_size)


def _as_pattern(name: str, pattern: Any) -> Any:
    """A stored zero counts as an entry, so that an earlier result can be the pattern."""
    import scipy.sparse

    if isinstance(pattern, Tensor):
        pattern = to_scipy(pattern.detach()) if pattern.is_sparse else pattern.numpy(force=True)
    if np.ndim(pattern) != 2:
        raise ValueError(f"{name}: the pattern must be a matrix, got shape {np.shape(pattern)}")
    found = scipy.sparse.coo_array(
        pattern if scipy.sparse.issparse(pattern) else np.asarray(pattern) != 0
    )
    return scipy.sparse.csr_array((np.ones(found.nnz, bool), found.coords), found.shape)


def _sparse_derivative(
    name: str, func: Callable[..., Any], pattern: Any, argnums: int, chunk_size: int | None
) -> Callable[..., Any]:
    check_chunk_size(name, chunk_size)
    pattern = _as_pattern(name, pattern)
    chunk = chunk_size or max(_PASS_ELEMENTS // max(*pattern.shape, 1), 1)
    in_reverse = rows_for_reverse_mode(pattern)
    plan = functools.cache(functools.partial(_plan, pattern))

    @functools.wraps(func)
    def derivative(*args: Any, **kwargs: Any) -> Any:
        x, restricted = select(name, func, argnums, args, kwargs)
        products = _Products(name, restricted, x, pattern.shape, chunk)
        try:
            parts = [(part, part.recover(products)) for part in plan(in_reverse.tobytes())]
        except NotImplementedError:  # an operator has reverse mode only
            everything = np.ones_like(in_reverse).tobytes()
            parts = [(part, part.recover(products)) for part in plan(everything)]
        found = pattern.astype(products.dtype)
        for part, values in parts:
            found.data[part.positions] = values
        return found

    return derivative


class _Products:
    """The Jacobian at one point, or its transpose, times the rows of an array."""

    def __init__(
        self, name: str, func: Callable[[Tensor], Any], x: Any, shape: Any, chunk: int
    ) -> None:
        self.name, self.chunk, self._func = name, chunk, func
        self._x = self._plain("the argument", x).detach()
        self._y = self._plain("the output", func(self._x)).detach()
        if (actual := (self._y.numel(), x.numel())) != shape:
            raise ValueError(f"{name}: the pattern must have shape {actual}, got {shape}")
        self.dtype = np.result_type(x.dtype.dtype, self._y.dtype.dtype, np.float32)
        self.eps = max(float(np.finfo(each.dtype.dtype).eps) for each in (x, self._y))

    def _plain(self, what: str, value: Any) -> Tensor:
        if not isinstance(value, Tensor) or not value.is_floating_point():
            raise RuntimeError(f"{self.name}: {what} must be one real floating-point tensor")
        if (level := current(value)._tag.level) is not None:
            raise RuntimeError(f"{self.name}: a SciPy matrix cannot pass through {level.name}")
        return value

    @functools.cached_property
    def _pull(self) -> Any:
        return vjp(self._func, self._x)[1]

    def __call__(self, seeds: Any, transposed: bool) -> Any:
        def product(seed: Tensor) -> Any:
            return self._pull(seed)[0] if transposed else jvp(self._func, (self._x,), (seed,))[1]

        like = self._y if transposed else self._x
        batch = tensor(seeds.reshape(len(seeds), *like.shape), like.dtype, like.device)
        found = product(batch[0]) if len(seeds) == 1 else vmap(product)(batch)
        return found.numpy(force=True).reshape(len(seeds), -1)


def _plan(pattern: Any, in_reverse: bytes) -> list[_Part]:
    mask = np.frombuffer(in_reverse, bool)
    return [
        _Part(pattern, rows, mode) for rows, mode in [(~mask, False), (mask, True)] if rows.any()
    ]


class _Part:
    """Some rows of the pattern. In reverse mode, `rows` and `columns` are the transpose's."""

    def __init__(self, pattern: Any, mask: Any, transposed: bool) -> None:
        self.transposed, self.positions = transposed, np.repeat(mask, np.diff(pattern.indptr))
        own = pattern.copy()
        own.data = self.positions.copy()
        own.eliminate_zeros()
        own = own.T if transposed else own
        self.rows, self.columns = own.tocoo(copy=False).coords
        everything = np.ones(pattern.shape[1], bool)
        self.is_read: Any = everything if transposed else mask
        self.is_seeded: Any = mask if transposed else everything
        self.colours = colour_columns(own)

    def _passes(self, products: _Products, weights: Any) -> Iterator[tuple[Any, Any, Any]]:
        """For each chunk of colours: the products, a mask of its entries, and where those lie."""
        count, of_entries = self.colours.max(initial=-1) + 1, self.colours[self.columns]
        for start in range(0, count, products.chunk):
            group = np.arange(start, min(start + products.chunk, count))
            seeds = (self.colours == group[:, None]) * (weights * self.is_seeded)
            mine = (of_entries >= start) & (of_entries <= group[-1])
            where = of_entries[mine] - start, self.rows[mine]
            yield products(seeds, self.transposed), mine, where

    def recover(self, products: _Products) -> Any:
        values = np.empty(len(self.rows), products.dtype)
        for compressed, mine, where in self._passes(products, 1.0):
            values[mine] = compressed[where]
        if self.is_read.size and self.is_seeded.size:
            with np.errstate(all="ignore"):
                self._check(products, values)
        return values

    def _row_sums(self, values: Any) -> Any:
        return np.bincount(self.rows, values, len(self.is_read))

    def _check(self, products: _Products, values: Any) -> None:
        """Raise if the pattern misses an entry that is above the rounding of its row.

        One random product clears most rows. Cancellation can make a right row fail that, so the
        rest are judged with columns scaled by powers of two, which leaves rounding as it was.
        """
        random, size = np.random.default_rng(0), len(self.is_seeded)
        allowed = 32 * products.eps * self._row_sums(abs(values))
        probe = (random.uniform(1, 2, size) * self.is_seeded).astype(products.dtype)
        expected = self._row_sums(values * probe[self.columns])
        error = abs(products(probe[None], self.transposed)[0] - expected)
        suspects = self.is_read & (error > allowed)
        for _ in range(_ROUNDS if suspects.any() else 0):
            weights = random.choice([-1, -0.5, -0.25, 0.25, 0.5, 1], size)
            for compressed, mine, where in self._passes(products, weights):
                excess = np.array(compressed)
                excess[where] -= values[mine] * weights[self.columns[mine]]
                wrong = np.flatnonzero(suspects & (abs(excess) > allowed / 4).any(0))
                if wrong.size:
                    line = "column" if self.transposed else "row"
                    raise ValueError(
                        f"{products.name}: the pattern misses a nonzero in {line} {wrong[0]}"
                    )
