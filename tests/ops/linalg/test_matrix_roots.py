"""`matrix_sqrt` and `matrix_log`, where eigenvalues repeat, vanish or differ widely."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad import func, linalg
from opgrad.autograd import gradcheck, gradgradcheck

INVERSES = {linalg.matrix_sqrt: lambda x: x @ x, linalg.matrix_log: linalg.matrix_exp}
SCALARS = {linalg.matrix_sqrt: np.sqrt, linalg.matrix_log: np.log}
both = pytest.mark.parametrize("f", INVERSES)


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape)


@both
@pytest.mark.parametrize("above", [0, 1])
def test_repeated_eigenvalues_have_derivatives(f, above):
    a = opgrad.tensor(4 * np.eye(3) + above * np.eye(3, k=1), requires_grad=True)
    assert gradcheck(f, a, check_forward_ad=True) and gradgradcheck(f, a)


@both
def test_the_inverse_undoes_three_derivatives(f):
    def along(t):
        return INVERSES[f](f(opgrad.tensor(2 * np.eye(3)) + t * opgrad.tensor(noise(3, 3))))

    zero = opgrad.zeros((), dtype=opgrad.float64)
    assert_allclose(func.jacfwd(along)(zero), noise(3, 3))
    assert_allclose(func.jacfwd(func.jacrev(func.jacfwd(along)))(zero), 0, atol=1e-12)


@both
@pytest.mark.parametrize("scale", [1e-200, 1e-12, 1e12, 1e200])
def test_any_scale_and_any_units(f, scale):
    a, change, units = noise(4, 4) + 5 * np.eye(4), noise(1, 4, 4)[0], 1e6 ** np.arange(4)
    skew = units[:, None] / units
    value, slope = func.jvp(f, (opgrad.tensor(a),), (opgrad.tensor(change),))
    got = func.jvp(f, (opgrad.tensor(a * skew * scale),), (opgrad.tensor(change * skew * scale),))
    factor, shift = (scale**0.5, 0) if f is linalg.matrix_sqrt else (1, np.log(scale) * np.eye(4))
    assert_allclose(got[0].numpy() / skew, factor * value.numpy() + shift, rtol=1e-9)
    assert_allclose(got[1].numpy() / skew, factor * slope.numpy(), rtol=1e-9)


@both
def test_eigenvalues_that_differ_widely(f):
    values = np.array([1e-20, 3.0, 1e20])
    images = SCALARS[f](values)
    expected = (images[:, None] - images) / (values[:, None] - values + np.eye(3))
    expected += np.diag(SCALARS[f](values * (1 + 1e-30j)).imag / values * 1e30)
    value, slope = func.jvp(f, (opgrad.tensor(np.diag(values)),), (opgrad.ones(3, 3).double(),))
    assert_allclose(value, np.diag(images), rtol=1e-14)
    assert_allclose(slope, expected, rtol=1e-12)


@both
def test_negative_eigenvalues_need_complex_input(f):
    a = opgrad.tensor([[-4.0, 1.0], [0.0, 9.0]], dtype=opgrad.float64)
    with pytest.raises(linalg.LinAlgError, match="pass a complex matrix"):
        f(a)
    assert_allclose(f(a + 0j).diagonal(), SCALARS[f](np.array([-4, 9 + 0j])))
    assert_allclose(INVERSES[f](f(a + 0j)), a, atol=1e-13)


@both
@pytest.mark.parametrize("seed", range(8))
def test_derivatives_keep_to_the_upper_side_of_the_branch_cut(f, seed):
    a = opgrad.tensor(np.random.default_rng(seed).normal(size=(4, 4)), requires_grad=True)
    images = SCALARS[f](np.linalg.eigvals(a.detach().numpy()) + 0j)
    assert_allclose(f(a.detach() + 0j).trace(), images.sum())
    assert gradcheck(lambda a: f(a + 0j), a, check_forward_ad=True, fast_mode=True)


@both
def test_a_nan_spoils_only_its_own_matrix(f):
    a = opgrad.tensor(noise(2, 2, 2) + 4 * np.eye(2))
    a[0, 0, 1] = np.nan
    assert f(a)[0].isnan().all() and opgrad.allclose(f(a)[1], f(a[1]))


@pytest.mark.parametrize("dtype", [opgrad.float32, opgrad.float64])
def test_singular_covariances_and_their_products_have_roots(dtype):
    first, second = (opgrad.tensor(x @ x.T, dtype=dtype) for x in noise(2, 20, 5))
    for a in (first, first @ second, first * 0):
        root = linalg.matrix_sqrt(a)
        assert (root @ root - a).abs().max() <= 1e-5 * a.abs().max()
