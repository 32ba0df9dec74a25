import numpy as np
from numpy.testing import assert_allclose

import opgrad
from opgrad.nn import functional as F

from ...closed_forms import check_digits, leaf


def test_a_query_that_sees_no_key_gives_zeros_at_every_order(rng):
    inputs = [leaf(rng.normal(size=(2, 3))) for _ in "qkv"]
    out = F.scaled_dot_product_attention(*inputs, opgrad.tensor([[True, True], [False, False]]))
    check_digits(out[1], [0, 0, 0])
    grads = opgrad.autograd.grad((out * out).sum(), inputs, create_graph=True)
    seconds = opgrad.autograd.grad(sum((each * each).sum() for each in grads), inputs)
    check_digits(grads[0][1], [0, 0, 0])
    assert all(each.isfinite().all() for each in seconds)


def test_attention_drops_weights_and_rescales_the_rest():
    zeros = opgrad.zeros(64, 2)
    weights = F.scaled_dot_product_attention(zeros, zeros, opgrad.eye(64), dropout_p=0.5).numpy()
    assert set(np.unique(weights)) == {0, 1 / 32}
    assert 0.4 < (weights == 0).mean() < 0.6


def test_large_attention_in_half_precision_has_the_gradient_of_single(rng):
    arrays = rng.normal(size=(4, 2, 256, 8)).astype("float16")

    def gradient(dtype):
        query, key, value, seed = (opgrad.from_numpy(each).to(dtype) for each in arrays)
        result = F.scaled_dot_product_attention(query.requires_grad_(), key, value)
        return opgrad.autograd.grad(result, query, seed)[0].float().numpy()

    assert_allclose(gradient(opgrad.float16), gradient(opgrad.float32), atol=2e-3)


def test_half_attention_does_not_overflow_beside_a_mask_of_any_dtype():
    query = opgrad.full((2, 4), 300.0, dtype=opgrad.float16)
    value = opgrad.tensor([[1.0], [3.0]], dtype=opgrad.float16)
    for mask in (None, opgrad.ones(2, 2).bool(), opgrad.zeros(2, 2).half(), opgrad.zeros(2, 2)):
        result = F.scaled_dot_product_attention(query, query, value, mask)
        assert (result.dtype, result.tolist()) == (opgrad.float16, [[2], [2]])
