"""Sums and averages of more terms than float16 can count, in every mode, against float32."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
import opgrad.nn.functional as F
from opgrad.func import jvp, vmap

ROWS = 70_000
CLASSES = opgrad.zeros(ROWS, dtype=opgrad.int64)
ones = opgrad.ones_like

TOTALS = {
    "mean": opgrad.mean,
    "mean along": lambda x: x.mean(0),
    "nanmean": opgrad.nanmean,
    "var": opgrad.var,
    "std": opgrad.std,
    "var_mean": lambda x: sum(opgrad.var_mean(x)),
    "cov": lambda x: opgrad.cov(x.T),
    "corrcoef": lambda x: opgrad.corrcoef(x.T)[0, 1],
    "tied amax": lambda x: x.amax(),
    "tied max": lambda x: x.max(),
    "tied median": lambda x: x.median(),
    "tied inf norm": lambda x: opgrad.linalg.vector_norm(x, np.inf),
    "norm": lambda x: x.norm(),
    "logsumexp": lambda x: x.logsumexp((0, 1)),
    "scatter mean": lambda x: x[:1].scatter_reduce(0, CLASSES[:, None].expand(-1, 2), x, "mean"),
    "index mean": lambda x: x[:1].index_reduce(0, CLASSES, x, "mean"),
    "sum": lambda x: (x / 64).sum(0),
    "cumsum": lambda x: (x / 64).cumsum(0)[-1],
    "logcumsumexp": lambda x: x.logcumsumexp(0)[-1],
    "dot": lambda x: (x[:, 0] / 64) @ x[:, 1],
    "product": lambda x: (x.T / 64) @ x,
    "einsum": lambda x: opgrad.einsum("ij,ij->j", x / 64, x),
    "convolution": lambda x: F.conv1d(x.T[None] / 64, x.T[None]),
    "trapezoid": lambda x: opgrad.trapezoid(x / 64, dim=0),
    "cdist": lambda x: opgrad.cdist(x.T, -x.T),
    "softmax": lambda x: x.softmax(0)[0] * 128,
    "log_softmax": lambda x: x.log_softmax(0)[0],
    "attention": lambda x: F.scaled_dot_product_attention(x[:1], x, x),
    "index_add": lambda x: x[:1].index_add(0, CLASSES, x / 64),
    "scatter_add": lambda x: x[:1].scatter_add(0, CLASSES[:, None].expand(-1, 2), x / 64),
    "index_put": lambda x: x[:1].index_put((CLASSES,), x / 64, accumulate=True),
    "bincount": lambda x: opgrad.bincount(CLASSES, x[:, 0] / 64).to(x.dtype),
    "repeated index": lambda x: x[CLASSES].mean(),
    "repeated gather": lambda x: x.gather(0, CLASSES[:, None]).mean(),
    "repeated embedding": lambda x: F.embedding(CLASSES, x).mean(),
    "repeated take": lambda x: x.take(CLASSES).mean(),
    "repeat_interleave": lambda x: x[:1].repeat_interleave(ROWS, 0).mean(),
    "broadcast": lambda x: (x[:1] * ones(x)).mean(),
    "replicating pad": lambda x: F.pad(x[:2][None], (0, ROWS), "replicate").mean(),
    "interpolate": lambda x: F.interpolate(x[:2][None], ROWS).mean(),
    "embedding_bag": lambda x: F.embedding_bag(opgrad.arange(ROWS)[None], x),
    "avg_pool": lambda x: F.avg_pool1d(x.T, ROWS),
    "adaptive_avg_pool": lambda x: F.adaptive_avg_pool1d(x.T, 1),
    "layer_norm": lambda x: F.layer_norm(x, x.shape)[0],
    "rms_norm": lambda x: F.rms_norm(x, x.shape, eps=1e-5)[0],
    "batch_norm": lambda x: F.batch_norm(x, None, None, training=True)[0],
    "group_norm": lambda x: F.group_norm(x.T[None], 1)[0, :, 0],
    "cosine_similarity": lambda x: F.cosine_similarity(x[:, 0], x[:, 1], 0),
    "normalize": lambda x: F.normalize(x, dim=0)[0],
    "mse_loss": lambda x: F.mse_loss(x, -ones(x)),
    "l1_loss": lambda x: F.l1_loss(x, -ones(x)),
    "smooth_l1_loss": lambda x: F.smooth_l1_loss(x, -ones(x)),
    "bce": lambda x: F.binary_cross_entropy(x / 4, ones(x)),
    "bce with logits": lambda x: F.binary_cross_entropy_with_logits(x, 0 * ones(x)),
    "kl_div": lambda x: F.kl_div(x, ones(x), reduction="batchmean"),
    "multi_margin_loss": lambda x: F.multi_margin_loss(x, CLASSES, margin=5),
    "nll_loss": lambda x: F.nll_loss(x, CLASSES),
    "weighted nll_loss": lambda x: F.nll_loss(x, CLASSES, ones(x[0])),
    "cross_entropy": lambda x: F.cross_entropy(x, CLASSES),
    "smoothed cross_entropy": lambda x: F.cross_entropy(x, CLASSES, label_smoothing=0.1),
    "cross_entropy of an image": lambda x: F.cross_entropy(x.T[None], CLASSES[None]),
    "cross_entropy of shares": lambda x: F.cross_entropy(x, ones(x) / 2),
}


def in_every_mode(function, x, direction):
    leaf = x.clone().requires_grad_()
    value = function(leaf)
    # The seed lifts each term's share above float16's subnormals.
    seed = opgrad.full_like(value, 256)
    found = {
        "value": value,
        "reverse": opgrad.autograd.grad(value, leaf, seed, retain_graph=True)[0],
        "recorded reverse": opgrad.autograd.grad(value, leaf, seed, create_graph=True)[0],
        "forward": jvp(function, (x,), (direction.to(x.dtype),))[1],
        "vmap": vmap(function)(x[None]),
    }
    assert {each.dtype for each in found.values()} == {x.dtype}
    return {mode: each.detach().float().numpy() for mode, each in found.items()}


@pytest.mark.parametrize("name", TOTALS)
def test_float16_is_float32_rounded(name, rng):
    x = opgrad.tensor(rng.choice([0.5, 2.0], (ROWS, 2), p=[0.3, 0.7]))
    direction = x + opgrad.tensor(rng.choice([0, 1.0], x.shape))
    found, expected = (in_every_mode(TOTALS[name], y, direction) for y in (x.half(), x.float()))
    for mode, wanted in expected.items():
        assert_allclose(found[mode], wanted, 0, 0.01 * abs(wanted).max(), False, mode)


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_saved_number_beyond_the_range_of_half_stays_a_number(create_graph):
    x = opgrad.tensor(0.25, dtype=opgrad.float16, requires_grad=True)
    seed = opgrad.tensor(0.125, dtype=opgrad.float16)
    for source, cotangent in ((x, seed), (x[None], seed[None])):
        [grad] = opgrad.autograd.grad(source * 2.0**17, x, cotangent, create_graph=create_graph)
        assert (grad.item(), grad.dtype) == (2.0**14, opgrad.float16)
