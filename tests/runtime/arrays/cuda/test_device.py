"""The device cuda as a user meets it, on the strict stand-in."""

import math
import sys

import numpy as np
import pytest
import strict_cupy

import opgrad
from opgrad.func import grad, jvp, vmap
from opgrad.nn import functional as F
from opgrad.testing import assert_close
from opgrad_runtime.arrays.fast import runs
from opgrad_runtime.base.backends import CUDA

pytestmark = pytest.mark.usefixtures("gpu")


def no_driver():
    raise RuntimeError("cudaErrorInsufficientDriver")


@pytest.mark.parametrize(
    ("lacking", "message"),
    [
        ("cupy", "needs CuPy.*cuda12"),
        ("driver", "needs a GPU.*InsufficientDriver"),
        ("gpu", "needs a GPU"),
        ("version", "14.3 or later"),
    ],
)
def test_what_is_missing_is_named(monkeypatch, lacking, message):
    cupy = sys.modules["cupy"]
    monkeypatch.setattr(CUDA, "xp", None)
    if lacking == "cupy":
        monkeypatch.setitem(sys.modules, "cupy", None)
    elif lacking == "version":
        monkeypatch.setattr(cupy, "__version__", "14.2.0")
    else:
        count = no_driver if lacking == "driver" else lambda: 0
        monkeypatch.setattr(cupy.cuda.runtime, "getDeviceCount", count)
    assert (opgrad.cuda.is_available(), opgrad.cuda.device_count()) == (False, 0)
    assert opgrad.cuda.memory_allocated() == 0
    opgrad.cuda.empty_cache()
    opgrad.cuda.manual_seed_all(1)
    for use in (
        opgrad.ones(2).cuda,
        opgrad.cuda.synchronize,
        lambda: opgrad.zeros(2, device="cuda"),
        lambda: opgrad.randn(2, device="cuda"),
        lambda: opgrad.tensor([1.0], device="cuda"),
    ):
        with pytest.raises(RuntimeError, match=message):
            use()


def test_the_module_reaches_cupy():
    assert (opgrad.cuda.device_count(), opgrad.cuda.current_device()) == (1, 0)
    assert opgrad.cuda.get_device_name() == "stand-in"
    opgrad.cuda.synchronize("cuda:0")
    assert (opgrad.cuda.memory_allocated(), opgrad.cuda.memory_reserved()) == (512, 1024)
    opgrad.cuda.empty_cache()
    assert opgrad.cuda.memory_reserved() == 512


def test_there_is_one_gpu():
    x = opgrad.ones(2).cuda(0)
    assert x.is_cuda and x.device == opgrad.device("cuda:0") and x.cuda() is x.to("cuda") is x
    for use in (lambda: x.cuda(1), lambda: x.to("cuda:1"), lambda: opgrad.cuda.set_device(1)):
        with pytest.raises(RuntimeError, match="no device cuda:1"):
            use()
    with pytest.raises(RuntimeError, match="expected a CUDA device"):
        x.cuda("cpu")


def test_derivatives_cross_the_copy():
    def cube(x):
        return (x.cuda() ** 3).cpu().sum()

    x = opgrad.randn(3, dtype=opgrad.float64, requires_grad=True)
    cube(x).backward()
    assert_close(x.grad, 3 * x**2)
    x = x.detach()
    assert_close(jvp(cube, (x,), (x,))[1], 3 * (x**3).sum())
    assert_close(vmap(grad(grad(cube)))(x), 6 * x)


def test_a_cpu_number_gets_its_derivative_on_the_cpu():
    scale, x = opgrad.tensor(2.0, requires_grad=True), opgrad.randn(3, device="cuda")
    (scale * x).sum().backward()
    assert_close(scale.grad, x.sum().cpu())
    tangent = jvp(lambda s: x + s, (scale.detach(),), (opgrad.tensor(1.0),))[1]
    assert_close(tangent, opgrad.ones_like(x))


def test_writing_a_cpu_number_keeps_its_derivative_on_the_cpu():
    value = opgrad.tensor(2.0, requires_grad=True)
    x, y = opgrad.zeros(3, device="cuda"), opgrad.zeros((), device="cuda")
    x[1:] = value
    opgrad.mul(value, 3, out=y)
    (x.sum() + y).backward()
    assert_close(value.grad, opgrad.tensor(5.0))


@pytest.mark.parametrize(
    "mix", [opgrad.add, opgrad.matmul, opgrad.cdist, opgrad.Tensor.add_, lambda *xs: opgrad.cat(xs)]
)
def test_devices_do_not_mix(mix):
    for devices in (("cpu", "cuda"), ("cuda", "cpu")):
        with pytest.raises(RuntimeError, match="on both cpu and cuda:0"):
            mix(*[opgrad.ones(2, 2, device=each) for each in devices])


def test_indices_go_only_towards_the_gpu():
    x, index = opgrad.arange(3), opgrad.tensor([2, 0])
    assert x.cuda()[index].tolist() == [2, 0]
    with pytest.raises(RuntimeError, match="index on cuda"):
        x[index.cuda()]


def test_a_module_moves_both_ways():
    layer, x = opgrad.nn.LSTM(3, 2), opgrad.randn(4, 3)
    due = layer(x)[0]
    assert_close(layer.cuda()(x.cuda())[0].cpu(), due)
    assert_close(layer.cpu()(x)[0], due)


