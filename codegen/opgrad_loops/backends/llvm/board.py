"""Sharing one call of machine code among threads, none of which takes the GIL to join in.

The caller posts a job on the board. It and the workers that are awake then claim parts until none
is left, so a sleeping or busy worker never holds a call up.
"""

from __future__ import annotations

import ctypes
import os
import struct
from typing import Any

from llvmlite import binding

from opgrad_loops.backends.llvm import machine, workspace

_IS_X86 = binding.get_process_triple().startswith("x86")
# A few tenths of a millisecond: enough for the Python between two loops, and no more.
_TURNS = 15_000 if _IS_X86 else 0
_PAUSE = "void @llvm.x86.sse2.pause()" if _IS_X86 else "void @llvm.donothing()"
_YIELD = "i32 @SwitchToThread()" if os.name == "nt" else "i32 @sched_yield()"

# The board's words. The first five are the job's, and the rest count parts that Python runs.
_OWNED, _JOB, _LEFT, _FINISHED, _FAILED, _OFFERED, _DONE, _AWAKE = range(8)
# A job: the code, the range's length, the unit of its parts, their number, the first part's
# workspace, the size of each, and the number of words that follow. Those are the code's arguments.
_pack_job = struct.Struct("7q").pack


def _word(name: str, words: str, at: int) -> str:
    return f"%{name} = getelementptr i64, ptr %{words}, i64 {at}"


def _read(*names: str) -> str:
    lines = [
        f"{_word(f'{name}.at', 'job', at)}\n  %{name} = load i64, ptr %{name}.at, align 1"
        for at, name in enumerate(names)
    ]
    return "\n  ".join(lines)


_MODULE = f"""
declare {_PAUSE}
declare {_YIELD}
declare i64 @llvm.smin.i64(i64, i64)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

define internal i64 @bound(i64 %part, i64 %parts, i64 %count, i64 %unit) {{
  %last = sub i64 %unit, 1
  %padded = add i64 %count, %last
  %units = udiv i64 %padded, %unit
  %scaled = mul i64 %units, %part
  %before = udiv i64 %scaled, %parts
  %bound = mul i64 %before, %unit
  %clipped = call i64 @llvm.smin.i64(i64 %bound, i64 %count)
  ret i64 %clipped
}}

define internal i64 @run_part(ptr %job, i64 %left) noinline {{
  {_read("code", "count", "unit", "parts", "spaces", "size", "words")}
  %part = sub i64 %parts, %left
  %next = add i64 %part, 1
  %start = call i64 @bound(i64 %part, i64 %parts, i64 %count, i64 %unit)
  %stop = call i64 @bound(i64 %next, i64 %parts, i64 %count, i64 %unit)
  %all = add i64 %words, 2
  %args = alloca i64, i64 %all
  {_word("second", "args", 1)}
  {_word("rest", "args", 2)}
  {_word("given", "job", 7)}
  store i64 %start, ptr %args
  store i64 %stop, ptr %second
  %bytes = mul i64 %words, 8
  call void @llvm.memcpy.p0.p0.i64(ptr %rest, ptr %given, i64 %bytes, i1 false)
  %offset = mul i64 %part, %size
  %address = add i64 %spaces, %offset
  %space = inttoptr i64 %address to ptr
  %function = inttoptr i64 %code to ptr
  %status = call i64 %function(i64 0, i64 1, ptr %args, ptr %space, i64 %size)
  {_word("note", "space", workspace.HEADER // 8 - 1)}
  store i64 %status, ptr %note
  ret i64 %status
}}

define internal void @take_parts(ptr %board) noinline {{
start:
  {_word("left", "board", _LEFT)}
  {_word("posted", "board", _JOB)}
  {_word("failed", "board", _FAILED)}
  {_word("finished", "board", _FINISHED)}
  br label %claim
claim:
  %claimed = atomicrmw sub ptr %left, i64 1 acquire
  %is_part = icmp sgt i64 %claimed, 0
  br i1 %is_part, label %run, label %end
run:
  %job = load ptr, ptr %posted
  %status = call i64 @run_part(ptr %job, i64 %claimed)
  %earlier = atomicrmw or ptr %failed, i64 %status monotonic
  %others = atomicrmw add ptr %finished, i64 1 release
  br label %claim
end:
  ret void
}}

; Gives the turns that were left when `counter` differed from `seen` or `left` had a part, or 0.
define internal i64 @watch(ptr %counter, i64 %seen, ptr %left, i64 %turns) noinline {{
start:
  br label %turn
turn:
  %remaining = phi i64 [%turns, %start], [%next, %wait]
  %now = load atomic i64, ptr %counter acquire, align 8
  %parts = load atomic i64, ptr %left monotonic, align 8
  %changed = icmp ne i64 %now, %seen
  %has_part = icmp sgt i64 %parts, 0
  %is_late = icmp sle i64 %remaining, 0
  %is_news = or i1 %changed, %has_part
  %stops = or i1 %is_news, %is_late
  br i1 %stops, label %end, label %wait
wait:
  call {_PAUSE}
  %next = sub i64 %remaining, 1
  br label %turn
end:
  ret i64 %remaining
}}

@nothing = internal global i64 0

define i64 @share(ptr %public, ptr %job) {{
start:
  %private = alloca [8 x i64]
  %attempt = cmpxchg ptr %public, i64 0, i64 1 acquire monotonic
  %is_free = extractvalue {{i64, i1}} %attempt, 1
  %board = select i1 %is_free, ptr %public, ptr %private
  {_read("code", "count", "unit", "parts")}
  {_word("left", "board", _LEFT)}
  {_word("posted", "board", _JOB)}
  {_word("failed", "board", _FAILED)}
  {_word("finished", "board", _FINISHED)}
  store ptr %job, ptr %posted
  store atomic i64 0, ptr %failed monotonic, align 8
  store atomic i64 0, ptr %finished monotonic, align 8
  store atomic i64 %parts, ptr %left release, align 8
  call void @take_parts(ptr %board)
  br label %look
look:
  %seen = load atomic i64, ptr %finished acquire, align 8
  %is_over = icmp eq i64 %seen, %parts
  br i1 %is_over, label %end, label %wait
wait:
  %turns = call i64 @watch(ptr %finished, i64 %seen, ptr @nothing, i64 {_TURNS // 8})
  %is_late = icmp sle i64 %turns, 0
  br i1 %is_late, label %give_way, label %look
give_way:  ; the worker may be waiting for this core
  %ignored = call {_YIELD}
  br label %look
end:
  %status = load atomic i64, ptr %failed monotonic, align 8
  store atomic i64 0, ptr %board release, align 8
  ret i64 %status
}}

define void @until_done(ptr %board, i64 %seen) {{
  {_word("done", "board", _DONE)}
  %turns = call i64 @watch(ptr %done, i64 %seen, ptr @nothing, i64 {_TURNS})
  ret void
}}

define void @serve(ptr %board, i64 %seen) {{
start:
  {_word("left", "board", _LEFT)}
  {_word("offered", "board", _OFFERED)}
  {_word("done", "board", _DONE)}
  {_word("awake", "board", _AWAKE)}
  %reported = atomicrmw add ptr %done, i64 1 release
  %rising = atomicrmw add ptr %awake, i64 1 monotonic
  br label %work
work:
  call void @take_parts(ptr %board)
  %turns = call i64 @watch(ptr %offered, i64 %seen, ptr %left, i64 {_TURNS})
  %now = load atomic i64, ptr %offered monotonic, align 8
  %is_same = icmp eq i64 %now, %seen
  %is_early = icmp sgt i64 %turns, 0
  %goes_on = and i1 %is_same, %is_early
  br i1 %goes_on, label %work, label %end
end:
  %falling = atomicrmw sub ptr %awake, i64 1 monotonic
  %delay = call i64 @watch(ptr @nothing, i64 0, ptr @nothing, i64 {_TURNS // 64})
  ret void
}}
"""
_WORD, _ADDRESS = ctypes.c_int64, ctypes.c_void_p
_SHARE = ctypes.CFUNCTYPE(_WORD, _ADDRESS, ctypes.c_char_p)
_share = machine.loaded_by(_MODULE, lambda: _MODULE, "share", _SHARE, vectorise=False)
_until_done, _serve = (
    ctypes.CFUNCTYPE(None, _ADDRESS, _WORD)(_share.engine.get_function_address(name))
    for name in ("until_done", "serve")
)


