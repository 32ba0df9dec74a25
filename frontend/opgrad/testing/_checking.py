"""Running every check on one operator, and reporting what fails and what it supports."""

from __future__ import annotations

import contextlib
import re
import shlex
import traceback
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

import opgrad
from opgrad.testing import _values
from opgrad.testing._arrays import is_inexact, largest
from opgrad.testing._calls import REFUSALS, Call, Fault, described, is_out_of_domain, is_refusal
from opgrad.testing._derivatives import DerivativeChecks
from opgrad.testing._derived import Sample
from opgrad.testing._plain import check_plain_python
from opgrad.testing._probes import Probes
from opgrad.testing._records import Catalogue, Record
from opgrad.testing._slices import smooth_outputs
from opgrad.testing._traced import check_traced
from opgrad.testing._twins import check_compiled
from opgrad.testing._variants import check_variants
from opgrad_codegen.parse.diagnostics import Mistake
from opgrad_codegen.parse.model import NON_DIFFERENTIABLE, NOT_IMPLEMENTED
from opgrad_runtime.arrays.fast import disabled
from opgrad_runtime.base.dtypes import NAMED

# A sample's main dtype is the first of these that it runs in.
DTYPES = [NAMED[name] for name in ("float64", "complex128", "int64", "bool", "float32")]
_REDRAWS = 5
_NO_KERNEL = re.compile(r"::(\S+) has no kernel for the \w+ backend;")


@dataclass
class Outcome:
    failures: list[str] = field(default_factory=list)
    samples: int = 0
    dtypes: set[str] = field(default_factory=set)
    gradient_dtypes: set[str] = field(default_factory=set)
    features: set[str] = field(default_factory=set)  # the checks that applied and passed
    # What the device has no kernel for. An operator may refuse a device, if it says so.
    unsupported: set[str] = field(default_factory=set)
    # The samples and probes that the harness made up, and that the operator could not serve.
    not_covered: list[str] = field(default_factory=list)
    tolerance: float = 0.0
    is_untested: bool = False  # whether no sample with elements could be checked


def check_operator(
    catalogue: Catalogue,
    name: str,
    seed: int = 0,
    device: str = "cpu",
    compiled: bool = False,
    probes: bool = True,
) -> Outcome:
    """With `compiled`, this also compiles the operator's loops, which takes a second or so.

    Without `probes`, it keeps to the samples as they are.
    """
    outcome = Outcome()
    with isolated():
        for record in catalogue.records[name]:
            checker = _Checker(record, seed, device, outcome)
            checker.run()
            if probes and not checker.blamed:
                checker.probe()
            if compiled and device == "cpu" and not outcome.failures:
                checker.compare_twins()
                checker.compare_traced()
    if outcome.failures:
        folder = [] if catalogue.folder is None else [str(catalogue.folder)]
        words = ["opgrad", "check", *folder, "--op", name, "--seed", str(seed)]
        words += ["--device", device] * (device != "cpu")
        words += ["--compiled"] * (compiled and catalogue.is_builtin)
        outcome.failures.append(f"With seed {seed}. Repeat with: {shlex.join(words)}")
    return outcome


@contextlib.contextmanager
def isolated() -> Iterator[None]:
    """Restore the generator and hide the warnings of the checks in this block."""
    generator = vars(opgrad.default_generator).copy()
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(), opgrad.enable_grad():
            warnings.simplefilter("ignore")
            with disabled():
                yield
    finally:
        vars(opgrad.default_generator).update(generator)


