"""A recorder that also watches the Python code between the operators."""

from __future__ import annotations

import gc
import importlib.util
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from opgrad._compile.capture import trust
from opgrad._compile.capture.bytecode import Line, lines_of
from opgrad._compile.capture.kinds import attributes_of
from opgrad._compile.capture.reach import Reach, UnguardableError
from opgrad._compile.capture.recorder import Block, Recorder
from opgrad_runtime.base.lazy import LazyModule
from opgrad_runtime.base.tracing import Tracing
from opgrad_runtime.tensor.tensor import Tensor, tensors_in


class Watcher(Recorder):
    """Tells `reach` the names on each line, before the line first runs."""

    joins = False  # whether it leaves the trace function of another watcher running

    def __init__(self, reach: Reach) -> None:
        super().__init__()
        self._reach = reach
        self.may_suppress = False  # whether it has a `with` block, which can handle an error
        # By the id of each code object that has run: the code, and its lines if it is watched.
        self._codes: dict[int, tuple[CodeType, dict[int | None, Line] | None]] = {}
        self._nested: set[int] = set()  # the code of functions that the call can itself make
        self._done: set[tuple[int, int, int]] = set()
        self._trying: set[FrameType] = set()  # the frames that are now inside a `try`
        self._borrowed: dict[Block, tuple[Any, bytes]] = {}  # NumPy arrays, as they first were
        self._ignored: FrameType | None = None  # a running import or finaliser
        self._thread, self._is_collecting = threading.get_ident(), False

    def run(self, call: Callable[[], Any]) -> Any:
        """Make the call. A debugger's or profiler's trace function is suspended meanwhile."""
        self._attempt(self._reach.start)
        outer = sys.gettrace()
        hook = _together(self._on_call, outer) if self.joins and outer else self._on_call
        # Callbacks of the cycle collector, such as JAX's, run at any time and are not the call's.
        gc.callbacks.insert(0, self._before_collection)
        gc.callbacks.append(self._after_collection)
        sys.settrace(hook)
        try:
            result = call()
        finally:
            gc.callbacks.remove(self._before_collection)
            gc.callbacks.remove(self._after_collection)
            if (now := sys.gettrace()) is hook or now is None:
                sys.settrace(outer)
            self._trying.clear()
        if now is not hook:
            self.give_up("it replaces Python's trace function, as a debugger does")
        self._attempt(self._reach.finish)
        self._check_borrowed(self._borrowed)
        return result

    def returned(self, tensor: Tensor) -> None:
        """Check that generated code can make this output."""
        self.value(tensor)  # which checks its history
        block = self.block(tensor)
        if block.root.is_borrowed:
            self.give_up("it returns a tensor from from_numpy")
        if block.source is not tensor and (type(tensor) is not Tensor or attributes_of(tensor)):
            self.give_up("it returns a tensor of a subclass, or one with attributes")

    def made(self, tensor: Tensor, *, shares_memory: bool) -> None:
        super().made(tensor, shares_memory=shares_memory)
        if shares_memory and self.failure is None:
            self._borrowed[self.inputs[-1]] = tensor._data, tensor._data.tobytes()

    def _check_borrowed(self, blocks: Iterable[Block]) -> None:
        """Generated code reads an array once, so NumPy must not write to it between operators."""
        for block in blocks:
            if block in self._borrowed:
                array, elements = self._borrowed[block]
                if array.tobytes() != elements:
                    self.give_up("it writes to a NumPy array that an operator reads")

    def meet(self, op: Any) -> None:
        if self._trying:
            self.give_up(f"it would catch an error of {op.name}, which can depend on values")

    _record = Recorder.call

    def call(
        self, op: Any, args: Sequence[Any], shape: Any, dtype: Any, run: Callable[..., Any]
    ) -> Any:
        self.meet(op)
        if self._borrowed and self.failure is None:
            self._check_borrowed(b.root for t in tensors_in(args) if (b := self.known(t)))
        hook = sys.gettrace()
        sys.settrace(None)  # a kernel runs again at each call, so it needs no guards
        try:
            return self._record(op, args, shape, dtype, run)
        except Exception:
            self.give_up(f"it catches an error of {op.name}, which can depend on values")
            raise
        finally:
            sys.settrace(hook)

    def _attempt(self, step: Callable[..., None], *args: Any) -> None:
        """Run an inspection. If it raises, the function runs eagerly and does not fail."""
        if self.failure is None:
            try:
                with Tracing(None):
                    step(*args)
            except UnguardableError as error:
                self.give_up(str(error))
            except Exception as error:
                self.give_up(f"an object that it uses cannot be inspected ({error!r})")

    def _before_collection(self, phase: str, _: Any) -> None:
        self._is_collecting = threading.get_ident() == self._thread

    def _after_collection(self, phase: str, _: Any) -> None:
        self._is_collecting &= phase != "stop"

    def _on_call(self, frame: FrameType, event: str, arg: Any) -> Any:
        if self._ignored is not None or self._is_collecting or self.failure is not None:
            return None
        code = frame.f_code
        if id(code) not in self._codes:
            module = str(frame.f_globals.get("__name__"))
            is_known = self._reach.knows(code) or id(code) in self._nested
            is_import = "importlib._bootstrap" in code.co_filename and not is_known
            if is_import or code.co_name == "__del__":
                self._ignored = frame
                return self._on_ignored
            if trust.is_trusted(module):
                self._codes[id(code)] = code, None
                return None
            if not is_known and trust.is_standard(module):
                return None  # no watched line named it, so opgrad itself called it
            self._attempt(self._enter, code, is_known or trust.is_generated(module))
        return None if self._codes.get(id(code), (code, None))[1] is None else self._on_line

    def _enter(self, code: CodeType, is_known: bool) -> None:
        self._codes[id(code)] = code, lines_of(code)
        self._nested.update(id(each) for each in code.co_consts if type(each) is CodeType)
        # A callback that opgrad holds, such as a registered kernel, is known only by its code.
        holders = () if is_known else gc.get_referrers(code)
        self._reach.enter(code, [each for each in holders if type(each) is FunctionType])

    def _on_ignored(self, frame: FrameType, event: str, arg: Any) -> Any:
        if event == "return":
            self._ignored = None
        return self._on_ignored

    def _on_line(self, frame: FrameType, event: str, arg: Any) -> Any:
        if event == "return":
            self._trying.discard(frame)
        elif event == "line":
            lines = self._codes[id(frame.f_code)][1] or {}
            if (line := lines.get(frame.f_lineno)) is not None:
                key = id(frame.f_code), id(frame.f_globals), frame.f_lineno
                if line.catches and not trust.is_generated(frame.f_globals.get("__name__")):
                    self._trying.add(frame)
                else:
                    self._trying.discard(frame)
                if key not in self._done:
                    self._done.add(key)
                    self._attempt(self._use, frame, line)
        return self._on_line

    def _use(self, frame: FrameType, line: Line) -> None:
        scope, names = frame.f_globals, line.globals
        self.may_suppress |= line.enters_with
        if trust.is_generated(scope.get("__name__")):
            # An operator's body sees Python state only through the modules that it imports.
            names = {name for name in names if _is_users_module(scope.get(name))}
            if not names:
                return
        for name in sorted(names):
            self._reach.use_global(scope, frame.f_builtins, name)
        for name, dots in line.imports:
            full = importlib.util.resolve_name("." * dots + name, scope.get("__package__"))
            for module in {full, full.partition(".")[0]}:
                self._reach.use_module(module)
        self._reach.use(line)


def _together(*hooks: Any) -> Any:
    """A trace function that serves several, each with its own function for a frame."""

    def hook(frame: FrameType, event: str, arg: Any) -> Any:
        following = [found for each in hooks if (found := each(frame, event, arg)) is not None]
        return _together(*following) if following else None

    return hook


def _is_users_module(thing: Any) -> bool:
    if isinstance(thing, LazyModule):
        name = thing._pending[2]
    elif isinstance(thing, ModuleType):
        name = thing.__name__
    else:
        return False
    return not (trust.is_trusted(name) or trust.is_generated(name))
