"""Small programs that define `f`, and read or change Python state in it."""

PRELUDE = """
import argparse, collections, contextlib, contextvars, copy, dataclasses, enum, functools, io
import itertools, logging, math, operator, os, random, sys, threading, types, typing, weakref
from collections import deque
from types import SimpleNamespace as NS
import numpy as np
import opgrad
from opgrad import nn
F, T = nn.functional, opgrad.tensor
random.seed(0); np.random.seed(0); opgrad.manual_seed(0)
log, k = [], 2.0
class Box: pass
def arguments(): return [T([1.0, 2.0])]
"""


def reading(setup, expression, change):
    return f"{setup}\ndef f(x): return x * ({expression})", change


def given(setup, argument, expression, change):
    arguments = f"def arguments(): return T([1.0, 2.0]), {argument}"
    return f"{setup}\n{arguments}\ndef f(x, a): return x * ({expression})", change


def layer(init, expression, change):
    source = f"class Net(nn.Module):\n def __init__(self):\n  super().__init__(); {init}\n"
    return f"{source} def forward(self, x): return {expression}\nf = Net()", change


CLOSURE = """
def make(v):
    def put(new): nonlocal v; v = new
    return lambda: v, put
get, put = make(2)
"""
MANAGER = """
@contextlib.contextmanager
def scale():
    try: yield k
    finally: pass
def f(x):
    with scale() as s, opgrad.no_grad(): return x * s
"""
MATCH = """
@dataclasses.dataclass
class P: a: int
p = P(2)
def f(x):
    match p:
        case P(n): return x * n
"""
CONFIG = "@dataclasses.dataclass(frozen=True)\nclass C:\n a: object = 2\n b: int = 1\nc = C()"
MODE = "class M(enum.Enum): A = 1; B = 2\nm = M.A"
BASES = "class A: v = 2\nclass B(A): pass\nb = B()"