class _Checker:
    def __init__(self, record: Record, seed: int, device: str, outcome: Outcome) -> None:
        self.record, self.seed, self.device, self.outcome = record, seed, device, outcome
        self.derivatives = DerivativeChecks()
        self.blamed: set[object] = set()
        self.in_float32: list[Call] = []
        self.covered: list[Call] = []  # each sample that ran, in its main dtype
        self.peaks: dict[int, float] = {}
        self.is_partly_covered = not record.samples

    def run(self) -> None:
        record, declaration = self.record, self.record.declaration
        self.outcome.tolerance = max(self.outcome.tolerance, record.tolerance)
        for sample in record.samples:
            calls = self._calls(sample)
            self.covered += calls[:1]
            for call in calls:
                call.peaks = self.peaks
                for i in smooth_outputs(call):
                    self.peaks[i] = max(self.peaks.get(i, 0), largest(call.values[i]))
                with self._reporting(call):
                    self._check(call, is_main=call is calls[0])
                if self.blamed:  # one fault would show again in most later checks
                    return
        self.outcome.samples += len(self.covered)
        if not record.samples and record.entry and record.entry.whole == NOT_IMPLEMENTED:
            self.outcome.not_covered.append("it has no samples, and no derivative that needs one")
        elif not record.samples:
            cause = "it has no samples, and none follow from its declaration; add `samples`"
            self._report(Fault(declaration.origin, cause))
        self._settle_unsure()
        if not self.is_partly_covered:
            self._require_every_formula()
        elif not self.derivatives.verified:
            self.outcome.is_untested = True
        self.outcome.features |= self.derivatives.modes
        self.outcome.gradient_dtypes |= self.derivatives.dtypes
        for text in declaration.invalid:
            self._check_invalid(Sample(text, text.origin))

    def probe(self) -> None:
        probes = Probes(self.covered, self.derivatives, self.outcome.not_covered)
        for call, check in probes:
            with self._reporting(call):
                for fault in check(call) or ():
                    self._report(fault, call)
            if self.blamed:
                return

    def compare_twins(self) -> None:
        """Compare compiled loops with NumPy, on only the first sample that reaches one."""
        for call in self.in_float32:
            with self._reporting(call):
                if check_compiled(call):
                    self.outcome.features.add("compiled")
                    return

    def compare_traced(self) -> None:
        """A user's operator has its first sample compiled. A built-in may lower each otherwise."""
        calls = [*self.covered, *self.in_float32[:1]]
        for call in calls if self.record.catalogue.is_builtin else calls[:1]:
            with self._reporting(call):
                if check_traced(call):
                    self.outcome.features.add("opgrad.compile")

    def _calls(self, sample: Sample) -> list[Call]:
        """The sample in each dtype that the operator takes it in."""
        calls: list[Call] = []
        errors = []
        for dtype in DTYPES:
            call = None
            try:
                call = Call(self.record, sample, dtype, self.seed, self.device)
                call.values  # noqa: B018
                calls.append(call)
            except Exception as error:
                errors.append((call, error))
                # NumPy does little arithmetic on bool, and the error says so clearly enough.
                is_excused = dtype is opgrad.bool or (sample.derived and is_out_of_domain(error))
                if call is not None and not is_refusal(error) and not is_excused:
                    cause = f"the call raises {described(error)}"
                    cause += "; see the field `dtype`" * (dtype is opgrad.int64)
                    self._report(Fault(self.record.source_of(error), cause), call)
                    return []
            if dtype is opgrad.float64 and calls and not calls[0].inputs:
                break
        if not calls:
            call, first = errors[0]
            cause = f"the sample `{sample.text}` raises {described(first)}"
            if sample.tentative or (sample.derived and is_out_of_domain(first)):
                self._leave_out(sample, cause)
            else:
                self._report(Fault(sample.origin, cause), call)
        elif sample.derived and not _is_ever_finite(calls[0]):
            self._leave_out(sample, f"the sample `{sample.text}` gives nothing finite")
            return []
        return calls

    def _leave_out(self, sample: Sample, cause: str) -> None:
        self.outcome.not_covered.append(cause)
        self.is_partly_covered |= not sample.tentative

    def _check(self, call: Call, is_main: bool) -> None:
        outcome = self.outcome
        _values.check_device(call)
        if any(each.tensor.dtype is call.dtype for each in call.inputs):
            outcome.dtypes.add(call.dtype.name)
        if _values.check_reference(call, is_main):
            outcome.features.add("reference")
        if is_main and check_plain_python(call):
            outcome.features.add("plain Python")
        if call.dtype is opgrad.float32:
            if not self.in_float32:
                self.derivatives.run_in_single_precision(call)
            self.in_float32.append(call)
        if not is_main and call.dtype is not opgrad.complex128:
            return
        _values.check_inputs_kept(call)
        if call.dtype.dtype.kind in "fc":
            for fault in self.derivatives.run(call):
                self._report(fault, call)
        if is_main and not self.blamed:
            check_variants(call)
            _values.check_strided(call)
            if _values.check_meta(call):
                outcome.features.add("meta")
            if _values.check_vmap(call):
                outcome.features.add("vmap")

    def _settle_unsure(self) -> None:
        """Each gradient must be confirmed somewhere, or a bad domain would pass any formula."""
        checks = self.derivatives
        for argument, first in list(checks.unsure.items()):
            for draw in range(1, _REDRAWS + 1):
                if argument not in checks.verified and not self.blamed:
                    call = first.redrawn(draw)
                    with self._reporting(call):
                        if _is_served(call):
                            self._check(call, is_main=not call.dtype.is_complex)
            if argument in checks.verified or self.blamed:
                continue
            if first.sample.derived and not all(np.isfinite(v).all() for v in first.values):
                cause = f"the gradient of `{argument}`, as `{first.sample.text}` is not all finite"
                self.outcome.not_covered.append(cause)
                self.is_partly_covered = True
            else:
                cause = (
                    f"finite differences cannot confirm the gradient of `{argument}`, as no sample "
                    "is finite and smooth in it; give a `domain` or other `samples`"
                )
                self._report(Fault(first.sample.origin, cause), first)

    def _require_every_formula(self) -> None:
        tried = self.derivatives.verified | self.derivatives.declined
        for each in self.record.declaration.schema.tensors:
            code = self.record.formula(each.name)
            if (
                code not in (None, NON_DIFFERENTIABLE, NOT_IMPLEMENTED)
                and each.name not in tried
                and not self.blamed
            ):
                cause = f"no sample exercises the formula for `{each.name}`; add one"
                self._report(Fault(self.record.declaration.origin, cause))

    def _check_invalid(self, sample: Sample) -> None:
        dtype = next((d for d in DTYPES if d.name in self.outcome.dtypes), DTYPES[0])
        try:
            call = Call(self.record, sample, dtype, self.seed, self.device)
        except Exception as error:
            self._report(Fault(sample.origin, f"its arguments raise {described(error)}"))
            return
        try:
            self.record.function(*call.args, **call.kwargs)
        except Exception as error:
            if not isinstance(error, REFUSALS) or "the kernel at" in str(error):
                cause = f"an invalid call is not refused, but breaks with {described(error)}"
                self._report(Fault(sample.origin, cause), call)
        else:
            self._report(Fault(sample.origin, "an invalid call does not raise"), call)

    @contextlib.contextmanager
    def _reporting(self, call: Call) -> Iterator[None]:
        try:
            yield
        except Fault as fault:
            self._report(fault, call)
        except Exception as error:
            step = _step_of(error)
            self._report(
                Fault(self.record.implementation, f"{step} raises {described(error)}"), call
            )

    def _report(self, fault: Fault, call: Call | None = None) -> None:
        if self.device != "cpu" and (missing := _NO_KERNEL.search(fault.cause)):
            self.blamed.add(fault.origin)
            self.outcome.unsupported.add(missing[1])
        elif fault.origin not in self.blamed:
            self.blamed.add(fault.origin)
            located = Mistake(fault.origin, f"{self.record.declaration.full_name}: {fault.cause}")
            self.outcome.failures.append(f"{located}\n{call}" if call else str(located))


def _is_served(call: Call) -> bool:
    try:
        call.values  # noqa: B018
    except Exception as error:
        if not is_out_of_domain(error):
            raise
        return False
    return True


def _is_ever_finite(call: Call) -> bool:
    """False if the inputs have elements, and every element of the outputs is NaN or infinite."""
    values = [each for each in call.values if each.size]
    if not values or not all(each.array.size for each in call.inputs):
        return True
    return any(not is_inexact(each) or np.isfinite(each).any() for each in values)


def _step_of(error: Exception) -> str:
    """The check that an error came out of."""
    names = [frame.name for frame in traceback.extract_tb(error.__traceback__)]
    found = [name.removeprefix("check_") for name in names if name.startswith("check_")]
    return f"the check of {found[0].replace('_', ' ')}" if found else "differentiating it"
