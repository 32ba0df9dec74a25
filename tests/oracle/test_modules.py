"""Every module against PyTorch's: signature, state, initialisation, output and gradients."""

import inspect
import types

import numpy as np
import pytest

import opgrad

torch = pytest.importorskip("torch")

MODULES = {
    name
    for name in opgrad.nn.__all__
    if isinstance(kind := getattr(opgrad.nn, name), type) and issubclass(kind, opgrad.nn.Module)
}
WITHOUT_FORWARD = {"Module", "ModuleDict", "ModuleList", "ParameterDict", "ParameterList"}
BASES = {"RNNBase", "RNNCellBase"}

# Each case is a constructor call and the arguments of `forward`.
CASES = [
    *[
        (f"{name}()", "t(3, 4) * 3")
        for name in (  # noqa: SIM905
            "ReLU ReLU6 ELU CELU SELU GELU GLU SiLU Mish LeakyReLU Hardtanh Hardshrink Softshrink "
            "Hardsigmoid Hardswish LogSigmoid Softplus Softsign Tanhshrink Sigmoid Tanh Identity "
            "PReLU"
        ).split()
    ],
    ("ELU(0.5, True)", "t(3, 4) * 1"),
    ("GELU('tanh')", "t(3, 4)"),
    ("Threshold(0.1, 5)", "t(3, 4)"),
    ("RReLU(0.1, 0.5).eval()", "t(3, 4)"),
    ("PReLU(4, 0.1)", "t(3, 4, 2)"),
    *[(f"{name}(0)", "t(3, 4)") for name in ("Softmax", "LogSoftmax", "Softmin")],
    ("Softmax2d()", "t(2, 3, 2, 2)"),
    *[
        (f"{n}(0.7).eval()", "t(3, 4, 2)")
        for n in ("Dropout", "AlphaDropout", "FeatureAlphaDropout")
    ],
    ("Flatten()", "t(2, 3, 4)"),
    ("Unflatten(1, (2, 3))", "t(2, 6)"),
    ("ChannelShuffle(2)", "t(1, 6, 2, 2)"),
    ("PixelShuffle(2)", "t(1, 8, 2, 3)"),
    ("PixelUnshuffle(2)", "t(1, 2, 4, 6)"),
    ("Unfold(2, 1, 1, 2)", "t(1, 2, 4, 6)"),
    ("Fold((4, 5), 2)", "t(1, 8, 12)"),
    ("Upsample(scale_factor=1.5, mode='bicubic')", "t(1, 2, 4, 4)"),
    ("UpsamplingNearest2d(5)", "t(1, 2, 3, 3)"),
    ("UpsamplingBilinear2d(scale_factor=2)", "t(1, 2, 3, 3)"),
    ("FractionalMaxPool2d(2, 3, _random_samples=chance(1, 2, 2).detach())", "t(1, 2, 7, 7)"),
    ("FractionalMaxPool3d(2, 3, _random_samples=chance(1, 2, 3).detach())", "t(1, 2, 7, 7, 7)"),
    ("LocalResponseNorm(3, 0.5)", "t(2, 5, 3)"),
    ("CosineSimilarity()", "t(3, 4), t(3, 4)"),
    ("PairwiseDistance(1, keepdim=True)", "t(3, 4), t(3, 4)"),
    ("Linear(4, 3)", "t(2, 5, 4)"),
    ("Linear(4, 3, False)", "t(4)"),
    ("LazyLinear(3)", "t(2, 5, 4)"),
    *[(f"LazyConv{n}d(4, 2, groups=2)", f"t(2, 6{', 3' * n})") for n in (1, 2, 3)],
    *[(f"LazyConvTranspose{n}d(4, 2, 2, groups=2)", f"t(6{', 3' * n})") for n in (1, 2, 3)],
    *[(f"LazyBatchNorm{n}d()", f"t(2, 4{', 3' * n})") for n in (1, 2, 3)],
    *[(f"LazyInstanceNorm{n}d()", f"t(2, 4{', 3' * n})") for n in (1, 2, 3)],
    ("Bilinear(4, 3, 2)", "t(5, 4), t(5, 3)"),
    ("LayerNorm((3, 4))", "t(2, 3, 4)"),
    ("LayerNorm(4, bias=False)", "t(2, 4)"),
    ("RMSNorm(4)", "t(2, 4)"),
    ("GroupNorm(2, 4)", "t(2, 4, 3)"),
    ("BatchNorm1d(4, momentum=None)", "t(5, 4)"),
    ("BatchNorm1d(4, affine=False, track_running_stats=False).eval()", "t(5, 4)"),
    ("Embedding(5, 3, padding_idx=-1)", "index(5, 4, 6)"),
    ("Embedding(5, 3, max_norm=0.5)", "index(5, 4)"),
    ("Embedding.from_pretrained(t(5, 3).detach(), False)", "index(5, 4)"),
    ("EmbeddingBag(5, 3, mode='max')", "index(5, 4, 2)"),
    ("EmbeddingBag(5, 3, mode='sum')", "index(5, 6), tensor([0, 2]), t(6)"),
    ("Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2))", "t(5, 3)"),
    *[(f"{n}Loss()", "t(3, 4), t(3, 4)") for n in ("L1", "MSE", "SmoothL1")],
    ("SoftMarginLoss()", "t(3, 4), t(3, 4).detach().sign()"),
    ("HuberLoss('none', 0.5)", "t(3, 4), t(3, 4)"),
    ("BCELoss(chance(4).detach())", "chance(3, 4), chance(3, 4)"),
    ("BCEWithLogitsLoss(pos_weight=chance(4).detach())", "t(3, 4), chance(3, 4)"),
    ("CrossEntropyLoss(chance(4).detach(), label_smoothing=0.1)", "t(6, 4), index(4, 6)"),
    ("NLLLoss(ignore_index=1, reduction='sum')", "t(6, 4), index(4, 6)"),
    ("KLDivLoss(reduction='batchmean')", "t(3, 4), chance(3, 4)"),
    ("PoissonNLLLoss()", "t(3, 4), chance(3, 4)"),
    ("GaussianNLLLoss(full=True)", "t(3, 4), t(3, 4), chance(3, 4)"),
    ("CTCLoss()", "t(6, 2, 4).log_softmax(2), index(3, 2, 2) + 1, (6, 5), (2, 1)"),
    ("CosineEmbeddingLoss(0.1)", "t(3, 4), t(3, 4), index(2, 3) * 2 - 1"),
    ("HingeEmbeddingLoss()", "t(6), index(2, 6) * 2 - 1"),
    ("MarginRankingLoss(0.5)", "t(6), t(6), index(2, 6) * 2 - 1"),
    ("MultiLabelMarginLoss()", "t(1, 4), tensor([[3, 0, -1, 1]])"),
    ("MultiLabelSoftMarginLoss()", "t(3, 4), index(2, 3, 4)"),
    ("MultiMarginLoss(2, 0.5)", "t(3, 4), index(4, 3)"),
    ("TripletMarginLoss(swap=True)", "t(3, 4), t(3, 4), t(3, 4)"),
    ("TripletMarginWithDistanceLoss(distance_function=nn.Bilinear(4, 4, 1))", "*t(3, 3, 4)"),
    ("RNNCell(3, 4, nonlinearity='relu')", "t(2, 3), t(2, 4)"),
    ("GRUCell(3, 4)", "t(3), t(4)"),
    ("LSTMCell(3, 4)", "t(2, 3), (t(2, 4), t(2, 4))"),
    ("LSTMCell(3, 4, False)", "t(3)"),
    ("RNN(3, 4, 2, 'relu', False)", "t(5, 2, 3), t(2, 2, 4)"),
    ("LSTM(3, 4, 2, bidirectional=True, proj_size=2)", "t(5, 2, 3), (t(4, 2, 2), t(4, 2, 4))"),
    ("LSTM(3, 4, bidirectional=True)", "packed(2, 5, 1, 4), (t(2, 4, 4), t(2, 4, 4))"),
    ("GRU(3, 4, 2, dropout=1.0)", "t(5, 3), t(2, 4)"),
    ("GRU(3, 4, 2, bidirectional=True)", "packed(2, 5, 1, 4), t(4, 4, 4)"),
    *[
        (f"{name}(3, 4, 2, batch_first=True, bidirectional=True)", input)
        for name in ("RNN", "LSTM", "GRU")
        for input in ("t(2, 5, 3)", "t(5, 3)", "packed(3, 1, 2)")
    ],
    ("MultiheadAttention(6, 2)", "*[t(4, 2, 6)] * 3"),
    ("MultiheadAttention(6, 2)", "*[t(4, 6)] * 3, hide(4), True, hide(2, 4, 4), False"),
    ("MultiheadAttention(6, 2, batch_first=True)", "*[t(4, 6)] * 3"),
    ("MultiheadAttention(6, 3, 0.0, False)", "t(4, 2, 6), *[t(5, 2, 6)] * 2, attn_mask=t(6, 4, 5)"),
    (
        "MultiheadAttention(6, 2, 0.0, True, True, True, 3, 4, True)",
        "t(2, 4, 6), t(2, 5, 3), t(2, 5, 4), hide(2, 5), False, hide(4, 5)",
    ),
    ("TransformerEncoderLayer(6, 2, 8, 0.0, 'gelu', batch_first=True)", "t(2, 4, 6)"),
    ("TransformerEncoderLayer(6, 2, 8, 0.0, nn.PReLU(), norm_first=True)", "t(4, 2, 6), t(4, 4)"),
    ("TransformerDecoderLayer(6, 2, 8, 0.0, bias=False)", "t(4, 6), t(3, 6), None, hide(4, 3)"),
    (
        "TransformerEncoder(nn.TransformerEncoderLayer(6, 2, 8, 0.0), 2, nn.LayerNorm(6), False)",
        "t(4, 2, 6), src_key_padding_mask=hide(2, 4)",
    ),
    (
        "TransformerDecoder(nn.TransformerDecoderLayer(6, 2, 8, 0.0, norm_first=True), 2)",
        "t(4, 2, 6), t(3, 2, 6), memory_key_padding_mask=hide(2, 3)",
    ),
    (
        "Transformer(6, 2, 2, 1, 8, 0.0, batch_first=True)",
        "t(2, 3, 6), t(2, 4, 6), None, nn.Transformer.generate_square_subsequent_mask(4).double()",
    ),
]
for rank in (1, 2, 3):
    image = f"t(2, 4{', 5' * rank})"
    CASES += [
        (call.replace("#", f"{rank}d"), image)
        for call in (
            "Conv#(4, 2, 3, 2, 1, groups=2)",
            "Conv#(4, 2, 2, padding='same', bias=False, padding_mode='reflect')",
            "Conv#(4, 2, 2, 1, 1, 2, padding_mode='circular')",
            "ConvTranspose#(4, 2, 3, 2, 1, 1, 2)",
            "BatchNorm#(4)",
            "BatchNorm#(4, bias=False).eval()",
            "InstanceNorm#(4)",
            "InstanceNorm#(4, affine=True, track_running_stats=True)",
            "InstanceNorm#(4, track_running_stats=True).eval()",
            "MaxPool#(2, None, 1, 1, True)",
            "AvgPool#(2, 2, 0, True)",
            "LPPool#(2, 2)",
            "AdaptiveAvgPool#(3)",
            "AdaptiveMaxPool#(3, True)",
            "Dropout#(1.0)",
            "ConstantPad#(1, 3.5)",
            *(f"{kind}Pad#(2)" for kind in ("Zero", "Reflection", "Replication", "Circular")),
        )
    ]
    CASES += [
        (f"InstanceNorm{rank}d(4)", f"{image}[0]"),
        (f"ConvTranspose{rank}d(4, 2, 3, 2)", f"{image}, output_size={(12,) * rank}"),
        (
            f"MaxUnpool{rank}d(2)",
            f"*F.max_pool{rank}d({image}, 2, return_indices=True), {(5,) * rank}",
        ),
    ]


