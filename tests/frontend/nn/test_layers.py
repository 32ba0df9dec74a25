import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad import nn
from opgrad.autograd import gradcheck, gradgradcheck
from opgrad.func import vmap
from opgrad.nn.utils import rnn
from opgrad.testing import assert_close


def test_batch_norm_updates_its_statistics_only_while_training(rng):
    values, layer = rng.normal(size=(6, 3)), nn.BatchNorm1d(3).double()
    layer(opgrad.tensor(values))
    layer.eval()(opgrad.tensor(values + 9)).sum().backward()
    assert_allclose(layer.running_mean.numpy(), 0.1 * values.mean(0))
    assert_allclose(layer.running_var.numpy(), 0.9 + 0.1 * values.var(0, ddof=1))


def test_batch_norm_without_momentum_averages_the_batches_it_accepted():
    batches, layer = opgrad.randn(3, 5, 2), nn.BatchNorm1d(2, momentum=None)
    with pytest.raises(ValueError):
        layer(opgrad.ones(1, 2))
    for batch in batches:
        layer(batch)
    assert_close(layer.running_mean, batches.mean((0, 1)))


@pytest.mark.parametrize(
    "layer",
    [nn.Dropout(), nn.Dropout1d(), nn.AlphaDropout(), nn.FeatureAlphaDropout(), nn.RReLU()],
    ids=repr,
)
def test_random_layers_are_random_only_while_training(layer):
    x = opgrad.randn(8, 8, 2)
    assert not layer.train()(x).equal(layer(x))
    assert layer.eval()(x).equal(layer(x))


def test_a_losses_weight_is_a_buffer():
    assert nn.NLLLoss(opgrad.ones(2)).double().state_dict()["weight"].dtype is opgrad.float64


@pytest.mark.parametrize(
    ("make", "call"),
    [
        (lambda: nn.LSTM(2, 3, 2, bidirectional=True, proj_size=2), lambda m, x: m(x)[0]),
        (lambda: nn.GRU(2, 2), lambda m, x: m(rnn.pack_sequence([x[0], x[1, :1]]))[1]),
        (lambda: nn.MultiheadAttention(2, 2), lambda m, x: m(x, x, x)[1]),
        (lambda: nn.TransformerEncoderLayer(2, 1, 3, 0.0, "gelu", 0.1), lambda m, x: m(x)),
    ],
)
def test_sequence_layers_work_in_every_mode(make, call):
    module, samples = make().double(), opgrad.randn(2, 2, 2, 2).double()

    def function(x):
        return call(module, x)

    x = samples[0].clone().requires_grad_()
    assert gradcheck(function, [x], check_forward_ad=True) and gradgradcheck(function, [x])
    assert_close(vmap(function)(samples), opgrad.stack([function(each) for each in samples]))


@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
def test_packed_sequences_give_what_each_gives_alone(kind):
    layer = kind(3, 4, 2, bidirectional=True)
    sequences = [opgrad.randn(length, 3) for length in (2, 5, 1, 5)]
    packed, final = layer(rnn.pack_sequence(sequences, enforce_sorted=False))
    for position, output in enumerate(rnn.unpack_sequence(packed)):
        alone, state = layer(sequences[position])
        assert_close(output, alone)
        assert_close(final[-1][..., position, :], state[-1])


