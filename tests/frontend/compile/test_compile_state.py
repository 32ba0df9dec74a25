"""Whatever Python state a function reads or changes, compiled gives what eager does.

Each program runs twice, in a module of its own: once as it is, and once with `f` compiled.
"""

import contextlib
import importlib
import random
import sys
import time
import types
import warnings

import pytest

import opgrad
from opgrad._compile import function as compiler
from opgrad._compile.program import Program
from opgrad_runtime.arrays import fast as compiled

from .compile_programs import EAGER, GUARDED, PRELUDE, UNAFFECTED

pytestmark = pytest.mark.filterwarnings("error:compile")


@pytest.fixture(autouse=True)
def counts(monkeypatch):
    """How many calls were traced, and how many ran generated code."""
    counts = types.SimpleNamespace(traced=0, compiled=0)
    trace, run = compiler.Trace, Program.__call__

    def traced(*args):
        counts.traced += 1
        return trace(*args)

    def ran(*args):
        counts.compiled += 1
        return run(*args)

    monkeypatch.setattr(compiler, "Trace", traced)
    monkeypatch.setattr(Program, "__call__", ran)
    monkeypatch.setenv("OPGRAD_TEST_SCALE", "2")
    with compiled.disabled():
        yield counts


def run(source, steps, wrap=lambda f: f):
    """The results of the calls, which are the steps that are None, and the program's `log`."""
    scope, results = {"__name__": "program"}, []
    exec(PRELUDE + source, scope)
    f = wrap(scope["f"])
    for step in steps:
        if step is None:
            results.append(repr(f(*scope["arguments"]()).tolist()))
        else:
            exec(step, scope)
    return results, repr(scope["log"])


def cases(table):
    return pytest.mark.parametrize("program", table.values(), ids=table)


@cases(GUARDED)
def test_a_change_of_what_the_function_reads_is_seen(program, counts, monkeypatch):
    source, change = program
    steps = [None] * 3 + [change] + [None] * 3
    expected = run(source, steps)
    assert expected[0][0] != expected[0][-1]
    monkeypatch.setenv("OPGRAD_TEST_SCALE", "2")
    assert run(source, steps, opgrad.compile(fullgraph=True)) == expected
    assert counts.compiled >= 2


@cases(UNAFFECTED)
def test_other_changes_need_no_new_trace(program, counts):
    source, change = program
    steps = [None, change, None, change, None]
    assert run(source, steps, opgrad.compile(fullgraph=True)) == run(source, steps)
    assert (counts.traced, counts.compiled) == (1, 2)


@cases(EAGER)
def test_effects_and_hidden_state_run_eagerly_with_one_warning(program, counts, capsys):
    steps = [None] * 6
    expected = run(program, steps), capsys.readouterr().out
    with pytest.warns(UserWarning, match="runs eagerly") as caught:
        assert (run(program, steps, opgrad.compile), capsys.readouterr().out) == expected
    assert len(caught) == 1
    assert counts.traced <= 2
    assert counts.compiled == 0


# Places that hold a number: how to make one, and an expression for reading and assigning it.
PLACES = [
    ("{0} = 1.0", "{0}"),
    ("{0} = NS(inner=NS(value=1.0))", "{0}.inner.value"),
    ("{0} = {{'a': [0, {{'b': 1.0}}]}}", "{0}['a'][1]['b']"),
    ("{0} = deque([1.0, 2.0])", "{0}[-1]"),
    ("{0} = np.ones(3)", "{0}[1]"),
    ("class {0}: value = 1.0", "{0}.value"),
    ("class _{0}: value = 1.0\n{0} = _{0}()", "{0}.value"),
    ("class _{0}: __slots__ = ('value',)\n{0} = _{0}(); {0}.value = 1.0", "{0}.value"),
    ("{0} = types.ModuleType('settings'); {0}.value = 1.0", "{0}.value"),
    ("{0} = nn.Module(); {0}.config = NS(value=1.0)", "{0}.config.value"),
    ("{0} = threading.local(); {0}.value = 1.0", "{0}.value"),
    ("{0} = NS(value=1.0)", "vars({0})['value']"),
]
# Functions `g(x)` that read a place, each by another route.
READERS = [
    "def {g}(x): return x * 0.5 + {place}",
    "def {g}(x): return x + 1 if {place} > 1 else x - 1",
    "def {g}(x): return sum(x / 4 for _ in range(int({place}) + 1))",
    "def {g}(x): return x - opgrad.tensor([{place}, 1.0]).sum()",
    "{g} = functools.partial(lambda read, x: x + read(), lambda: {place})",
    "class _{g}(nn.Module):\n def forward(self, x): return x - {place}\n{g} = _{g}()",
    "class _{g}:\n p = property(lambda _: {place})\n def m(s, x): return x + s.p\n{g} = _{g}().m",
    "{g} = opgrad.func.grad(lambda x: (x * x * {place}).sum() / 4)",
]
WRITERS = [
    "def {g}(x):\n global {name}\n {place} += 1\n return x",
    "def {g}(x):\n global {name}\n {place} = 2.0\n return x",
    "def {g}(x):\n if {place} > 1: log.append({place})\n return x",
    "def {g}(x): return x + random.random() if {place} > 1 else x",
]