class Board:
    """It also lets threads wait awake for parts that are Python's, which go by a queue."""

    def __init__(self) -> None:
        self._words = (_WORD * 8)()
        self._address = ctypes.addressof(self._words)

    def run(
        self, code: Any, arguments: bytes, count: int, unit: int, parts: int
    ) -> workspace.Failure | None:
        """Run `code` on parts of `range(count)`, whose bounds go before its `arguments`."""
        space = workspace.borrow(parts)
        size = space.share(parts)
        job = _pack_job(code.address, count, unit, parts, space.address, size, len(arguments) >> 3)
        if not _share(self._address, job + arguments):
            workspace.give_back(space)
            return None
        headers = [space.memory[n * size :][: workspace.HEADER].tobytes() for n in range(parts)]
        statuses = [struct.unpack("q", header[-8:])[0] for header in headers]
        is_short = workspace.NEEDS_MEMORY in statuses
        workspace.give_back(workspace.larger(space.size, 0) if is_short else space)
        units = -(-count // unit)
        for part, (status, header) in enumerate(zip(statuses, headers, strict=True)):
            failure = (status, header) if status else None
            if status == workspace.NEEDS_MEMORY:
                start, stop = [min(count, units * n // parts * unit) for n in (part, part + 1)]
                failure = workspace.run_range(code, start, stop, arguments)
            if failure:
                return failure
        return None

    def awake(self) -> int:
        """How many workers are watching the board."""
        return self._words[_AWAKE]

    def offers(self) -> int:
        return self._words[_OFFERED]

    def note_offer(self) -> None:
        self._words[_OFFERED] += 1

    def serve(self, offers: int) -> None:
        """Report a part of Python's as done, and take parts until a lull or a further offer.

        A thread that finds the GIL taken falls asleep. So the report comes once the GIL is let go,
        and an offer is answered only when its maker has had time to enter a loop.
        """
        _serve(self._address, offers)

    def wait_briefly(self, is_running: Any) -> None:
        """Until a worker reports, if `is_running()`."""
        seen = self._words[_DONE]
        if is_running():
            _until_done(self._address, seen)