def namespace(lib, seed):
    """What cases are written in. `leaves` collects the inputs that require grad."""
    rng, leaves = np.random.default_rng(seed), []

    def leaf(values):
        leaves.append(lib.tensor(values, requires_grad=True))
        return leaves[-1]

    def t(*shape):
        return leaf(rng.normal(size=shape))

    def hide(*shape):
        return lib.tensor((rng.random(shape) < 0.4) & (np.arange(shape[-1]) > 0))

    return {
        **vars(lib.nn),
        "nn": lib.nn,
        "F": lib.nn.functional,
        "rnn": lib.nn.utils.rnn,
        "tensor": lib.tensor,
        "leaves": leaves,
        "t": t,
        "hide": hide,
        "chance": lambda *shape: leaf(rng.uniform(0.1, 0.9, shape)),
        "index": lambda high, *shape: lib.tensor(rng.integers(0, high, shape)),
        "packed": lambda *sizes: lib.nn.utils.rnn.pack_sequence([t(n, 3) for n in sizes], False),
    }


def flat(value):
    if isinstance(value, tuple | list):
        return [tensor for item in value for tensor in flat(item)]
    return [] if value is None else [value]


def arrays(named):
    return {key: None if t is None else t.detach().numpy().copy() for key, t in named}


def run(lib, constructor, arguments, seed):
    """Everything to compare, after giving the state random values and making two calls."""
    names, rng = namespace(lib, seed), np.random.default_rng([seed, 1])
    module = names["module"] = eval(constructor, names).double()
    if constructor.startswith("Lazy"):
        eval(f"module({arguments})", names)
        assert type(module).__name__ == constructor.removeprefix("Lazy").partition("(")[0]
    state = {
        key: lib.tensor(rng.uniform(0.1 if value.ndim == 1 else -0.9, 0.9, tuple(value.shape)))
        for key, value in module.state_dict().items()
        if value.is_floating_point()
    }
    module.load_state_dict(state, strict=False)
    outputs = flat([eval(f"module({arguments})", names) for _ in range(2)])
    recorded = [each for each in outputs if each.requires_grad]
    sum(
        (each * lib.tensor(rng.normal(size=tuple(each.shape)))).sum() for each in recorded
    ).backward()
    return {
        "output": arrays(enumerate(outputs)),
        "input gradient": arrays(enumerate(each.grad for each in names["leaves"])),
        "gradient": arrays((key, each.grad) for key, each in module.named_parameters()),
        "state": arrays(module.state_dict().items()),
        "children": dict.fromkeys(key for key, _ in module.named_modules()),
    }