def random_program(choose):
    lines, places = [], {}
    for name in "pqr":
        make, place = choose.choice(PLACES)
        lines.append(make.format(name))
        places[name] = place.format(name)
    for g in "abc":
        name, kinds = choose.choice("pqr"), WRITERS if choose.random() < 0.15 else READERS
        lines.append(choose.choice(kinds).format(g=g, name=name, place=places[name]))
    lines.append("def f(x): return a(b(c(x)))")
    steps = []
    for _ in range(5):
        steps += [None] * choose.randint(1, 4)
        steps.append(f"{places[choose.choice('pqr')]} = {choose.choice([0.0, 1.0, 2.0, 3.0])}")
    return "\n".join(lines), steps


def test_random_programs_follow_random_changes_of_state(seed, counts):
    calls = 0
    for number in range(60):
        source, steps = random_program(random.Random(f"{seed} {number}"))
        with warnings.catch_warnings(action="ignore"):
            assert run(source, steps, opgrad.compile) == run(source, steps), (source, steps)
        calls += steps.count(None)
    assert counts.compiled > 0.4 * calls


@pytest.mark.parametrize("as_argument", [False, True])
def test_a_value_that_keeps_changing_is_not_traced_for_ever(as_argument, counts):
    fast = opgrad.compile(lambda x, given: x * rate * given)
    with pytest.warns(UserWarning, match="keep changing") as caught:
        for step in range(100):
            rate, given = (1, step) if as_argument else (step, 1)
            assert fast(opgrad.ones(()), given).item() == step
    assert (len(caught), counts.traced) == (1, 2 * compiler.MOST_TRACES)


def test_large_state_is_given_up_soon(counts):
    table = list(range(100_000))
    fast = opgrad.compile(lambda x: x * table[i])
    with pytest.warns(UserWarning, match="keep changing"):
        for i in range(30):
            assert fast(opgrad.ones(())).item() == i
    assert counts.traced <= 10


def test_state_that_is_too_large_to_check_runs_eagerly():
    rows = [[1] for _ in range(50_000)]
    fast = opgrad.compile(lambda x: x * rows[-1][0])
    with pytest.warns(UserWarning, match="too many"):
        for rows[-1][0] in (2, 3):
            assert fast(opgrad.ones(())).item() == rows[-1][0]


def test_a_value_that_changes_now_and_then_stays_compiled(counts):
    fast, x = opgrad.compile(lambda x: x * rate), opgrad.ones(())
    for rate in range(80):
        assert [fast(x).item() for _ in range(10)] == [rate] * 10
    assert counts.compiled == 80 * 9


def factor_or_shift(a):
    try:
        with opgrad.no_grad():
            return opgrad.linalg.cholesky(a)
    except opgrad.linalg.LinAlgError:
        return opgrad.linalg.cholesky(a + 5)


def factor_or_keep(a):
    with contextlib.suppress(opgrad.linalg.LinAlgError):
        a = opgrad.linalg.cholesky(a)
    return a


@contextlib.contextmanager
def forgiving():
    try:
        yield
    except opgrad.linalg.LinAlgError:
        return


def factor_if_possible(a):
    with forgiving():
        a = opgrad.linalg.cholesky(a)
    return a


