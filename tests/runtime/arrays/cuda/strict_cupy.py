"""A stand-in for CuPy that computes with NumPy, and is at least as strict as CuPy.

Its arrays neither mix with the host's nor convert to them, results without dimensions stay arrays,
and it has only the functions, methods and arguments in the tables below, which
`test_against_cupy.py` compares with CuPy's own. Where CuPy would silently do something other than
NumPy, it raises `Undefined` or does the unhelpful thing.
"""

import contextlib
import ctypes
import functools
import operator
import re
import types

import numpy as np
import scipy.special
from host_compiler import library


class Undefined(AssertionError):
    """CuPy would give an arbitrary result. No test of invalid input takes this for a refusal."""


def _table(text):
    """Each name's parameters. Those with `@` must be device arrays, and `*` ends the positional."""
    return {name: listed.split() for name, listed in re.findall(r"(\w+)\((.*?)\)", text, re.S)}


FUNCTIONS = _table("""
    all(@a axis out keepdims) any(@a axis out keepdims) arange(start stop step dtype)
    argmax(@a axis * keepdims) argmin(@a axis * keepdims) argpartition(@a kth axis)
    argsort(@a axis kind) argwhere(@a) ascontiguousarray(@a dtype) atleast_1d(...)
    bincount(@x weights minlength) broadcast_arrays(...) broadcast_to(@array shape)
    clip(@a a_min a_max out) column_stack(tup) concatenate(tup axis out * dtype)
    copyto(@dst src casting where) count_nonzero(@a axis) cumprod(@a axis dtype out)
    cumsum(@a axis dtype out) diff(@a n axis prepend append) dot(@a @b out) einsum(...)
    empty(shape dtype order) empty_like(@prototype dtype order) expand_dims(@a axis)
    eye(N M k dtype order) flatnonzero(@a) flip(@a axis) full(shape fill_value dtype order)
    full_like(@a fill_value dtype order) indices(dimensions dtype) isclose(a b rtol atol equal_nan)
    isin(@element @test_elements assume_unique invert) lexsort(@keys)
    linspace(start stop num endpoint retstep dtype) max(@a axis out keepdims)
    may_share_memory(@a @b)
    min(@a axis out keepdims) moveaxis(@a source destination) nan_to_num(@x copy nan posinf neginf)
    nonzero(@a) ones(shape dtype order) ones_like(@a dtype order) pad(@array pad_width mode)
    prod(@a axis dtype out keepdims) put_along_axis(@arr @indices values axis)
    repeat(@a repeats axis) roll(@a shift axis) round(@a decimals out)
    searchsorted(@a @v side sorter) sort(@a axis kind) stack(tup axis out * dtype)
    sum(@a axis dtype out keepdims) take(@a indices axis out) take_along_axis(@a @indices axis)
    tensordot(@a @b axes) tile(@A reps) tri(N M k dtype) tril(@m k) tril_indices(n k m) triu(@m k)
    triu_indices(n k m) unravel_index(@indices dims order) where(@condition x y)
    zeros(shape dtype order) zeros_like(@a dtype order)
""")
METHODS = _table("""
    all(axis out keepdims) any(axis out keepdims) argmax(axis out * keepdims)
    argmin(axis out * keepdims) argsort(axis kind) astype(dtype order * copy) clip(min max out)
    conj() conjugate() copy(order) cumprod(axis dtype out) cumsum(axis dtype out)
    diagonal(offset axis1 axis2) dot(@b out) fill(value) flatten(order) max(axis out keepdims)
    mean(axis dtype out keepdims) min(axis out keepdims) nonzero() prod(axis dtype out keepdims)
    put(indices values) ravel(order) repeat(repeats axis) reshape(...) round(decimals out)
    squeeze(axis) sum(axis dtype out keepdims) swapaxes(axis1 axis2) take(indices axis out)
    transpose(...) var(axis dtype out ddof keepdims) view(dtype)
""")
LINALG = _table("""
    cholesky(@a) det(@a) eig(@a) eigh(@a UPLO) eigvals(@a) eigvalsh(@a UPLO) inv(@a)
    norm(@x ord axis keepdims) qr(@a mode) slogdet(@a) solve(@a @b) svd(@a full_matrices compute_uv)
""")
FFT = _table("""
    fft(@a n axis norm) ifft(@a n axis norm) rfft(@a n axis norm) irfft(@a n axis norm)
    fftn(@a s axes norm) ifftn(@a s axes norm) rfftn(@a s axes norm) irfftn(@a s axes norm)
""")
UFUNCS = """abs absolute add arccos arccosh arcsin arcsinh arctan arctan2 arctanh bitwise_and
    bitwise_or bitwise_xor cbrt ceil conj conjugate copysign cos cosh divide equal exp exp2 expm1
    floor floor_divide fmax fmin fmod frexp gcd greater greater_equal hypot invert isfinite isinf
    isnan lcm ldexp left_shift less less_equal log log10 log1p log2 logaddexp logaddexp2 logical_and
    logical_not logical_or logical_xor matmul maximum minimum multiply negative nextafter not_equal
    positive power reciprocal remainder right_shift rint sign signbit sin sinh sqrt square subtract
    tan tanh true_divide trunc""".split()  # noqa: SIM905
