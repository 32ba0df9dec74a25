"""Where CuPy departs from NumPy, tensors on the GPU still give the CPU's values."""

import math
import operator
import sys

import numpy as np
import pytest

import opgrad
from opgrad.func import grad, jvp
from opgrad.testing import assert_close
from opgrad_runtime.base.backends import CUDA

pytestmark = pytest.mark.usefixtures("gpu")
REAL_TRANSFORMS = [name + rank for name in ("rfft", "irfft", "hfft", "ihfft") for rank in "2n"]


@pytest.mark.parametrize("length", [1, 4, 5, 12])
@pytest.mark.parametrize("name", ["rfft", "irfft", "hfft", "ihfft", *REAL_TRANSFORMS])
def test_real_transforms_and_their_derivatives_take_any_spectrum(name, length):
    def transform(x):
        return getattr(opgrad.fft, name)(x, (3, length) if name in REAL_TRANSFORMS else length)

    def loss(x):
        return (transform(x) + (1 + 2j)).abs().pow(3).sum()

    def derivatives(x):
        return transform(x), *jvp(grad(loss), (x,), (x.flip(0),))

    dtype = opgrad.complex128 if name.startswith(("irfft", "hfft")) else opgrad.float64
    x = opgrad.randn(2, 3, 4, dtype=dtype)
    assert_close([each.cpu() for each in derivatives(x.cuda())], list(derivatives(x)))


@pytest.mark.parametrize("norm", [None, "forward", "ortho"])
@pytest.mark.parametrize("name", ["irfft", "irfft2", "irfftn", "hfft"])
def test_a_kernel_gets_numpys_real_inverses(name, norm, rng):
    spectrum = rng.normal(size=(2, 3, 4)) + 1j * rng.normal(size=(2, 3, 4))
    there = CUDA.xp.asarray(spectrum)
    found = getattr(CUDA.xp.fft, name)(there, norm=norm)
    np.testing.assert_allclose(found.get(), getattr(np.fft, name)(spectrum, norm=norm))
    np.testing.assert_array_equal(there.get(), spectrum)


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x[1:].copy_(x[:-1]),
        lambda x: x[:-1].copy_(x[1:]),
        lambda x: operator.setitem(x, slice(1, None), x[:-1]),
        lambda x: operator.setitem(x, [1, 2, 3], x[:-1]),
        lambda x: operator.setitem(x, x > 2, x.view(-1)[:9]),
        lambda x: operator.setitem(x, x > 2, x[1, 1]),
        lambda x: x.index_put_((opgrad.tensor([1, 1, 3]),), x[:-1], accumulate=True),
        lambda x: x[1:].add_(x[:-1]),
        lambda x: opgrad.cat([x[:2], x[2:3]], out=x[1:]),
    ],
)
@pytest.mark.parametrize("requires_grad", [False, True])
def test_a_write_may_overlap_its_source(write, requires_grad):
    here = opgrad.arange(12.0, requires_grad=requires_grad).reshape(4, 3).clone()
    there = here.cuda()
    write(here), write(there)
    assert there.tolist() == here.tolist()


FLOATS = [0.0, -0.0, 0.1, -0.1, 1.0, -1.0, 0.3, 7.0, -6.0, 6e4, 1e-4, math.inf, -math.inf, math.nan]


@pytest.mark.parametrize("name", ["floor_divide", "remainder", "fmod"])
@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("float16", FLOATS),
        ("float32", [*FLOATS, 1e20]),
        ("float64", [*FLOATS, 1e20]),
        ("int64", [2**62 + 1, -(2**62) - 3, 2**53 + 1, 10, -10, 3, -3, 1]),
        ("uint8", [255, 7, 1]),
    ],
)
def test_division_is_exact(name, dtype, values):
    values = np.array(values, dtype)
    there = opgrad.tensor(values).cuda()
    found = getattr(opgrad, name)(there[:, None], there).cpu().numpy()
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(values[:, None], values)
    np.testing.assert_array_equal(found, expected, strict=True)
    assert (np.signbit(found) == np.signbit(expected))[expected == 0].all()


def test_large_integers_truncate_exactly():
    x = opgrad.tensor([2**62 + 1, -(2**62) - 1]).cuda()
    assert x.div(3, rounding_mode="trunc").tolist() == [(2**62 + 1) // 3, -((2**62 + 1) // 3)]


@pytest.mark.parametrize(
    "select",
    [
        lambda x: x.topk(3),
        lambda x: x.topk(3, largest=False),
        lambda x: x.kthvalue(2),
        lambda x: x.kthvalue(6),
        lambda x: x.median(-1),
        lambda x: x.nanmedian(-1),
        lambda x: [x.nanquantile(0.3, -1)],
    ],
)
def test_nan_is_the_largest(select):
    x = opgrad.tensor([[3.0, math.nan, 1.0, math.inf, -2.0, 5.0], [6.0, 5.0, 4.0, 3.0, 2.0, 1.0]])
    assert_close([each.cpu() for each in select(x.cuda())], list(select(x)), equal_nan=True)


def test_tensors_are_made_from_cupy_arrays(gpu):
    cupy = sys.modules["cupy"]
    array = cupy.arange(3.0)
    copied, shared = opgrad.tensor(array, requires_grad=True), opgrad.as_tensor(array)
    assert (copied.device.type, copied.dtype, gpu.downloads) == ("cuda", opgrad.float64, 0)
    array[0] = 5.0
    assert (copied.tolist(), shared.tolist()) == ([0, 1, 2], [5, 1, 2])
    assert_close(opgrad.tensor(array, opgrad.int32, "cpu"), opgrad.tensor([5, 1, 2]).int())
    with pytest.raises(TypeError, match="datetime64"):
        opgrad.tensor(array.astype("int64").view("datetime64[s]"))