@pytest.mark.parametrize("function", [factor_or_shift, factor_or_keep, factor_if_possible])
@pytest.mark.parametrize("values", [(-1.0, 4.0, -1.0), (4.0, 4.0, -1.0)])
def test_a_caught_error_is_not_frozen(function, values):
    fast = opgrad.compile(function)
    with warnings.catch_warnings(action="ignore"):
        for a in opgrad.tensor(values)[:, None, None]:
            assert fast(a).item() == function(a).item()


def test_a_clock_is_read_afresh():
    fast = opgrad.compile(lambda x: x + time.perf_counter_ns())
    with pytest.warns(UserWarning, match="time.perf_counter_ns"):
        assert len({fast(opgrad.tensor(0)).item() for _ in range(3)}) == 3


def test_a_debuggers_trace_function_is_put_back():
    def debugger(*_):
        return None

    outer = sys.gettrace()
    sys.settrace(debugger)
    try:
        opgrad.compile(lambda x: x + 1)(opgrad.ones(1))
        with pytest.raises(ZeroDivisionError):
            opgrad.compile(lambda x: x + 1 / 0)(opgrad.ones(1))
        assert sys.gettrace() is debugger
    finally:
        sys.settrace(outer)


def test_a_method_that_is_added_to_tensors_may_be_replaced(monkeypatch):
    fast = opgrad.compile(lambda x: x.scaled())
    for method, expected in ((lambda x: x * 2, 2), (lambda x: x * 3, 3)):
        monkeypatch.setattr(opgrad.Tensor, "scaled", method, raising=False)
        assert [fast(opgrad.ones(())).item() for _ in range(2)] == [expected] * 2


def test_a_kernel_that_is_registered_later_is_used():
    fast, x = opgrad.compile(lambda x: x.sin()), opgrad.zeros(())
    assert [fast(x).item(), fast(x).item()] == [0, 0]
    with opgrad.library.Library("opgrad", "IMPL") as library:
        library.impl("sin", lambda x: opgrad.ones(()), "CPU")
        assert [fast(x).item(), fast(x).item()] == [1, 1]
    assert fast(x).item() == 0


def test_a_library_is_compiled_and_follows_the_modules_that_it_imports(tmp_path, counts):
    (tmp_path / "ops.yaml").write_text(
        "package: guarded_library\nimports: [knobs]\nops:\n"
        "  - {op: 'scaled(Tensor x) -> Tensor', composite: 'cube(x) * knobs.SCALE'}\n"
        "  - {op: 'cube(Tensor x) -> Tensor', family: pointwise, kernel: 'x * x * x'}\n"
    )
    (tmp_path / "derivatives.yaml").write_text("cube: {partials: {x: '3 * x * x'}}")
    (tmp_path / "knobs.py").write_text("SCALE = 2.0")
    library, x = opgrad.load_ops(tmp_path), opgrad.tensor(2.0, requires_grad=True)
    fast = opgrad.compile(lambda x: library.scaled(x), fullgraph=True)
    assert [fast(x).item() for _ in range(3)] == [16] * 3
    assert counts.compiled
    [knobs] = [m for n, m in sys.modules.items() if n.startswith("guarded") and "knobs" in n]
    knobs.SCALE = 3.0
    assert fast(x).item() == 24


def test_a_users_kernel_is_not_frozen_on_constant_operands(tmp_path):
    (tmp_path / "gains.py").write_text("gain = 1.0\n")
    (tmp_path / "ops.yaml").write_text(
        "package: gained\nimports: [gains]\nops:\n"
        "  - {op: 'amplify(Tensor x) -> Tensor', shape: (n) -> (n), kernel: x * gains.gain}\n"
    )
    (tmp_path / "derivatives.yaml").write_text(
        "amplify: {backward: {x: amplify(grad)}, forward: linear}\n"
    )
    amplify = opgrad.load_ops(tmp_path).amplify
    fast = opgrad.compile(lambda x: amplify(x) + amplify(opgrad.ones(2)), fullgraph=True)
    for _ in range(3):
        assert fast(opgrad.ones(2)).tolist() == [2, 2]
    importlib.import_module("gained._source.gains").gain = 3.0
    assert fast(opgrad.ones(2)).tolist() == [6, 6]