REAL_ONLY = ["logical_and", "logical_not", "logical_or", "logical_xor"]  # unlike NumPy's
OTHER_FORMULA = {"floor_divide": "f", "remainder": "f", "fmod": "iu"}  # for these kinds of dtype
SPECIAL = ["digamma", "erfcx", "erfinv", "gamma", "gammaln", "log_ndtr", "ndtri"]
FROM_NUMPY = """bool_ complex64 complex128 dtype finfo float16 float32 float64 iinfo inf int8 int16
    int32 int64 intp nan newaxis pi promote_types uint8""".split()  # noqa: SIM905
_HOST_VALUES = {"shape", "axis", "n", "N", "M", "k", "kth", "dims", "minlength", "repeats", "step"}
_ATOMIC = ("float16", "float32", "float64", "int32", "uint32", "uint64")


class _Record:
    downloads = 0  # copies to the host of more than one element
    linalg_raises = False


record = _Record()


class ndarray:
    __slots__ = ("__weakref__", "_host", "base")
    __array_ufunc__ = None
    __hash__ = None

    def __init__(self, host, base=None):
        self._host, self.base = host, base

    def __array__(self, *_, **__):
        raise Undefined("a device array does not convert to a host array implicitly")

    @property
    def flags(self):
        flags = self._host.flags
        return types.SimpleNamespace(
            c_contiguous=flags.c_contiguous, f_contiguous=flags.f_contiguous
        )

    @property
    def data(self):
        return types.SimpleNamespace(ptr=self._host.ctypes.data)

    @property
    def __cuda_array_interface__(self):
        return self._host.__array_interface__

    def get(self):
        record.downloads += self.size > 1
        return self._host.copy("C")

    def item(self):
        return self._host.item()

    def tolist(self):
        return self.get().tolist()

    def _set_shape_and_strides(self, shape, strides, update_c_contiguity, update_f_contiguity):
        self._host = np.lib.stride_tricks.as_strided(self._host, shape, strides)

    def __len__(self):
        return len(self._host)

    def __iter__(self):
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key):
        key, is_basic = _key(key)
        if is_basic:
            return ndarray(self._host[key], self if self.base is None else self.base)
        with _wrapping_indices():
            return ndarray(np.array(self._host[key], order="C"))

    def __setitem__(self, key, value):
        key, is_basic = _key(key)
        if is_basic:
            _refuse_overlapping_memcpy(self._host[key], _operand(value))
            self._host[key] = _operand(value)
            return
        _refuse_overlapping_scatter(self._host, _operand(value))
        with _wrapping_indices():
            places = np.arange(self.size).reshape(self.shape)[key]
        values = np.empty(np.shape(places), self.dtype)
        values[...] = _operand(value)
        # On a GPU any of the values for one element may stay. Here the first does, unlike NumPy's.
        self._host.flat[np.ravel(places)[::-1]] = values.ravel()[::-1]

    def __repr__(self):
        return repr(self._host)

    def __format__(self, spec):
        return format(self._host, spec)


@contextlib.contextmanager
def _wrapping_indices():
    try:
        yield
    except IndexError as error:
        if "out of bounds" in str(error):
            raise Undefined(f"CuPy wraps an index around: {error}") from None
        raise


def _refuse_overlapping_memcpy(target, source):
    """Other overlapping operands of an assignment or a ufunc are copied first."""
    if (
        np.may_share_memory(target, source)
        and target.ctypes.data != source.ctypes.data
        and (target.dtype, target.size) == (source.dtype, source.size)
        and any(target.flags[order] and source.flags[order] for order in "CF")
    ):
        raise Undefined("CuPy would give overlapping memory to memcpy")