# Each with a change that alters the result. All must compile.
GUARDED = {
    "global": reading("", "k", "k = 3.0"),
    "sign of zero": reading("k = 0.0", "k", "k = -0.0"),
    "NaN": reading("k = math.nan", "k", "k = 1.0"),
    "int or float": ("k = 2\ndef f(x): return x.long() * k", "k = 2.0"),
    "closure": reading(CLOSURE, "get()", "put(3)"),
    "another closure": reading(CLOSURE, "get()", "get, put = make(3)"),
    "None to tensor": reading("m = None", "1 if m is None else m", "m = T(0.0)"),
    "helper's global": reading("def g(): return k", "g()", "k = 3"),
    "helper replaced": reading("def g(): return 2", "g()", "def g(): return 3"),
    "code reloaded": reading("def g(): return 2", "g()", "g.__code__ = (lambda: 3).__code__"),
    "default": reading("def g(v=[2]): return v[0]", "g()", "g.__defaults__[0][0] = 3"),
    "keyword default": reading("def g(*, v=2): return v", "g()", "g.__kwdefaults__['v'] = 3"),
    "function's attribute": reading("def g(): pass\ng.v = 2", "g.v", "g.v = 3"),
    "function gains one": reading("def g(): pass", "getattr(g, 'v', 2)", "g.v = 3"),
    "lambda's attribute": reading("g = lambda: 0\ng.v = 2", "g.v", "g.v = 3"),
    "builtin hidden": reading("", "abs(-2)", "abs = lambda v: v"),
    "comprehension": reading("", "sum([k * i for i in range(3)])", "k = 3"),
    "class attribute": reading(BASES, "b.v", "A.v = 3"),
    "hidden by subclass": reading(BASES, "b.v", "B.v = 3"),
    "hidden by instance": reading(BASES, "b.v", "b.v = 3"),
    "class of new object": reading(BASES, "B().v", "A.v = 3"),
    "class changed": reading(BASES, "1 + isinstance(b, B)", "b.__class__ = A"),
    "method patched": reading("Box.m = lambda s: 2\nb = Box()", "b.m()", "Box.m = lambda s: 3"),
    "class method": reading(
        "Box.v = 2; Box.m = classmethod(lambda c: c.v)", "Box.m()", "Box.v = 3"
    ),
    "static method": reading("Box.m = staticmethod(lambda: k)", "Box.m()", "k = 3"),
    "property": reading("Box.p = property(lambda s: k)\nb = Box()", "b.p", "k = 3"),
    "cached property": reading(
        "class C:\n @functools.cached_property\n def p(s): return k\nc = C()",
        "c.p",
        "k = 3; del c.p",
    ),
    "operator method": reading("Box.__getitem__ = lambda s, i: k\nb = Box()", "b[0]", "k = 3"),
    "truth method added": reading("b = Box()", "2 if b else 3", "Box.__bool__ = lambda s: False"),
    "attribute dict": reading(
        "class D(dict): __getattr__ = dict.__getitem__\nd = D(v=2)", "d.v", "d['v'] = 3"
    ),
    "dict that is its attributes": reading(
        "class D(dict): pass\nd = D(v=2); d.__dict__ = d", "d.v", "d['v'] = 3"
    ),
    "hasattr": reading("b = Box()", "1 + hasattr(b, 'v')", "b.v = 0"),
    "computed name": reading("b = NS(v1=2); i = 1", "getattr(b, f'v{i}')", "b.v1 = 3"),
    "computed and absent": reading("b = NS(); i = 1", "getattr(b, f'v{i}', 2)", "b.v1 = 3"),
    "activation by name": ("n = 'relu'\ndef f(x): return getattr(F, n)(x)", "n = 'tanh'"),
    "attrgetter": reading("b = NS(v=2); g = operator.attrgetter('v')", "g(b)", "b.v = 3"),
    "format": reading("b = NS(v=2)", "int('{0.v}'.format(b))", "b.v = 3"),
    "vars": reading("b = NS(v=2)", "sum(vars(b).values())", "b.w = 1"),
    "slots": reading("class S: __slots__ = 'v',\ns = S()", "getattr(s, 'v', 2)", "s.v = 3"),
    "argparse": reading("a = argparse.Namespace(v=2)", "a.v", "a.v = 3"),
    "dataclass": reading(CONFIG, "c.a", "c = C(3)"),
    "asdict": reading(CONFIG, "sum(dataclasses.asdict(c).values())", "c = C(3)"),
    "replace": reading(CONFIG, "dataclasses.replace(c, b=5).a", "c = C(3)"),
    "dataclass made": reading(CONFIG, "C(k).a", "k = 3"),
    "deepcopy": reading("b = NS(v=[2])", "copy.deepcopy(b).v[0]", "b.v[0] = 3"),
    "match": (MATCH, "p.a = 3"),
    "enum": reading(MODE, "2 if m is M.A else 3", "m = M.B"),
    "enum value": reading(MODE, "m.value", "m = M.B"),
    "int enum": reading("M = enum.IntEnum('M', 'A B'); m = M.A", "m + 1", "m = M.B"),
    "named tuple": reading("class P(typing.NamedTuple): v: int\np = P(2)", "P(p.v).v", "p = P(3)"),
    "identity": reading("a, b = Box(), Box()", "1 + (a is b)", "b = a"),
    "list item": reading("v = [1, 2]", "v[1]", "v[1] = 3"),
    "long list": reading("v = list(range(5000))", "v[4000]", "v[4000] = 3"),
    "list length": reading("v = []", "len(v)", "v.append(0)"),
    "index": reading("v = [T(1.0), T(2.0)]; i = 0", "v[i]", "i = 1"),
    "dict order": reading("d = {2: 0, 3: 0}", "next(iter(d))", "d[2] = d.pop(2)"),
    "ordered dict": reading(
        "d = collections.OrderedDict(a=2, b=3)", "[*d.values()][0]", "d.move_to_end('a')"
    ),
    "dict view": reading("d = {0: 2}; v = d.values()", "sum(v)", "d[0] = 3"),
    "bound method of dict": reading("d = {}; g = d.get", "g(0, 2)", "d[0] = 3"),
    "defaultdict": reading("d = collections.defaultdict(lambda: 2)", "d[0]", "d[0] = 3"),
    "counter": reading("d = collections.Counter('aa')", "d['a']", "d.update('a')"),
    "chain map": reading("d = collections.ChainMap({}, {0: 2})", "d[0]", "d[0] = 3"),
    "set": reading("s = {1}", "1 + (2 in s)", "s.add(2)"),
    "deque": reading("d = deque([1, 2])", "d[0]", "d.rotate()"),
    "cycle": reading("v = [2]; v.append(v)", "v[1][0]", "v[0] = 3"),
    "array copied": reading("a = np.ones(2)", "T(a)", "a[0] = 3"),
    "array shared": reading("a = np.ones(2)", "opgrad.from_numpy(a)", "a = a * 3"),
    "array reduced": reading("a = np.ones(2)", "float(np.linalg.norm(a) * np.pi)", "a[0] = 3"),
    "array's shape": reading("a = np.ones((1, 2))", "len(a)", "a = a.T"),
    "NumPy scalar": reading("a = np.float32(2)", "math.sqrt(np.exp(a))", "a += 1"),
    "tensor's shape": reading("t = opgrad.ones(2)", "len(t)", "t = opgrad.ones(3)"),
    "requires_grad": reading("t = T(1.0)", "1 + t.requires_grad", "t.requires_grad_()"),
    "tensor's attribute": reading("t = T(1.0); t.v = 2", "t.v", "t.v = 3"),
    "tensor gains one": reading("t = T(1.0)", "getattr(t, 'v', 2)", "t.v = 3"),
    "module": reading("m = types.ModuleType('m'); m.v = 2", "m.v", "m.v = 3"),
    "import": (
        "m = sys.modules['dials'] = types.ModuleType('dials'); m.v = 2\n"
        "def f(x):\n from dials import v\n return x * v",
        "m.v = 3",
    ),
    "environ": reading(
        "", "int(os.environ['OPGRAD_TEST_SCALE'])", "os.environ['OPGRAD_TEST_SCALE'] = '3'"
    ),
    "getenv": reading(
        "", "int(os.getenv('OPGRAD_TEST_SCALE', 3))", "del os.environ['OPGRAD_TEST_SCALE']"
    ),
    "context variable": reading("v = contextvars.ContextVar('v')", "v.get(2)", "v.set(3)"),
    "thread local": reading("t = threading.local(); t.v = 2", "t.v", "t.v = 3"),
    "weak reference": reading("b = Box(); b.v = 2; r = weakref.ref(b)", "r().v", "b.v = 3"),
    "lock": ("lock = threading.Lock()\ndef f(x):\n with lock: return x * k", "k = 3"),
    "float_info": reading("", "k * sys.float_info.radix", "k = 3"),
    "abstract class": reading(
        "class S(collections.abc.Sized):\n def __len__(s): return int(k)\ns = S()",
        "len(s)",
        "k = 3",
    ),
    "subclass of a layer": (
        "class L(nn.Conv1d):\n def _conv_forward(s, x, w, b): return x * k\nf = L(1, 1, 1)",
        "L._conv_forward = lambda s, x, w, b: x",
    ),
    "namespaces compared": reading("a, b = NS(v=1), NS(v=1)", "1 + (a == b)", "b.v = 2"),
    "namespace printed": reading("a = NS(v=1)", "len(f'{a}')", "a.v = 200"),
    "function's name": reading("def g(): pass", "len(g.__name__)", "g.__name__ = 'longer'"),
    "metaclass": reading("class M(type): v = 2\nclass C(metaclass=M): pass", "C.v", "M.v = 3"),
    "callback in C": reading("g = np.frompyfunc(lambda v: k, 1, 1)", "g(1)", "k = 3"),
    "partial": reading("g = functools.partial(pow, exp=2)", "g(2)", "g.keywords['exp'] = 3"),
    "cache cleared": reading("g = functools.cache(lambda n: k)", "g(1)", "k = 3; g.cache_clear()"),
    "cached object": reading("g = functools.lru_cache(lambda: NS(v=2))", "g().v", "g().v = 3"),
    "cached tensor": reading("g = functools.lru_cache(lambda n: T(2.0))", "g(1)", "g(1).add_(1)"),
    "singledispatch": reading(
        "g = functools.singledispatch(lambda v: k)", "g(1)", "g.register(int, lambda v: 3)"
    ),
    "context manager": (MANAGER, "k = 3"),
    "decorator": ("@opgrad.no_grad()\ndef f(x): return x * k", "k = 3"),
    "caught KeyError": reading(
        "d = {}\ndef g():\n try: return d[0]\n except KeyError: return 2", "g()", "d[0] = 3"
    ),
    "print not reached": ("def f(x):\n if k < 0:\n  print(x)\n return x * k", "k = 3"),
    "silent logger": (
        "lg = logging.Logger('a', 30)\ndef f(x): lg.debug(''); return x * k",
        "k = 3",
    ),
    "grad": ("f = opgrad.func.grad(lambda x: (x * x * k).sum())", "k = 3"),
    "vmap": ("f = opgrad.vmap(lambda x: x * k)", "k = 3"),
    "compiled inside": reading("g = opgrad.compile(lambda: k)", "g()", "k = 3"),
    "optimiser": reading(
        "o = opgrad.optim.SGD([T(1.0, requires_grad=True)], lr=2)",
        "o.param_groups[0]['lr']",
        "o.param_groups[0]['lr'] = 3",
    ),
    "setting": reading(
        "opgrad.set_float32_matmul_precision('high')",
        "len(opgrad.get_float32_matmul_precision())",
        "opgrad.set_float32_matmul_precision('highest')",
    ),
    "argument's attribute": given("c = NS(loss=NS(v=2))", "c", "a.loss.v", "c.loss.v = 3"),
    "argument in a list": given("c = Box(); c.v = 2", "[{0: c}]", "a[0][0].v", "c.v = 3"),
    "array argument": given("c = np.ones(2)", "c", "T(a)", "c[0] = 3"),
    "set argument": given("c = {1}", "c", "len(a)", "c.add(2)"),
    "callable argument": given("", "lambda: k", "a()", "k = 3"),
    "layer's config": layer("self.c = NS(v=2)", "x / self.c.v", "f.c.v = 3"),
    "layer's list": layer("self.v = [2]", "x * self.v[-1]", "f.v.append(3)"),
    "layer's mode": layer("self.d = nn.Dropout(1.0)", "self.d(x)", "f.eval()"),
    "buffer's shape": layer(
        "self.register_buffer('b', opgrad.ones(4))", "x / self.b.shape[0]", "f.b = opgrad.ones(8)"
    ),
    "parameters()": layer(
        "self.a = nn.Linear(1, 1)",
        "x * len(list(self.parameters()))",
        "f.a.extra = nn.Parameter(T(1.0))",
    ),
    "forward replaced": layer("self.a = nn.ReLU()", "self.a(x)", "f.a.forward = opgrad.neg"),
    "hook's state": layer(
        "self.a = nn.ReLU(); self.a.register_forward_hook(lambda m, i, o: o * k)",
        "self.a(x)",
        "k = 3",
    ),
    "functional_call": reading(
        layer("self.w = nn.Parameter(T(1.0)); self.v = 2", "self.w * self.v", "")[0] + "\nnet = f",
        "opgrad.func.functional_call(net, {'w': x}, x)",
        "net.v = 3",
    ),
}