def assert_same(ours, theirs, what=""):
    assert list(ours) == list(theirs), what
    for key, expected in theirs.items():
        if expected is None:
            assert ours[key] is None, f"{what} {key}"
        else:
            np.testing.assert_allclose(
                ours[key], expected, 1e-7, 1e-9, err_msg=f"{what} {key}", strict=True
            )


def test_every_module_has_a_case():
    assert {call.partition("(")[0].partition(".")[0] for call, _ in CASES} == (
        MODULES - WITHOUT_FORWARD - BASES
    )


@pytest.mark.parametrize(("constructor", "arguments"), CASES)
def test_state_output_and_gradients(constructor, arguments, seed):
    ours, theirs = (run(lib, constructor, arguments, seed) for lib in (opgrad, torch))
    for what in theirs:
        assert_same(ours[what], theirs[what], what)


def symmetric(lib):
    class Symmetric(lib.nn.Module):
        def forward(self, x):
            return x.triu() + x.triu(1).mT

    return Symmetric()


@pytest.mark.parametrize(
    ("constructor", "arguments"),
    [
        (f"utils.{form}{call}", arguments)
        for form in ("", "parametrizations.")
        for call, arguments in [
            ("weight_norm(Linear(4, 3))", "t(2, 4)"),
            ("weight_norm(Linear(4, 3), 'bias', None)", "t(2, 4)"),
            ("weight_norm(Conv1d(2, 3, 4), dim=2)", "t(2, 5)"),
            ("weight_norm(Conv1d(2, 3, 4), dim=-1)", "t(2, 5)"),
            ("weight_norm(Conv1d(2, 3, 4), dim=-2)", "t(2, 5)"),
            ("weight_norm(LSTM(2, 3), 'weight_hh_l0')", "t(4, 2)"),
            ("spectral_norm(Linear(4, 3))", "t(2, 4)"),
            ("spectral_norm(Linear(4, 3), 'bias')", "t(2, 4)"),
            ("spectral_norm(Linear(4, 3)).eval()", "t(2, 4)"),
            ("spectral_norm(Conv2d(2, 3, 2), n_power_iterations=3)", "t(2, 3, 3)"),
            ("spectral_norm(ConvTranspose1d(2, 3, 2))", "t(2, 3)"),
        ]
    ],
)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_normalised_weights(constructor, arguments, seed):
    test_state_output_and_gradients(constructor, arguments, seed)


