import importlib
import inspect
import pkgutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad

from ..distribution_cases import CASES, TRANSFORMS, build, pairs, parameters, transform_and_input

torch = pytest.importorskip("torch")

ATTRIBUTES = "mean mode variance stddev probs logits scale_tril covariance_matrix precision_matrix"


@pytest.fixture(autouse=True)
def double_by_default():
    """Some of PyTorch's formulas make constants in the default dtype."""
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def outcome(lib, function, inputs=()):
    """The result and its gradients, or None where the library has no such thing."""
    try:
        result = function()
    except (NotImplementedError, AttributeError):
        return None
    found = [result]
    if inputs and result.requires_grad and result.isfinite().all():
        try:
            grads = lib.autograd.grad(
                result.sin().sum(), inputs, retain_graph=True, allow_unused=True
            )
        except NotImplementedError:  # PyTorch has no derivative of igamma by the concentration
            assert lib is torch
            return [result.detach().numpy()]
        found += [0 * x if grad is None else grad for x, grad in zip(inputs, grads, strict=True)]
    return [each.detach().numpy() for each in found]


def assert_same(ours, theirs, note):
    if theirs is not None:
        assert ours is not None, note
        for mine, other in zip(ours, theirs, strict=False):
            assert mine.shape == other.shape, note
            assert_allclose(mine, other, rtol=2e-5, atol=1e-6, err_msg=str(note))


def test_names_and_signatures():
    assert set(torch.distributions.__all__) == set(opgrad.distributions.__all__)
    for module in pkgutil.iter_modules(torch.distributions.__path__):
        theirs, ours = (
            importlib.import_module(f"{lib}.distributions.{module.name}")
            for lib in ("torch", "opgrad")
        )
        for name in getattr(theirs, "__all__", ()):
            other, mine = getattr(theirs, name), getattr(ours, name)
            if inspect.isclass(other) or inspect.isfunction(other):
                wanted, found = (inspect.signature(each).parameters for each in (other, mine))
                assert list(wanted) == list(found), name
            if inspect.isclass(other):
                assert not {each for each in dir(other) if each[0] != "_"} - set(dir(mine)), name


@pytest.mark.filterwarnings("ignore:Singular sample")
@pytest.mark.parametrize("name", CASES)
def test_distribution(name):
    opgrad.manual_seed(0)
    x = build(opgrad, name).sample((3,)).numpy()
    results, facts = [], []
    for lib in (opgrad, torch):
        given = parameters(lib, name)
        each, value = build(lib, name, *given), lib.tensor(x)
        calls = {key: (getattr, each, key) for key in ATTRIBUTES.split()}
        calls |= {"log_prob": (each.log_prob, value), "entropy": (each.entropy,)}
        calls |= {"values": (each.enumerate_support,), "few": (each.enumerate_support, False)}
        if not each.event_shape:
            calls |= {"cdf": (each.cdf, value), "icdf": (each.icdf, lib.tensor(np.array(0.3)))}
        results.append(
            {key: outcome(lib, lambda c=c: c[0](*c[1:]), given) for key, c in calls.items()}
        )
        facts.append(
            [
                each.batch_shape,
                each.event_shape,
                each.has_rsample,
                each.has_enumerate_support,
                each.support.event_dim,
                each.support.is_discrete,
                set(each.arg_constraints),
                str(each.sample().dtype).partition(".")[2],
            ]
        )
    assert facts[0] == facts[1]
    if name.startswith("Kumaraswamy"):  # PyTorch's mode is not where the density peaks
        del results[1]["mode"]
    for key in results[1]:
        assert_same(results[0][key], results[1][key], key)


def test_divergences():
    for (names, *ours), (_, *theirs) in zip(pairs(opgrad), pairs(torch), strict=True):
        if any(name.endswith("Normal-batch") for name in names) and names[0] != names[1]:
            continue  # PyTorch cannot broadcast these; their Monte Carlo estimate is tested
        mine, other = (
            outcome(lib, lambda lib=lib, pair=pair: lib.distributions.kl_divergence(*pair))
            for lib, pair in ((opgrad, ours), (torch, theirs))
        )
        assert_same(mine, other, names)


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transform(name):
    def results(lib):
        transform, x = transform_and_input(lib, name)
        y = transform(x)
        calls = (
            lambda: y,
            lambda: transform.inv(y + 0),
            lambda: transform.log_abs_det_jacobian(x, y),
        )
        facts = transform.bijective, transform.domain.event_dim, transform.codomain.event_dim
        return facts, [outcome(lib, call, [x]) for call in calls]

    (facts, ours), (other_facts, theirs) = results(opgrad), results(torch)
    assert facts == other_facts
    for number, pair in enumerate(zip(ours, theirs, strict=True)):
        assert_same(*pair, number)