def _refuse_overlapping_scatter(target, values):
    if np.may_share_memory(target, values):
        raise Undefined("CuPy's scatter would read values that it has overwritten")


def _refuse_unless_hermitian(name, array, lengths=None, axes=None, norm=None):
    """NumPy drops the part of a half spectrum that no real signal has. cuFFT is undefined on it."""
    if name == "irfft":
        lengths, axes = [lengths], [-1 if axes is None else axes]
    axes = axes or range(-len(lengths or array.shape), 0)
    length = (lengths and lengths[-1]) or 2 * (array.shape[axes[-1]] - 1)
    for place in {0, 0 if length % 2 else length // 2} & set(range(array.shape[axes[-1]])):
        mirrored = plane = array.take([place], axes[-1])
        for axis in axes[:-1]:
            mirrored = np.roll(np.flip(mirrored, axis), 1, axis)
        if (abs(plane - mirrored.conj()) > 0).any():
            raise Undefined("cuFFT's real inverse needs Hermitian input")


def _key(key):
    items = key if type(key) is tuple else (key,)
    arrays = [item for item in items if isinstance(item, ndarray | np.ndarray | list | bool)]
    if len(arrays) > 1 and any(getattr(item, "dtype", None) == "bool" for item in arrays):
        raise Undefined("CuPy takes a mask only as the one array of an index")
    items = tuple([item._host if type(item) is ndarray else item for item in items])
    if not arrays and not any(item is ... for item in items):
        items += (...,)
    return items, not arrays


def _operand(value):
    if type(value) is ndarray:
        return value._host
    if isinstance(value, int | float | complex | np.generic):
        return value
    raise Undefined(f"CuPy does not take a {type(value).__name__} of the host as an operand")


def _unwrapped(value, seen):
    kind = type(value)
    if kind is ndarray:
        seen.append(value)
        return value._host
    if kind is np.ndarray:
        raise Undefined("CuPy does not take an array of the host here")
    return kind([_unwrapped(item, seen) for item in value]) if kind in (tuple, list) else value


def _root(host):
    while getattr(host, "base", None) is not None:
        host = host.base
    return host


def _wrapped(result, sources=()):
    if result is None:
        return None
    if isinstance(result, tuple | list):
        return tuple([_wrapped(each, sources) for each in result])
    result = np.asarray(result)
    root = _root(result)
    for source in sources:
        if result is source._host:
            return source
        if root is _root(source._host):
            result.flags.writeable = True  # CuPy has no read-only arrays
            return ndarray(result, source if source.base is None else source.base)
    return ndarray(result)


def _checked(name, parameters, function, is_method=False):
    names = [each.lstrip("@") for each in parameters]
    positional = names[: names.index("*")] if "*" in names else names
    on_device = {each[1:] for each in parameters if each[0] == "@"}

    def call(*args, **options):
        given = {**dict(zip(positional, args[is_method:], strict=False)), **options}
        if names != ["..."] and (
            len(args) - is_method > len(positional) or not set(options) <= set(names)
        ):
            raise Undefined(f"CuPy's {name} takes ({', '.join(names)})")
        if any(type(given[each]) is not ndarray for each in on_device if each in given):
            raise Undefined(f"CuPy's {name} needs device arrays for {sorted(on_device)}")
        if on_host := [value for each, value in given.items() if each in _HOST_VALUES]:
            _unwrapped(on_host, misplaced := [])
            if misplaced:
                raise Undefined(f"CuPy's {name} takes its sizes and axes from the host")
        if name == "solve" and args[1].ndim > 1 and args[0].shape[:-1] != args[1].shape[:-1]:
            raise Undefined("CuPy's solve does not broadcast")
        if given.get("kind") not in (None, "stable"):
            raise Undefined("CuPy's only sort is the stable one")
        seen = []
        args, values = _unwrapped((args, list(options.values())), seen)
        if name == "copyto":
            _refuse_overlapping_memcpy(*args[:2])
        if name == "argpartition" and np.isnan(args[0]).any():
            raise Undefined("CuPy's argpartition does not order NaN")
        if name.startswith("irfft"):
            _refuse_unless_hermitian(name, *args, *values)
        try:
            with np.errstate(all="ignore"):
                result = function(*args, **dict(zip(options, values, strict=True)))
        except np.linalg.LinAlgError as error:
            if record.linalg_raises:
                raise
            raise Undefined(f"CuPy ignores this unless told to raise: {error}") from None
        except IndexError:
            with _wrapping_indices():
                raise
        if name.startswith("empty") and result.dtype.kind != "b":
            result[...] = np.nan if result.dtype.kind in "fc" else 99
        return _wrapped(result, seen)

    return call


class ufunc:
    def __init__(self, plain):
        self._plain = plain

    def __call__(self, *args, out=None, dtype=None, casting="same_kind"):
        count = self._plain.nin
        if self._plain.__name__ in REAL_ONLY and any(np.iscomplexobj(_operand(a)) for a in args):
            raise Undefined(f"CuPy's {self._plain.__name__} takes no complex numbers")
        if kinds := OTHER_FORMULA.get(self._plain.__name__):
            dtype_used = np.result_type(*map(_operand, args[:count]))
            if dtype_used.kind in kinds:
                raise Undefined(f"CuPy's {self._plain.__name__} is inexact for {dtype_used}")
        outputs = args[count:] or ((out,) if out is not None else ())
        given = {"out": tuple(map(_operand, outputs))} if outputs else {}
        with np.errstate(all="ignore"):
            result = self._plain(
                *map(_operand, args[:count]), **given, dtype=dtype, casting=casting, order="C"
            )
        return outputs[0] if outputs else _wrapped(result)

    def _only_for(self, method, *ufuncs):
        if self._plain not in ufuncs:
            raise Undefined(f"CuPy has no {self._plain.__name__}.{method}")

    def at(self, target, indices, values):
        self._only_for("at", np.add)
        if target.dtype.name not in _ATOMIC:
            raise Undefined(f"CuPy has no atomic addition of {target.dtype}")
        _refuse_overlapping_scatter(target._host, _operand(values))
        with _wrapping_indices():
            self._plain.at(target._host, _key(indices)[0], _operand(values))

    def accumulate(self, array, axis=0):
        self._only_for("accumulate", np.add, np.multiply)
        return _wrapped(self._plain.accumulate(array._host, axis))


def _add_operators():
    binary = {
        "add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "power",
        "floordiv": "floor_divide", "mod": "remainder", "matmul": "matmul", "and": "bitwise_and",
        "or": "bitwise_or", "xor": "bitwise_xor", "lshift": "left_shift", "rshift": "right_shift",
    }  # fmt: skip
    others = {
        "lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal", "eq": "equal",
        "ne": "not_equal", "neg": "negative", "pos": "positive", "abs": "absolute",
        "invert": "invert",
    }  # fmt: skip
    for short, name in (binary | others).items():
        function = ufunc(getattr(np, name))
        setattr(ndarray, f"__{short}__", lambda *args, f=function: f(*args))
        if short in binary:
            setattr(ndarray, f"__r{short}__", lambda a, b, f=function: f(b, a))
        if short in binary and short != "matmul":
            setattr(ndarray, f"__i{short}__", lambda a, b, f=function: f(a, b, a))
    for kind in (bool, int, float, complex):
        setattr(ndarray, f"__{kind.__name__}__", lambda a, kind=kind: kind(a._host.item()))
    for name in ("shape", "ndim", "size", "dtype", "strides", "itemsize", "nbytes"):
        setattr(ndarray, name, property(operator.attrgetter(f"_host.{name}")))
    for name in ("real", "imag", "T", "mT"):

        def view(array, name=name):
            return _wrapped(getattr(array._host, name), [array])

        setattr(ndarray, name, property(view, lambda a, x, view=view: view(a).__setitem__(..., x)))
    for name, parameters in METHODS.items():
        setattr(ndarray, name, _checked(name, parameters, getattr(np.ndarray, name), True))


_add_operators()


def array(obj, dtype=None, copy=True, order="K"):
    if type(obj) is ndarray:
        return _wrapped(np.array(obj._host, dtype, copy=copy or None, order=order), [obj])
    return ndarray(np.array(obj, dtype, order=order))


def asarray(a, dtype=None, order=None):
    return array(a, dtype, False, order or "K")


_C_NAMES = {
    "fabs": "abs", "pow": "power", "atan2": "arctan2",
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: name for name in UFUNCS},
}  # fmt: skip
_C_LIBRARY = {name: getattr(np, plain) for name, plain in _C_NAMES.items()}
_C_LIBRARY |= {"erf": scipy.special.erf, "erfc": scipy.special.erfc}
_C_LIBRARY |= {f"{name}f": function for name, function in _C_LIBRARY.items()}


