"""Each operator's first samples, with one argument at a time spoilt."""

import functools

import opgrad
from opgrad.testing._calls import Call
from opgrad.testing._records import Catalogue

catalogue = functools.cache(Catalogue)


def spoilt(value):
    yield from ("oops", None)
    if isinstance(value, opgrad.Tensor) and not value.is_sparse:
        yield from ([1.0], 2.0, value.bool(), value.long(), value.half(), value.cdouble())
        shapes = [(), (0,), (2,) * (value.ndim + 1), [n + 2 for n in value.shape]]
        yield from map(value.new_ones, [*shapes, [max(n - 1, 0) for n in value.shape]])
        if value.dtype is opgrad.int64:
            yield from (value + 17, value - 17)
    elif type(value) is int:
        yield from (-9, 0, 17, 1.5)
    elif type(value) in (list, tuple):
        yield from ([], [*value] * 3, [-9] * len(value))


def bad_calls(name, seed, samples=1):
    """Pairs of a description and a function without arguments. Some calls are still valid."""
    for record in catalogue().records[name]:
        for sample in record.samples[:samples]:
            call = Call(record, sample, opgrad.float64, seed, "cpu")
            for key, value in [*enumerate(call.args), *call.kwargs.items()]:
                for bad in spoilt(value):
                    shown = (bad.dtype, bad.shape) if isinstance(bad, opgrad.Tensor) else bad
                    description = f"{name}({sample.text}) with argument {key} = {shown!r}"
                    yield description, functools.partial(_run, call, key, bad)


def _run(call, key, bad):
    args, kwargs = call.arguments({})
    (args if isinstance(key, int) else kwargs)[key] = (
        bad.clone() if isinstance(bad, opgrad.Tensor) else bad
    )
    opgrad.manual_seed(call.stream)
    return call.record.function(*args, **kwargs)
