"""The binding for JAX: one primitive, whose parameter is the flat function."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from opgrad._trees import map_leaves
from opgrad.interop._flat import Array, Bound, Flat, Positions, Pushforward, Specs, Tensors
from opgrad.interop._framework import Framework
from opgrad_runtime.base.backends import Shape
from opgrad_runtime.base.dtypes import DTYPES, FLOAT64, NAMED
from opgrad_runtime.tensor.tensor import Tensor

_primitive = Primitive("opgrad")
_primitive.multiple_results = True
_CANONICAL = {dtype: dtype for dtype in DTYPES}  # the runtime compares dtypes by identity
_NARROW = {"int64": "int32", "uint64": "uint32", "float64": "float32", "complex128": "complex64"}


def _specs(flat: Flat, arrays: Sequence[Any]) -> Specs:
    for each in arrays:
        if each.dtype not in _CANONICAL:
            raise TypeError(f"{flat.name}: opgrad has no dtype for {each.dtype}")
    return tuple([(each.shape, _CANONICAL[each.dtype]) for each in arrays])


def _as_arrays(values: Sequence[Any]) -> list[jax.Array]:
    """Python numbers and NumPy arrays are copied, as the caller may write to an array later."""
    return [each if isinstance(each, jax.Array) else jnp.array(each) for each in values]


def _evaluate(*values: Any, flat: Flat) -> list[jax.Array]:
    arrays = _as_arrays(values)
    specs = _specs(flat, arrays)
    # JAX may adopt the memory, so it must not be that of a tensor which the function captured.
    may_share = flat.is_derivative or flat.operator(specs) is not None
    results = flat.run([*map(_on_host, arrays, specs)], may_share)
    return [jax.device_put(each) for each in results]


def _on_host(array: Any, spec: tuple[Shape, np.dtype[Any]]) -> Array:
    """A view of an array, or of its words."""
    return np.asarray(array).view(spec[1]).reshape(spec[0])


def _abstract(*avals: Any, flat: Flat) -> list[Any]:
    return [jax.core.ShapedArray(*spec) for spec in flat.outputs(_specs(flat, avals))]


def _callback(*arrays: Any, flat: Flat) -> list[jax.Array]:
    """64-bit values travel as 32-bit words.

    JAX calls back on a thread of its own, which would round them if 64-bit mode is on only for a
    block.
    """
    inputs = _specs(flat, arrays)
    outputs = flat.outputs(inputs)
    expected = [jax.eval_shape(_to_words, jax.ShapeDtypeStruct(*spec)) for spec in outputs]

    def run(*given: Any) -> list[Array]:
        results = flat.run([*map(_on_host, given, inputs)])
        if (found := tuple([(each.shape, each.dtype) for each in results])) != outputs:
            raise RuntimeError(f"{flat.name} gave {found}, but {outputs} when it was traced")
        return [*map(_on_host, map(np.ravel, results), [(x.shape, x.dtype) for x in expected])]

    found = jax.pure_callback(run, expected, *map(_to_words, arrays))
    return [_from_words(words, spec[1]) for words, spec in zip(found, outputs, strict=True)]


def _to_words(array: Any) -> Any:
    if array.dtype == np.complex128:
        words = _to_words(jnp.stack([array.real, array.imag], -1))
        return words.reshape(*array.shape, 4)
    return lax.bitcast_convert_type(array, np.uint32) if array.dtype.name in _NARROW else array


def _from_words(words: Any, dtype: np.dtype[Any]) -> Any:
    if dtype == np.complex128:
        return lax.complex(*[_from_words(each, FLOAT64) for each in jnp.split(words, 2, -1)])
    return lax.bitcast_convert_type(words, dtype) if dtype.name in _NARROW else words


def _inexact(arrays: Sequence[Any]) -> Positions:
    return tuple([n for n, each in enumerate(arrays) if each.dtype.kind in "fc"])


def _jvp(primals: Sequence[Any], tangents: Sequence[Any], *, flat: Flat) -> Any:
    primals = _as_arrays(primals)
    results = _primitive.bind(*primals, flat=flat)
    live = _inexact(results)
    wanted = tuple(
        [n for n in _inexact(primals) if type(tangents[n]) is not ad.Zero and n not in flat.hints]
    )
    pushed = [ad.Zero(jax.typeof(each).to_tangent_aval()) for each in results]
    if live and wanted:
        specs = _specs(flat, primals)
        known = results if flat.operator(specs) or flat.reads_results(specs) else []
        push = flat.pushforward(len(primals), len(known), live, wanted)
        found = _primitive.bind(*primals, *known, *[tangents[n] for n in wanted], flat=push)
        for position, tangent in zip(live, found, strict=True):
            pushed[position] = tangent
    return results, pushed


def _transpose(cotangents: Sequence[Any], *args: Any, flat: Flat) -> list[Any]:
    """JAX asks this only of a function that is linear in its undefined arguments."""
    linear = tuple([n for n, each in enumerate(args) if ad.is_undefined_primal(each)])
    given = tuple([n for n, each in enumerate(cotangents) if type(each) is not ad.Zero])
    if not given:
        return [None] * len(args)
    if isinstance(flat, Pushforward) and linear[0] >= (start := flat.count + len(flat.hints)):
        live = tuple([flat.live[n] for n in given])
        wanted = tuple([flat.wanted[n - start] for n in linear])
        pull, inputs = flat.source.pullback(flat.count, len(flat.hints), live, wanted), args[:start]
    else:  # a linear function has one pull-back at every point
        pull = flat.pullback(len(args), 0, given, linear)
        inputs = tuple(
            [
                jnp.zeros(x.aval.shape, x.aval.dtype) if n in linear else x
                for n, x in enumerate(args)
            ]
        )
    # JAX's cotangents are the conjugates of opgrad's.
    grads = _primitive.bind(*inputs, *[_conjugate(cotangents[n]) for n in given], flat=pull)
    found = dict(zip(linear, map(_conjugate, grads), strict=True))
    return [found.get(n) for n in range(len(args))]


def _conjugate(array: Any) -> Any:
    return jnp.conj(array) if jnp.iscomplexobj(array) else array


def _batch(arrays: Sequence[Any], dims: Sequence[int | None], *, flat: Flat) -> Any:
    results = _primitive.bind(*arrays, flat=flat.batched(tuple(dims)))
    return results, [0] * len(results)


_primitive.def_impl(_evaluate)
_primitive.def_abstract_eval(_abstract)
mlir.register_lowering(_primitive, mlir.lower_fun(_callback, multiple_results=True))
ad.primitive_jvps[_primitive] = _jvp
ad.primitive_transposes[_primitive] = _transpose
batching.primitive_batchers[_primitive] = _batch


def _in_32_bits(function: Callable[[Tensors], Any]) -> Callable[[Tensors], Any]:
    """Without 64-bit mode, JAX's integers stand for opgrad's indices, and results are narrowed."""

    def narrowed(result: Any) -> Any:
        is_wide = isinstance(result, Tensor) and result.dtype.name in _NARROW
        return result.to(NAMED[_NARROW[result.dtype.name]]) if is_wide else result

    def adapted(tensors: Tensors) -> Any:
        widened = [each.long() if each.dtype.name == "int32" else each for each in tensors]
        return map_leaves(narrowed, function(widened))

    return adapted


class _Jax(Framework):
    name, array_types = "jax", (jax.Array, np.ndarray)

    def call(self, flat: Bound, arrays: Sequence[Any]) -> Any:
        arrays = _as_arrays(arrays)
        specs = _specs(flat, arrays)
        return flat.packed(_primitive.bind(*arrays, flat=flat), specs)

    def constant(self, value: Any) -> Any:
        is_scalar_type = isinstance(value, type(jnp.float32)) or (
            isinstance(value, type) and issubclass(value, np.generic)
        )
        if is_scalar_type or isinstance(value, np.dtype):
            if np.dtype(value) not in DTYPES:
                raise TypeError(f"opgrad has no dtype for {np.dtype(value)}")
            return DTYPES[np.dtype(value)]
        return value

    def adapter(self) -> Any:
        return None if jax.dtypes.canonicalize_dtype(np.int64) == np.int64 else _in_32_bits

    def from_numpy(self, array: Array) -> Any:
        return jnp.array(array)

    def in_double_precision(self) -> Any:
        return jax.enable_x64(True)

    def check_gradients(
        self, function: Any, inputs: Sequence[Any], modes: Collection[str], order: int
    ) -> None:
        from jax.test_util import check_grads

        names = [{"reverse": "rev", "forward": "fwd"}[each] for each in modes]
        # The step and tolerances are those of `gradcheck`, which has confirmed this sample.
        check_grads(function, tuple(inputs), order, names, atol=1e-5, rtol=1e-3, eps=1e-6)


FRAMEWORK = _Jax()
