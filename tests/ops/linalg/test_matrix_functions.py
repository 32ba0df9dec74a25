import numpy as np
import scipy.linalg

import opgrad
from opgrad.func import grad
from opgrad.testing import assert_close

from .matrices import normal


def test_matrix_exp_scales_each_matrix_and_each_gradient_for_itself(rng):
    batch = normal(rng, 3, 4, 4) * opgrad.tensor([1e-8, 1, 30])[:, None, None]
    np.testing.assert_allclose(batch.matrix_exp().numpy(), scipy.linalg.expm(batch.numpy()), 1e-8)
    plain = grad(lambda x: x.matrix_exp().sum())(batch[1])
    assert_close(grad(lambda x: x.matrix_exp().sum() * 1e100)(batch[1]), plain * 1e100)