@pytest.mark.parametrize("need_weights", [False, True])
def test_attention_hides_later_keys_and_survives_hiding_all(need_weights):
    layer, x = nn.MultiheadAttention(4, 2), opgrad.randn(3, 4, requires_grad=True)
    output, _ = layer(x, x, x, need_weights=need_weights, is_causal=True)
    assert_close(output[1], layer(x[1:2], x[:2], x[:2])[0][0])
    output, _ = layer(x, x, x, opgrad.ones(3, dtype=opgrad.bool), need_weights)
    output.sum().backward()
    assert not output.any() and not x.grad.any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("nn.Conv2d(3, 4, 1, groups=2)", "equal groups"),
        ("nn.Conv2d(3, 4, (1, 2, 3))", "kernel_size takes one value or 2"),
        ("nn.Conv1d(1, 1, 3, 2, 'same')", "stride of 1"),
        ("nn.ConvTranspose1d(1, 1, 3, 2)(ones(1, 4), [11])", r"not in \[9, 11\)"),
        ("nn.BatchNorm2d(3)(ones(3, 3, 3))", "takes 4 dimensions"),
        ("nn.Embedding(3, 2, padding_idx=3)", "padding_idx"),
        ("nn.LSTM(2, 3, proj_size=3)", "proj_size"),
        ("nn.LSTM(2, 3)(ones(4, 1, 2), ones(1, 1, 3))", "a pair"),
        ("nn.GRU(2, 3)(ones(4, 5, 2), ones(1, 1, 3))", r"shape \(1, 5, 3\)"),
        ("nn.GRU(2, 3)(ones(0, 5, 2))", "at least one step"),
        ("nn.GRUCell(2, 3)(ones(4, 5))", "5 features"),
        ("nn.MultiheadAttention(4, 2)(ones(3, 2, 4), *[ones(3, 1, 4)] * 2)", "batch size"),
        ("nn.MultiheadAttention(4, 2)(*[ones(3, 2, 4)] * 3, ones(3, 2))", "key_padding_mask"),
        ("rnn.pack_padded_sequence(ones(3, 2), [1, 3])", "sorted"),
        ("rnn.pack_padded_sequence(ones(3, 2), [4, 3])", "from 1 to 3"),
        ("nn.utils.vector_to_parameters(ones(5), [ones(2, 2)])", "vector of 4"),
        ("nn.init.kaiming_normal_(ones(3))", "2 dimensions"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((RuntimeError, TypeError, ValueError), match=message):
        eval(call, {"nn": nn, "rnn": rnn, "ones": opgrad.ones})


@pytest.mark.parametrize(
    ("name", "options", "variance"),
    [
        ("xavier_uniform_", {"gain": 2}, 8 / 1200),
        ("xavier_normal_", {}, 2 / 1200),
        ("kaiming_uniform_", {"a": 1}, 1 / 400),
        ("kaiming_normal_", {"mode": "fan_out", "nonlinearity": "relu"}, 2 / 800),
    ],
)
def test_initial_variances(name, options, variance):
    weight = getattr(nn.init, name)(nn.Parameter(opgrad.empty(200, 100, 4)), **options)
    assert weight.is_leaf and weight.var().item() == pytest.approx(variance, rel=0.03)


@pytest.mark.parametrize("ends", [(-1, 2), (20, 23), (-23, -20)])
def test_truncated_normal_has_the_right_mean_also_far_out(ends):
    from scipy.stats import truncnorm

    values = nn.init.trunc_normal_(opgrad.empty(10_000), 0, 1, *ends).numpy()
    assert ends[0] <= values.min() and values.max() <= ends[1]
    assert values.mean() == pytest.approx(truncnorm.mean(*ends), abs=truncnorm.std(*ends) / 20)


def test_orthogonal_and_sparse_initialisation():
    wide = nn.init.orthogonal_(opgrad.empty(3, 2, 4), gain=2).flatten(1)
    assert_close(wide @ wide.T, 4 * opgrad.eye(3))
    assert (nn.init.sparse_(opgrad.empty(10, 4), 0.25) == 0).sum(0).tolist() == [3] * 4


@pytest.mark.parametrize("sparse", [False, True])
def test_clipping_scales_only_gradients_that_are_too_long(sparse):
    table = nn.Embedding(3, 2, sparse=sparse)
    table(opgrad.tensor([0, 0, 2])).sum().backward()
    norms = [nn.utils.clip_grad_norm_(table.parameters(), limit).item() for limit in (9, 1, 9)]
    assert_allclose(norms, [10**0.5, 10**0.5, 1], rtol=1e-5)


def test_clipping_can_refuse_a_non_finite_norm():
    parameter = nn.Parameter(opgrad.ones(2))
    parameter.grad = opgrad.tensor([1.0, np.inf])
    with pytest.raises(RuntimeError, match="non-finite"):
        nn.utils.clip_grad_norm_(parameter, 1, error_if_nonfinite=True)
    assert parameter.grad.tolist() == [1, np.inf]


def test_parameters_go_to_a_vector_and_back():
    layer = nn.Linear(2, 2)
    nn.utils.vector_to_parameters(opgrad.arange(6.0), layer.parameters())
    assert layer.bias.tolist() == [4, 5]
    assert nn.utils.parameters_to_vector(layer.parameters()).tolist() == list(range(6))


def test_modules_report_the_options_that_they_use():
    assert (nn.MaxPool2d(2).stride, nn.AvgPool3d(3).stride, nn.MaxPool1d(2, 1).stride) == (2, 3, 1)
    assert (nn.AvgPool1d(2).stride, nn.MaxUnpool2d(2).stride) == ((2,), (2, 2))
    assert nn.FractionalMaxPool2d(2, 3).output_size == (3, 3)
    assert (nn.ZeroPad2d(1).value, nn.UpsamplingNearest2d(4).mode) == (0, "nearest")


def test_a_table_of_integers_can_be_pretrained():
    table = nn.Embedding.from_pretrained(opgrad.tensor([[4], [7]]))
    assert table(opgrad.tensor(1)).tolist() == [7]
