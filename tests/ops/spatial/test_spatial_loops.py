"""The compiled convolution, pooling and resampling against their NumPy twins."""

import numpy as np
import pytest

import opgrad
import opgrad.nn.functional as F
from opgrad_runtime.arrays import fast, threads

pytest.importorskip("llvmlite")


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.setattr(threads._pool, "size", 3)


def results_and_gradients(function, arrays):
    leaves = [opgrad.from_numpy(each).requires_grad_() for each in arrays]
    result = function(*leaves)
    result, *extra = result if isinstance(result, tuple) else (result,)
    cotangent = np.cos(np.arange(result.numel())).reshape(result.shape).astype(arrays[0].dtype)
    gradients = opgrad.autograd.grad(result, leaves, opgrad.from_numpy(cotangent))
    return [each.detach().numpy() for each in (result, *extra, *gradients)]


def assert_twins_agree(function, arrays, loops):
    with fast.disabled():
        expected = results_and_gradients(function, arrays)
    before = fast.runs.copy()
    with fast.forced():
        actual = results_and_gradients(function, arrays)
    assert set(loops) <= set(fast.runs - before)
    for found, wanted in zip(actual, expected, strict=True):
        scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
        tolerance = 100 * np.finfo(arrays[0].dtype).eps * scale
        np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance, strict=True)


def random_layer(rng, rank, dtype):
    groups, inputs, outputs = rng.choice([1, 1, 3]), *rng.choice([1, 3, 9], 2)
    kernel, dilation = rng.integers(1, 5, rank), rng.integers(1, 4, rank)
    size = (kernel - 1) * dilation + rng.integers(1, (900, 40, 9)[rank - 1], rank)
    shapes = (rng.integers(1, 4), groups * inputs, *size), (groups * outputs, inputs, *kernel)
    arrays = [rng.normal(size=shape).astype(dtype) for shape in (*shapes, groups * outputs)]
    stride, padding = rng.integers(1, 3 if rank == 3 else 5, rank), rng.integers(0, 5, rank)
    return arrays, (stride.tolist(), padding.tolist(), dilation.tolist(), groups)


@pytest.mark.parametrize(("rank", "dtype"), [(1, "float32"), (2, "float32"), (3, "float64")])
def test_convolution(rng, rank, dtype):
    convolve = getattr(F, f"conv{rank}d")
    for _ in range(25):
        arrays, options = random_layer(rng, rank, dtype)
        loops = "convolution.filter", "convolution.correlate"
        assert_twins_agree(lambda *leaves, o=options: convolve(*leaves, *o), arrays, loops)


def test_transposed_convolution_adds_its_bias_where_no_tap_reaches(rng):
    arrays = [rng.normal(size=s).astype("float32") for s in ((2, 4, 5, 6), (4, 3, 2, 1), 6)]

    def layer(*leaves):
        return F.conv_transpose2d(*leaves, stride=3, output_padding=2, groups=2)

    assert_twins_agree(layer, arrays, ["convolution.filter"])


@pytest.mark.parametrize("which", [0, 1])
def test_an_infinity_reaches_only_what_depends_on_it(rng, which):
    arrays = [rng.normal(size=s).astype("float32") for s in ((2, 2, 6, 6), (3, 2, 3, 3))]
    arrays[which][0, 0, 0, -1] = np.inf
    assert_twins_agree(F.conv2d, arrays, ["convolution.filter"])


@pytest.mark.parametrize(
    "pool",
    [
        lambda x: F.max_pool2d(x, 2, return_indices=True),
        lambda x: F.max_pool2d(x, (2, 3), 2, 1, (3, 2), True, True),
        lambda x: F.max_pool1d(x[0], 5, 1, 2, return_indices=True),
        lambda x: F.max_pool3d(x, 3, 2, 1, return_indices=True),
        lambda x: F.adaptive_max_pool3d(x, (2, 3, 4), True),
    ],
)
def test_max_pooling_with_ties_and_nan(rng, pool):
    array = rng.choice([0, 1, 2, -np.inf, np.nan], (2, 5, 8, 11), p=[0.3, 0.3, 0.1, 0.28, 0.02])
    assert_twins_agree(pool, [array.astype("float32")], ["pooling.maxima", "max_pooling.unpick"])


@pytest.mark.parametrize(
    "resample",
    [
        lambda x: F.avg_pool2d(x, 3, 2, 1, True, False),
        lambda x: F.avg_pool3d(x, 2, 3),
        lambda x: F.adaptive_avg_pool2d(x, (3, 13)),
        lambda x: F.interpolate(x, (15, 4), mode="bicubic"),
    ],
)
def test_resampling(rng, resample):
    array = rng.normal(size=(3, 5, 7, 11)).astype("float32")
    array[0, 0, 3, 3] = np.nan
    assert_twins_agree(resample, [array], ["resampling.rows", "resampling.columns"])


@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
@pytest.mark.parametrize("pad", [(2, 0), (1, 3, 0, 2), (3, -1, 2, 2, -1, 1)])
def test_borders(rng, mode, pad):
    array = rng.normal(size=(2, 3, 4, 5, 6)[-2 - len(pad) // 2 :])
    assert_twins_agree(
        lambda x: F.pad(x, pad, mode),
        [array],
        ["resampling_padding.extend", "resampling_padding.fold"],
    )


@pytest.mark.parametrize("size", [2, 3])
def test_the_gradient_of_a_wide_average_fills_runs(rng, size):
    array = rng.normal(size=(2, 3, 100))
    assert_twins_agree(lambda x: F.adaptive_avg_pool1d(x, size), [array], ["resampling.runs"])


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
def test_grid_positions(rng, mode):
    grid = rng.uniform(-1.5, 1.5, (2, 4, 5, 2))
    grid[0, 0, :3, 0] = np.nan, np.inf, -1e30
    arrays = [rng.normal(size=(2, 3, 6, 7))]
    grid = opgrad.from_numpy(grid)
    assert_twins_agree(
        lambda x: F.grid_sample(x, grid, mode), arrays, ["grid_sampling.step_positions"]
    )


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_grid_blends_and_both_their_transposes(rng, mode):
    arrays = [rng.normal(size=(2, 3, 6, 7)), rng.uniform(-1.5, 1.5, (2, 4, 5, 2))]
    loops = ["grid_sampling.blend", "grid_sampling.unblend", "grid_sampling.unweigh"]
    assert_twins_agree(lambda x, grid: F.grid_sample(x, grid, mode), arrays, loops)


def test_fractional_windows_with_ties_and_nan(rng):
    array = rng.integers(0, 3, (2, 3, 9, 11)).astype(float)
    array[0, 0, ::2, 1::3] = np.nan
    offsets = opgrad.from_numpy(rng.uniform(size=(2, 3, 2)))

    def pooled(x):
        return F.fractional_max_pool2d(x, (2, 3), (5, 6), None, True, offsets)

    assert_twins_agree(pooled, [array], ["max_pooling.best_taps"])


@pytest.mark.parametrize("dim", [0, 1, (0, 2), None])
@pytest.mark.parametrize("name", ["var", "std", "amax"])
def test_reductions_whose_large_gradients_run_on_operators(rng, name, dim):
    array, dim = rng.normal(size=(9, 10, 11)) + 100, (0, 1, 2) if dim is None else dim
    assert_twins_agree(lambda x: getattr(x, name)(dim), [array], ["mul"])