def test_nothing_reaches_the_host_unasked(gpu):
    x = opgrad.rand(3, device="cuda")
    with pytest.raises(NotImplementedError, match=r"poisson has no kernel for the CUDA.*\.cpu\(\)"):
        opgrad.poisson(x)
    for read in (x.numpy, lambda: np.asarray(x)):
        with pytest.raises(TypeError, match="CPU"):
            read()
    assert gpu.downloads == 0


def test_a_seed_gives_the_same_numbers_on_both_devices():
    opgrad.cuda.manual_seed(3)
    there = opgrad.randn(4, device="cuda")
    opgrad.manual_seed(3)
    assert_close(there.cpu(), opgrad.randn(4))


@pytest.mark.parametrize(
    "alias", [lambda x: x[1:], opgrad.Tensor.detach, lambda x: x.unfold(0, 2, 2)]
)
def test_a_write_through_an_alias_is_noticed(alias):
    x = opgrad.ones(4, device="cuda")
    loss = (x * opgrad.ones(4, device="cuda", requires_grad=True)).sum()
    alias(x).zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        loss.backward()


@pytest.mark.parametrize("dtype", [opgrad.float16, opgrad.float32, opgrad.float64])
def test_gelu_is_fused(dtype):
    x = opgrad.randn(3, 4).to(dtype).requires_grad_()
    runs.clear()
    there = F.gelu(x.cuda())
    assert_close(there.cpu(), F.gelu(x))
    if dtype is not opgrad.float16:
        slopes = opgrad.autograd.grad(there, x, opgrad.ones_like(there))
        assert runs == {"gelu on cuda": 1, "gelu backward on cuda": 1}
        assert_close(slopes, opgrad.autograd.grad(F.gelu(x).sum(), x))


@pytest.mark.parametrize("dtype", [opgrad.float32, opgrad.float64])
@pytest.mark.parametrize("p", [0.0, 0.5, 1.0, 2.0, 3.0, math.inf])
def test_cdist_matches_the_cpu_with_ties_and_coincident_points(p, dtype):
    points = [opgrad.randint(3, shape).to(dtype) for shape in ((2, 1, 5, 3), (3, 4, 3))]
    points[1][:, 0] = points[0][0, 0, 0]
    weights = opgrad.randn(2, 3, 5, 4, dtype=dtype)

    def on(device):
        leaves = [each.clone().requires_grad_() for each in points]
        result = opgrad.cdist(*[each.to(device) for each in leaves], p).cpu()
        return result, *opgrad.autograd.grad(result, leaves, weights)

    runs.clear()
    assert_close(on("cuda"), on("cpu"))
    assert runs["cdist forward on cuda"] and runs["cdist backward on cuda"] == 2 * bool(p)


@pytest.mark.parametrize("name", ["add", "multiply", "maximum", "minimum"])
@pytest.mark.parametrize("dtype", ["float64", "int64", "int8", "complex128"])
def test_ufunc_methods_follow_numpy(name, dtype, rng):
    xp, ours, numpys = CUDA.xp, getattr(CUDA.xp, name), getattr(np, name)
    values, index = rng.integers(-2, 3, (11, 2)).astype(dtype), rng.integers(-4, 4, 11)
    if dtype == "float64":
        values[3, 0] = np.nan
    target, starts = np.ones((2, 4), dtype), np.array([0, 1, 5, 6])
    there = xp.asarray(target)
    ours.at(there.T, xp.asarray(index), xp.asarray(values))
    with np.errstate(invalid="ignore"):
        numpys.at(target.T, index, values)
    np.testing.assert_array_equal(there.get(), target)
    np.testing.assert_array_equal(
        ours.accumulate(xp.asarray(values)).get(), numpys.accumulate(values)
    )
    found = ours.reduceat(xp.asarray(values), xp.asarray(starts), 0, dtype)
    np.testing.assert_array_equal(found.get(), numpys.reduceat(values, starts, 0, dtype))


def test_the_last_of_repeated_writes_stays():
    index, values = opgrad.tensor([1, 1, 0, 1]).cuda(), opgrad.arange(4.0).cuda()
    x = opgrad.zeros(3).cuda()
    assert x.scatter(0, index, values).tolist() == [2, 3, 0]
    assert x.index_copy(0, index, values).tolist() == [2, 3, 0]
    x[index] = values
    assert x.tolist() == [2, 3, 0]


def test_the_stand_in_is_strict():
    cupy, host = sys.modules["cupy"], np.ones(2)
    there, three = cupy.asarray(host), cupy.ones(3)
    assert type(there.sum()) is type(there[0]) is cupy.ndarray
    for misuse in (
        lambda: there + host,
        lambda: np.asarray(there),
        lambda: cupy.sum(host),
        lambda: there.max(initial=0),
        lambda: there[cupy.asarray([2])],
        lambda: three[1:].__setitem__(..., three[:-1]),
        lambda: cupy.copyto(three[1:], three[:-1]),
        lambda: three.__setitem__(cupy.asarray([1, 2]), three[:2]),
        lambda: there // 0.1,
        lambda: there % 0.1,
        lambda: cupy.fmod(cupy.arange(2), 3),
        lambda: cupy.argpartition(there * math.nan, 1),
        lambda: cupy.fft.irfft(there * 1j),
        lambda: cupy.fft.irfftn(cupy.arange(6.0).reshape(3, 2)),
        lambda: cupy.maximum.accumulate(there),
        lambda: cupy.linalg.inv(cupy.zeros((2, 2))),
    ):
        with pytest.raises(strict_cupy.Undefined):
            misuse()