class ElementwiseKernel:
    """Evaluates the emitted C with NumPy, which it is simple enough for. Other tests compile it."""

    def __init__(self, in_params, out_params, operation, name, *, preamble, options):
        self._inputs = [each.split() for each in in_params.split(",") if each]
        self._outputs = [each.split() for each in out_params.split(",")]
        self._code = compile(re.sub(r"const \w+ ", "", operation), name, "exec")
        real = np.float32 if "typedef float" in preamble else np.float64
        self._scope = {**_C_LIBRARY, "Real": real, "choose": np.where, "false": False, "true": True}
        self._scope["over_zero"] = lambda x: real(x) / real(0)

    def __call__(self, *args):
        values = {}
        for (dtype, name), arg in zip(self._inputs + self._outputs, args, strict=True):
            if arg.dtype != dtype:
                raise Undefined(f"the kernel's {name} is {dtype}, and was given {arg.dtype}")
            values[name] = _operand(arg)
        outputs = {name: values[name] for _, name in self._outputs}
        with np.errstate(all="ignore"):
            exec(self._code, self._scope, values)
        for name, output in outputs.items():
            output[...] = values[name]


class RawKernel:
    """Runs the source on the host. A few threads stand for the grid, which kernels stride over."""

    def __init__(self, code, name):
        self._library = library(code)
        self._function = getattr(self._library, name)

    def __call__(self, grid, block, args):
        if not (0 < grid[0] < 2**31 and 0 < block[0] <= 1024):
            raise Undefined(f"there is no launch of {grid} blocks of {block} threads")
        if not all(arg.flags.c_contiguous for arg in args if type(arg) is ndarray):
            raise Undefined("a raw kernel sees an array's address, and not its strides")
        passed = [
            ctypes.c_void_p(arg._host.ctypes.data)
            if type(arg) is ndarray
            else np.ctypeslib.as_ctypes_type(arg.dtype)(arg)
            for arg in args
        ]
        blocks, threads = min(grid[0], 2), min(block[0], 3)
        for place in np.ndindex(blocks, threads):
            self._library.become_thread(blocks, threads, *place)
            self._function(*passed)


