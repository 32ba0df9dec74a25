"""A bad argument gets an error that names the operator, in our words and not in NumPy's."""

import re
import traceback

import pytest

import opgrad
from opgrad.func import jvp, vmap

from ...bad_arguments import bad_calls, catalogue

CALLED = {"Tensor.__getitem__": "indexing", "Tensor.__setitem__": "indexed assignment"}
# NumPy checks indices as it goes, and these messages of its say all that there is to say.
CLEAR = re.compile(r"index -?\d+ is out of bounds for axis|too many indices")


def complaint(name, error):
    if not isinstance(error, RuntimeError | TypeError | ValueError | IndexError):
        return "an unexpected type"
    if not str(error).startswith((f"{CALLED.get(name, name.lstrip('_'))}: ", f"{name}() ")):
        return "not the operator's name"
    first = error
    while first.__context__ is not None and str(first.__context__) in str(error):
        if not str(first.__context__):
            break
        first = first.__context__
    frame = traceback.extract_tb(first.__traceback__)[-1]
    is_ours = "opgrad" in frame.filename and frame.line.startswith("raise")
    return None if is_ours or CLEAR.search(str(error)) else "a raw error"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", catalogue().records)
def test_errors_name_the_operator_and_are_not_raw(name, seed):
    complaints = []
    for description, call in bad_calls(name, seed):
        try:
            call()
        except Exception as error:
            if found := complaint(name, error):
                complaints.append(f"{description}: {found}: {error!r}")
    assert not complaints, "\n".join(complaints)


@pytest.mark.parametrize(
    ("code", "kind", "message"),
    [
        ("x.sum(2)", IndexError, "sum: `dim` is 2, outside [-2, 1]"),
        ("x.softmax('1')", TypeError, "softmax: `dim` must be int, got str"),
        ("sin([1.0])", TypeError, "sin: `input` must be Tensor, got list of float"),
        ("x + x.T", RuntimeError, "add: `input` of shape (2, 3) and `other` of shape (3, 2)"),
        ("x[1.5]", IndexError, "indexing: a float cannot be an index"),
        ("x[0] = x", RuntimeError, "indexed assignment: in Tensor.expand: the shape (2, 3)"),
        ("addmm(x, x, x)", RuntimeError, "addmm: in mm: "),
        ("neg(x, out=3)", TypeError, "neg: `out` must be Tensor, got int"),
        ("neg(x, out=x.long())", RuntimeError, "neg: a result of type float32 does not fit `out`"),
    ],
)
def test_wording(code, kind, message):
    with pytest.raises(kind, match=f"^{re.escape(message)}"):
        exec(code, {**vars(opgrad), "x": opgrad.ones(2, 3)})


@pytest.mark.parametrize("shape", [(), (2,)])
@pytest.mark.parametrize(
    ("function", "slope"),
    [
        (lambda h: h * 65536.0, 65536),
        (lambda h: h.clone().mul_(65536), 65536),
        (lambda h: h / 1e5, 1e-5),
        (lambda h: opgrad.div(h, 1e5), 1e-5),
    ],
)
def test_a_number_beyond_float16_rounds_only_the_result(function, slope, shape):
    h = opgrad.full(shape, 0.75, dtype=opgrad.float16, requires_grad=True)
    expected = opgrad.full(shape, 0.75 * slope, dtype=opgrad.float16)
    (gradient,) = opgrad.autograd.grad(function(h), h, h.detach())
    (recorded,) = opgrad.autograd.grad(function(h), h, h.detach(), create_graph=True)
    tangent = jvp(function, (h.detach(),), (h.detach(),))[1]
    for got in (function(h), gradient, recorded, tangent, vmap(function)(h[None])[0]):
        assert (got.dtype, got.tolist()) == (opgrad.float16, expected.tolist())


def test_only_comparisons_widen_for_a_number():
    small = opgrad.tensor([44], dtype=opgrad.int8)
    assert not (small == 300).item()
    assert opgrad.add(small, 300).dtype is (small & 300).dtype is opgrad.int8


def test_arithmetic_on_numbers_alone_gives_the_default_float():
    assert opgrad.add(1.5, 2).dtype is opgrad.mul(2.0, 3.0).dtype is opgrad.float32


def test_sums_and_factories_work_in_the_dtype_of_out():
    large = opgrad.full((2,), 60000, dtype=opgrad.float16)
    assert opgrad.sum(large, 0, out=opgrad.zeros(())).item() == 120000
    assert opgrad.ones(2, out=opgrad.zeros(2, dtype=opgrad.int8)).tolist() == [1, 1]


@pytest.mark.parametrize("function", [opgrad.div, opgrad.fmod, opgrad.clamp])
def test_backward_does_not_need_these_results(function):
    x = opgrad.tensor([3.0, 1.0], requires_grad=True)
    (expected,) = opgrad.autograd.grad(function(x, x.flip(0) * 0.7).sum(), x)
    (got,) = opgrad.autograd.grad(function(x, x.flip(0) * 0.7).add_(1).sum(), x)
    assert got.tolist() == expected.tolist()