@pytest.mark.parametrize("trivialised", [True, False])
@pytest.mark.parametrize("kind", [None, "matrix_exp", "cayley", "householder"])
@pytest.mark.parametrize("shape", [(3, 3), (2, 4), (2, 5, 3)])
def test_orthogonal_weights(shape, kind, trivialised, seed):
    def history(lib):
        t, module = namespace(lib, seed)["t"], lib.nn.Module()
        module.weight = lib.nn.Parameter(t(*shape))
        lib.nn.utils.parametrizations.orthogonal(
            module, "weight", kind, use_trivialization=trivialised
        )
        start, functions = module.weight.detach(), module.parametrizations.weight
        if trivialised:  # its further columns are random
            functions[0].base = t(*functions[0].base.shape).detach()
        functions.original.data += t(*shape).data * (1 - lib.eye(*shape[-2:]))
        (module.weight * t(*shape)).sum().backward()
        seen = [start, module.weight, functions.original.grad]
        return arrays(enumerate(seen)) | dict.fromkeys(module.state_dict())

    assert_same(history(opgrad), history(torch))


@pytest.mark.parametrize("leave", [True, False])
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_life_of_a_parametrization(leave, seed):
    def history(lib):
        names, parametrize = namespace(lib, seed), lib.nn.utils.parametrize
        t, layer, seen = names["t"], lib.nn.Linear(3, 3).double(), []

        class Double(lib.nn.Module):
            def forward(self, x):
                return 2 * x

            def right_inverse(self, x):
                return x / 2

        def note():
            seen.extend(arrays([(f"{len(seen)} value", layer.weight)]).items())
            seen.extend(arrays(layer.state_dict(prefix=f"{len(seen)} ").items()).items())
            seen.append((f"{len(seen)} {type(layer).__name__}", None))

        layer.load_state_dict({"weight": t(3, 3), "bias": t(3)})
        for _ in range(2):
            parametrize.register_parametrization(layer, "weight", Double())
            note()
        layer.weight = t(3, 3)
        note()
        parametrize.register_parametrization(layer, "weight", symmetric(lib))
        note()
        parametrize.remove_parametrizations(layer, "weight", leave)
        note()
        lib.nn.utils.remove_weight_norm(lib.nn.utils.weight_norm(layer))
        note()
        return dict(seen)

    assert_same(history(opgrad), history(torch))