# Each with a change that the first trace must survive.
UNAFFECTED = {
    "another global": reading("step = 0", "k", "step += 1"),
    "another attribute": reading("c = NS(v=2, step=0, file=sys.stdout)", "c.v", "c.step += 1"),
    "equal config": reading(CONFIG, "c.a", "c = C()"),
    "equal number": reading("", "k", "k = float('2')"),
    "new dict of tensors": reading("p = {'w': T(1.0)}", "p['w']", "p = {'w': p['w'] + 1}"),
    "new batch": given(CONFIG, "C(T(k))", "a.a", "k += 1"),
    "new list, indexed": given(
        "", "[T([[1.0, k]])]", "F.pad(a[0][..., None, 1:][[0], 0], (1, 0))", "k += 1"
    ),
    "new lambda": given("", "lambda: 2", "a()", "pass"),
    "layer's history": layer(
        "self.losses, self.rng = [], random.Random()", "x * 2", "f.losses.append(1)"
    ),
    "overloaded operator": reading("", "opgrad.eye(2)", "pass"),
    "transformer": layer(
        "self.t = nn.TransformerEncoderLayer(2, 1, 4, 0.0)", "self.t(x[None]) > 0", "pass"
    ),
    "recurrent": layer("self.r = nn.LSTM(2, 2)", "self.r(x[None])[0] > 0", "pass"),
    "containers": layer(
        "self.d = nn.ModuleDict({'a': nn.ModuleList([nn.ReLU(), nn.Sequential(nn.ReLU())])})",
        "sum(each(x) for each in self.d['a'])",
        "pass",
    ),
}


