"""Random geometries and options against PyTorch, in values and gradients."""

import itertools

import numpy as np
import pytest

import opgrad

torch = pytest.importorskip("torch")


def run(library, name, arrays, options):
    leaves = [library.from_numpy(each.copy()).requires_grad_() for each in arrays]
    result = getattr(library.nn.functional, name)(*leaves, **options)
    result, *indices = result if isinstance(result, tuple) else (result,)
    cotangent = np.cos(np.arange(result.numel())).reshape(result.shape)
    gradients = library.autograd.grad(result, leaves, library.from_numpy(cotangent))
    return [each.detach().numpy() for each in (result, *indices, *gradients)]


def assert_same(name, *arrays, **options):
    expected = run(torch, name, arrays, options)
    note = f"{name} {[each.shape for each in arrays]} {options}"
    for found, wanted in zip(run(opgrad, name, arrays, options), expected, strict=True):
        np.testing.assert_allclose(found, wanted, 1e-7, 1e-9, err_msg=note, strict=True)


def draw(rng, low, high, rank):
    return rng.integers(low, high + 1, rank).tolist()


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_pooling(rng, rank):
    for _ in range(20):
        kernel = draw(rng, 1, 3, rank)
        x = rng.integers(1, 5, (2, 2, *draw(rng, 5, 8, rank))).astype(float)  # with ties
        window = {"kernel_size": kernel, "stride": draw(rng, 1, 4, rank)}
        window["ceil_mode"], include = (rng.random(2) < 0.5).tolist()
        power = {"norm_type": float(rng.choice([1, 2, 2.5])), "kernel_size": kernel[0]}
        assert_same(f"lp_pool{rank}d", x, **window | power)
        window["padding"] = [int(rng.integers(k // 2 + 1)) for k in kernel]
        assert_same(f"avg_pool{rank}d", x, count_include_pad=include, **window)
        dilation = draw(rng, 1, 2, rank)
        assert_same(f"max_pool{rank}d", x, dilation=dilation, return_indices=True, **window)
        size = draw(rng, 1, 10, rank)
        assert_same(f"adaptive_avg_pool{rank}d", x, output_size=size)
        assert_same(f"adaptive_max_pool{rank}d", x, output_size=size, return_indices=True)


@pytest.mark.parametrize("rank", [2, 3])
def test_fractional_pooling(rng, rank):
    x, offsets = rng.normal(size=(2, 3, 9, 8, 11)[: rank + 2]), rng.random((2, 3, rank))
    found, wanted = (
        getattr(library.nn.functional, f"fractional_max_pool{rank}d")(
            library.from_numpy(x), 2, None, (0.6,) * rank, True, library.from_numpy(offsets)
        )
        for library in (opgrad, torch)
    )
    for ours, theirs in zip(found, wanted, strict=True):
        np.testing.assert_array_equal(ours.numpy(), theirs.numpy(), strict=True)


@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
def test_padding_and_cropping(rng, mode):
    for pad in itertools.product(range(-2, 4), repeat=2):
        assert_same("pad", rng.normal(size=(2, 2, 6)), pad=pad, mode=mode)


@pytest.mark.parametrize(
    ("mode", "rank", "options"),
    [
        *[(mode, rank, {}) for mode in ("nearest", "nearest-exact", "area") for rank in (1, 2, 3)],
        *[
            (mode, rank, {"align_corners": corners})
            for mode, rank in (("linear", 1), ("bilinear", 2), ("bicubic", 2), ("trilinear", 3))
            for corners in (False, True)
        ],
        *[(mode, 2, {"antialias": True}) for mode in ("bilinear", "bicubic", "lanczos")],
        ("bilinear", 2, {"antialias": True, "align_corners": True}),
    ],
)
def test_interpolation(rng, mode, rank, options):
    # These sizes avoid the cases in which PyTorch contradicts itself; see docs/differences.md.
    for _ in range(20):
        size = rng.choice([5, 7, 11], rank)
        x = rng.normal(size=(1, 2, *size))
        target = rng.choice([2, 3, 4, 6, 9, 13, 24], rank).tolist()
        assert_same("interpolate", x, size=target, mode=mode, **options)
        factors = (np.array(target) + rng.uniform(0.1, 0.9, rank)) / size
        assert_same("interpolate", x, scale_factor=factors.tolist(), mode=mode, **options)


def test_linear_interpolation_to_the_same_length_or_to_one(rng):
    x = rng.normal(size=(1, 2, 4, 6))
    for corners in False, True:
        options = {"mode": "bilinear", "align_corners": corners}
        assert_same("interpolate", x, scale_factor=(1.05, 0.2), **options)


@pytest.mark.parametrize("corners", [False, True])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
def test_grid_sample_far_outside(rng, mode, padding, corners):
    for size in [(4, 5), (1, 3)] + [(3, 2, 4)] * (mode != "bicubic"):
        x = rng.normal(size=(2, 2, *size))
        grid = rng.normal(0, 2, (2, *(6,) * len(size), len(size)))
        assert_same("grid_sample", x, grid, mode=mode, padding_mode=padding, align_corners=corners)


@pytest.mark.parametrize("corners", [False, True])
def test_affine_grid(rng, corners):
    for size in (2, 1, 3, 4), (2, 1, 2, 3, 4):
        theta = rng.normal(size=(2, len(size) - 2, len(size) - 1))
        assert_same("affine_grid", theta, size=size, align_corners=corners)


def test_fold(rng):
    options = {"kernel_size": (2, 3), "dilation": (2, 1), "padding": 1, "stride": (1, 2)}
    assert_same("fold", rng.normal(size=(2, 12, 15)), output_size=(5, 6), **options)
