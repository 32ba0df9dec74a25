"""A number that an integer dtype cannot hold must not turn into another one unnoticed."""

import pytest

import opgrad
from opgrad.nn import functional as F

FIRST = opgrad.tensor([0])
STORES = {
    "fill_": lambda x, v: x.fill_(v),
    "masked_fill": lambda x, v: x.masked_fill(x > 0, v),
    "index_fill": lambda x, v: x.index_fill(0, FIRST, v),
    "setitem": lambda x, v: x.__setitem__(0, v),
    "setitem at indices": lambda x, v: x.__setitem__(FIRST, v),
    "where": lambda x, v: opgrad.where(x == 0, x, v),
    "clamp": lambda x, v: x.clamp(v, v),
    "floor_divide": lambda x, v: x // v,
    "remainder": lambda x, v: x % v,
    "shift": lambda x, v: x >> v,
    "full_like": lambda x, v: opgrad.full_like(x, v),
    "scatter": lambda x, v: x.scatter(0, FIRST, int(v)),
    "pad": lambda x, v: F.pad(x, (1, 0), value=v),
    "threshold": lambda x, v: F.threshold(x, 2, v),
    "arange": lambda x, v: opgrad.arange(v, v + 1, dtype=x.dtype),
    "linspace": lambda x, v: opgrad.linspace(0, v, 2, dtype=x.dtype),
}
BEYOND = [(opgrad.uint8, 256), (opgrad.uint8, -100), (opgrad.int8, 200), (opgrad.int32, 2**32 + 2)]


@pytest.mark.parametrize("name", STORES)
@pytest.mark.parametrize("form", [int, opgrad.tensor])
def test_a_value_beyond_the_dtype_is_refused(name, form):
    for dtype, value in BEYOND:
        x = opgrad.tensor([1, 5], dtype=dtype)
        with pytest.raises(RuntimeError, match="does not fit"):
            STORES[name](x, form(value))
        assert x.tolist() == [1, 5]


def test_hardtanh_refuses_bounds_that_leave_no_value():
    x = opgrad.tensor([1, 5], dtype=opgrad.int8)
    assert F.hardtanh(x, -300, 300).tolist() == [1, 5]
    with pytest.raises(RuntimeError, match="lies between"):
        F.hardtanh(x, 200, 300)


def test_modular_arithmetic_still_wraps():
    x = opgrad.tensor([1, 5], dtype=opgrad.uint8)
    assert (x + -1).tolist() == x.add(-1).tolist() == [0, 4]
    assert (x * 257).tolist() == (x & 0xFFFF).tolist() == [1, 5]
    assert opgrad.full_like(x, -1).tolist() == x.fill_(-1).tolist() == [255, 255]


@pytest.mark.parametrize("form", [int, opgrad.tensor])
def test_comparisons_see_the_value(form):
    x = opgrad.tensor([1, 5], dtype=opgrad.uint8)
    assert (x < form(256)).all()
    assert opgrad.searchsorted(x, form(256)) == 2
    assert opgrad.bucketize(form(-1), x) == 0


@pytest.mark.parametrize("mode", ["floor", "trunc"])
def test_no_elements_may_be_divided_by_zero(mode):
    none = opgrad.arange(0)
    assert (none % 0).shape == none.fmod(0).shape == none.div(0, rounding_mode=mode).shape == (0,)