def doing(setup, statement, expression="1"):
    return f"{setup}\ndef f(x):\n {statement}\n return x * ({expression})"


EAGER = {
    "random": doing("", "pass", "random.random()"),
    "random's Python": doing("", "pass", "random.randint(0, 99)"),
    "own generator": doing("r = random.Random(0)", "pass", "r.gauss()"),
    "NumPy's random": doing("", "pass", "np.random.beta(2, 2)"),
    "NumPy's generator": doing("r = np.random.default_rng(0)", "pass", "r.normal()"),
    "random in a partial": doing("g = functools.partial(random.random)", "pass", "g()"),
    "random by name": doing("n = 'ra' + 'nd'.lower()", "pass", "getattr(np.random, n)()"),
    "counter": doing("", "global k; k += 1", "k"),
    "closure counter": doing(CLOSURE, "put(get() + 1)", "get()"),
    "class counter": doing("Box.n = 0", "Box.n += 1", "Box.n"),
    "toggle": doing("b = NS(on=True)", "b.on = not b.on", "1 + b.on"),
    "setattr": doing("b = NS(n=0); name = 'n'", "setattr(b, name, getattr(b, name) + 1)", "b.n"),
    "count": doing("c = itertools.count()", "pass", "next(c)"),
    "iterator": doing("c = iter(range(9))", "pass", "next(c)"),
    "generator": doing("c = (i for i in range(9))", "pass", "next(c)"),
    "pop": doing("v = list(range(9))", "pass", "v.pop()"),
    "array written": doing("a = np.zeros(1)", "a[0] += 1", "a[0]"),
    "append": doing("", "log.append(1)"),
    "append to argument": "def arguments(): log.append([]); return T(1.0), log[-1]\n"
    "def f(x, out): out.append(1); return x * 2",
    "tensor kept": doing("", "log[:] = [x * k]"),
    "tensor counts": doing("t = T(1.0); t.n = 0", "t.n += 1", "t.n"),
    "swap": doing("v = [T(1.0), T(2.0)]", "v.reverse()", "v[0]"),
    "print": doing("", "print('called')"),
    "write": doing("", "sys.stdout.write('called')"),
    "file": doing("s = io.StringIO('123456')", "pass", "int(s.read(1))"),
    "logging": doing(
        "lg = logging.Logger('a'); lg.addHandler(logging.StreamHandler(sys.stdout))", "lg.info('a')"
    ),
    "eval": doing("c = itertools.count()", "pass", "eval('next(c)')"),
    "context variable set": doing(
        "v = contextvars.ContextVar('v')", "v.set(v.get(0) + 1)", "v.get()"
    ),
    "fresh object stored": doing("b = NS(last=NS(v=0)); log.append(b)", "b.last = NS(v=k)"),
    "array reused": "def f(x):\n a = np.ones(2)\n"
    " for a[0] in 2, 3: x = x * opgrad.from_numpy(a)\n return x",
    "array returned": "def f(x): return opgrad.from_numpy(np.ones(2))",
    "attribute on output": "def f(x): y = x * 2; y.tag = 1; return y",
    "scheduler": doing(
        "o = opgrad.optim.SGD([T(1.0, requires_grad=True)], lr=2); o.step()\n"
        "s = opgrad.optim.lr_scheduler.ExponentialLR(o, 0.5)",
        "s.step()",
        "s.get_last_lr()[0]",
    ),
    "thread": doing("", "t = threading.Thread(target=log.append, args=[1]); t.start(); t.join()"),
    "import by name": doing("import importlib", "importlib.import_module('math')"),
    "recording hook": layer(
        "self.a = nn.ReLU(); self.a.register_forward_hook(lambda m, i, o: log.append(1))",
        "self.a(x)",
        "",
    )[0],
}
