"""Ctrl-C, at every place where Python can raise it."""

import contextlib
import itertools
import signal
import subprocess
import sys

import numpy as np
import pytest

import opgrad
from opgrad.autograd import forward_ad
from opgrad.func import grad, jvp, vmap
from opgrad.utils.checkpoint import checkpoint
from opgrad_runtime.base.lazy import import_whole
from opgrad_runtime.base.state import state


def modes(x):
    with opgrad.no_grad(), opgrad.enable_grad(), opgrad.inference_mode():
        opgrad.enable_grad()(opgrad.sin)(x)


def dual(x):
    with forward_ad.dual_level():
        forward_ad.make_dual(x, x).sin()


PROGRAMS = {
    "modes": modes,
    "backward": lambda x: checkpoint(opgrad.sin, x).backward(),
    "transforms": lambda x: vmap(grad(lambda x: jvp(opgrad.sin, (x,), (x,))[1]))(x[None]),
    "dual": dual,
}


def thread_state():
    fields = {name: getattr(state, name) for name in dir(type(state)) if name[0] != "_"}
    return fields, forward_ad._open.levels, np.geterr()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # in finalisers
@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_an_interrupt_leaves_the_state_of_the_thread_as_it_was(program):
    x, expected = opgrad.ones((), requires_grad=True), thread_state()
    program(x)
    for place in itertools.count():
        places = itertools.count()

        def strike(_frame, event, _arg, place=place, places=places):
            if event in ("call", "c_return") and next(places) == place:
                raise KeyboardInterrupt

        try:
            sys.setprofile(strike)
            program(x)
        except KeyboardInterrupt:
            assert thread_state() == expected, place
        finally:
            sys.setprofile(None)
        if next(places) <= place:
            break
    assert place > 10


def test_grad_modes_serve_an_exit_stack_and_calls_by_hand():
    mode = opgrad.no_grad()
    with pytest.raises(ValueError, match="passes"), contextlib.ExitStack() as stack:
        stack.enter_context(mode)
        mode.__enter__()
        mode.__exit__(None, None, None)
        assert not opgrad.is_grad_enabled()
        raise ValueError("passes")
    assert opgrad.is_grad_enabled()


def test_ctrl_c_waits_for_the_end_of_a_lazy_import(tmp_path, monkeypatch):
    code = "import signal\nsignal.raise_signal(signal.SIGINT)\nis_whole = True\n"
    (tmp_path / "slow_import.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    outer = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            import_whole("slow_import")
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, outer)
    assert sys.modules.pop("slow_import").is_whole


CUT_IMPORT = """
import sys, opgrad

class CtrlC:
    def find_spec(self, name, *_):
        if name == "llvmlite.binding.targets":
            sys.meta_path.remove(self)
            raise KeyboardInterrupt

sys.meta_path.insert(0, CtrlC())
try:
    opgrad.zeros(1_000_000).exp().sum()
    sys.exit("llvmlite was not imported")
except KeyboardInterrupt:
    assert opgrad.zeros(1_000_000).exp().sum().item() == 1_000_000
"""


def test_an_import_of_llvmlite_that_was_cut_short_is_tried_again(monkeypatch):
    pytest.importorskip("llvmlite")
    monkeypatch.setenv("OPGRAD_COMPILED", "auto")
    subprocess.run([sys.executable, "-W", "error", "-c", CUT_IMPORT], check=True)