def described(function):
    return [
        (
            p.name,
            p.kind,
            p.default.__name__ if isinstance(p.default, types.FunctionType) else p.default,
        )
        for p in inspect.signature(function).parameters.values()
        if p.name not in ("min_value", "max_value")  # Hardtanh's deprecated spellings
    ]


@pytest.mark.parametrize(
    "name",
    sorted(n for n in MODULES if "kwargs" not in str(inspect.signature(getattr(torch.nn, n)))),
)
def test_constructor_signature(name):
    assert described(getattr(opgrad.nn, name)) == described(getattr(torch.nn, name))


@pytest.mark.parametrize(
    "constructor",
    [
        "Linear(300, 900)",
        "Bilinear(30, 5, 900)",
        "Conv2d(8, 900, 3, groups=2)",
        "ConvTranspose1d(6, 900, 3, groups=3)",
        "Embedding(100, 100, 0)",
        "BatchNorm2d(5)",
        "LayerNorm(5)",
        "PReLU(5)",
        "LSTM(20, 225, proj_size=30)",
        "GRUCell(20, 300)",
        "MultiheadAttention(900, 2, add_bias_kv=True, kdim=30)",
        "Transformer(900, 2, 1, 1, 900, batch_first=True)",
    ],
)
def test_initial_weights_have_the_same_spread(constructor, seed):
    torch.manual_seed(seed)
    ours, theirs = (eval(constructor, vars(lib.nn).copy()).state_dict() for lib in (opgrad, torch))
    for key, expected in theirs.items():
        size = [np.mean(each.numpy() ** 2.0) ** 0.5 for each in (ours[key], expected)]
        assert size[0] == pytest.approx(size[1], rel=0.15), key


@pytest.mark.parametrize(
    "call",
    [
        "rnn.pad_sequence([t(2, 3), t(4, 3)], True, -1.0, 'left')",
        "rnn.pack_padded_sequence(t(3, 5, 2), [4, 4, 1], True)",
        "rnn.pad_packed_sequence(packed(2, 5, 1), True, 7.0, 6)",
        "rnn.unpack_sequence(packed(2, 5, 1))",
        "init.dirac_(t(4, 3, 3, 2), 2), init.eye_(t(2, 3))",
        "utils.parameters_to_vector([t(2, 3), t(4)])",
        "F.multi_head_attention_forward(*[t(3, 2, 4)] * 3, 4, 2, t(12, 4), t(12), None, None, "
        "False, 0.0, t(4, 4), None, static_k=t(4, 5, 2), static_v=t(4, 5, 2))",
    ],
)
def test_functions(call, seed):
    assert_same(
        *(arrays(enumerate(flat(eval(call, namespace(lib, seed))))) for lib in (opgrad, torch))
    )


@pytest.mark.parametrize("norm_type", [1, 2, float("inf")])
def test_clipping(norm_type, seed):
    def clipped(lib):
        t = namespace(lib, seed)["t"]
        parameters = [t(3, 4), t(5), t(2)]
        sum((each**3).sum() for each in parameters[:2]).backward()
        total = lib.nn.utils.clip_grad_norm_(parameters, 0.5, norm_type)
        lib.nn.utils.clip_grad_value_(parameters, 0.1)
        return arrays(enumerate([total, *(each.grad for each in parameters)]))

    assert_same(clipped(opgrad), clipped(torch))