class MemoryPool:
    """Half in use, until the idle half is freed."""

    def __init__(self):
        self._idle = 512

    def used_bytes(self):
        return 512

    def total_bytes(self):
        return 512 + self._idle

    def free_all_blocks(self):
        self._idle = 0


@contextlib.contextmanager
def errstate(*, linalg):
    outer, record.linalg_raises = record.linalg_raises, linalg == "raise"
    try:
        yield
    finally:
        record.linalg_raises = outer


def _module(name, **members):
    module = types.ModuleType(name)
    vars(module).update(members)
    return module


def _all_checked(table, source):
    return {name: _checked(name, table[name], getattr(source, name)) for name in table}


@functools.cache
def modules():
    """What to put in `sys.modules`."""
    runtime = _module(
        "runtime",
        getDeviceCount=lambda: 1,
        deviceSynchronize=lambda: None,
        getDeviceProperties=lambda device: {"name": b"stand-in"},
    )
    cupy = _module(
        "cupy",
        __version__="14.3.0",
        ndarray=ndarray,
        array=array,
        asarray=asarray,
        ElementwiseKernel=ElementwiseKernel,
        RawKernel=RawKernel,
        get_default_memory_pool=functools.cache(MemoryPool),
        broadcast=lambda *args: types.SimpleNamespace(
            shape=np.broadcast(*map(_operand, args)).shape
        ),
        result_type=lambda *args: np.result_type(*_unwrapped(args, [])),
        cuda=_module("cuda", runtime=runtime),
        linalg=_module(
            "linalg", LinAlgError=np.linalg.LinAlgError, **_all_checked(LINALG, np.linalg)
        ),
        fft=_module("fft", **_all_checked(FFT, np.fft)),
        **_all_checked(FUNCTIONS, np),
        **{name: ufunc(getattr(np, name)) for name in UFUNCS},
        **{name: getattr(np, name) for name in FROM_NUMPY},
    )
    special = _module("special", **{name: ufunc(getattr(scipy.special, name)) for name in SPECIAL})
    special.zeta = lambda x, q: _wrapped(scipy.special.zeta(_operand(x), _operand(q)))
    cupyx = _module("cupyx", errstate=errstate, scipy=_module("scipy", special=special))
    return {
        "cupy": cupy,
        "cupyx": cupyx,
        "cupyx.scipy": cupyx.scipy,
        "cupyx.scipy.special": special,
    }
