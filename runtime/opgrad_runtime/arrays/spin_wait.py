"""A short wait without sleeping and without the GIL. Importing this compiles it."""

from __future__ import annotations

import ctypes

from llvmlite import binding

from opgrad_loops.backends.llvm import machine

_IS_X86 = binding.get_process_triple().startswith("x86")
# A few tenths of a millisecond: enough for the Python between two loops, and no more.
_TURNS = 15_000 if _IS_X86 else 0
_PAUSE = "void @llvm.x86.sse2.pause()" if _IS_X86 else "void @llvm.donothing()"

_MODULE = f"""
declare {_PAUSE}

define internal void @watch(i64* %counter, i64 %seen, i64 %turns, i1 %heeds) {{
start:
  br label %turn
turn:
  %count = phi i64 [0, %start], [%next, %turn]
  call {_PAUSE}
  %now = load atomic i64, i64* %counter acquire, align 8
  %differs = icmp ne i64 %now, %seen
  %changed = and i1 %differs, %heeds
  %next = add i64 %count, 1
  %is_late = icmp sge i64 %next, %turns
  %stops = or i1 %changed, %is_late
  br i1 %stops, label %end, label %turn
end:
  ret void
}}

define void @until_changed(i64* %counter, i64 %seen) {{
  call void @watch(i64* %counter, i64 %seen, i64 {_TURNS}, i1 true)
  ret void
}}

define void @between_parts(i64* %done, i64* %offered, i64 %seen) {{
  %before = atomicrmw add i64* %done, i64 1 release
  call void @watch(i64* %offered, i64 %seen, i64 {_TURNS}, i1 true)
  call void @watch(i64* %offered, i64 %seen, i64 {_TURNS // 64}, i1 false)
  ret void
}}
"""
_COUNTER, _WORD = ctypes.POINTER(ctypes.c_int64), ctypes.c_int64

until_changed = machine.loaded(_MODULE, "until_changed", ctypes.CFUNCTYPE(None, _COUNTER, _WORD))
# A worker reports a part as done, and waits for the next offer. A thread that finds the GIL taken
# falls asleep. So the report comes once the GIL is let go, and an offer is answered only when its
# maker has had time to enter a loop.
between_parts = machine.loaded(
    _MODULE, "between_parts", ctypes.CFUNCTYPE(None, _COUNTER, _COUNTER, _WORD)
)
