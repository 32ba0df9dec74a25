"""Optimising a module for this processor, and loading its machine code."""

from __future__ import annotations

import ctypes
import functools
import os
import threading
from collections.abc import Callable
from typing import Any

import llvmlite
from llvmlite import binding

from opgrad_loops import cache

_WORD, _ADDRESS = ctypes.c_int64, ctypes.c_void_p
# ctypes releases the GIL for the call.
_SIGNATURE = ctypes.CFUNCTYPE(_WORD, _WORD, _WORD, ctypes.c_char_p, _ADDRESS, _WORD)

_lock = threading.Lock()
# A child forked while another thread compiles would wait for that thread for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@functools.cache
def _host() -> tuple[str, str, str]:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    features = binding.get_host_cpu_features().flatten()
    return binding.get_process_triple(), binding.get_host_cpu_name(), features


def _has(feature: str) -> bool:
    return f"+{feature}" in _host()[2].split(",")


@functools.cache
def register_file() -> tuple[int, int]:
    """The bytes in a vector register, and how many there are."""
    if not _host()[0].startswith("x86"):
        return 16, 32
    return (64, 32) if _has("avx512f") else (32, 16) if _has("avx") else (16, 16)


def has_float16() -> bool:
    """Without an instruction to convert it, LLVM would call a library that is not there."""
    return _has("f16c") or _host()[0].startswith(("aarch64", "arm64"))


def _target() -> Any:
    triple, cpu, features = _host()
    return binding.Target.from_triple(triple).create_target_machine(cpu, features, opt=2, jit=True)


def optimised(text: str, target: Any, vectorise: bool = True) -> Any:
    """Unless it is to `vectorise`, the module is only tidied, in a seventh of the time."""
    module = _after_passes(text, target, vectorise, slp=True)
    # LLVM's SLP vectoriser can move a gather from a stack array above the stores to that array.
    if vectorise and "@llvm.masked.gather" in (result := str(module)) and " alloca " in result:
        return _after_passes(text, target, vectorise, slp=False)
    return module


def _after_passes(text: str, target: Any, vectorise: bool, slp: bool) -> Any:
    module = binding.parse_assembly(text)
    module.triple, module.data_layout = target.triple, str(target.target_data)
    module.verify()
    options = binding.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization, options.slp_vectorization = True, slp
    passes = binding.create_pass_builder(target, options)
    if vectorise:
        manager = passes.getModulePassManager()
    else:
        manager = binding.create_new_module_pass_manager()
        manager.add_sroa_pass()
        manager.add_simplify_cfg_pass()
        manager.add_instruction_combine_pass()
        manager.add_loop_rotate_pass()
        manager.add_simplify_cfg_pass()
    manager.run(module, passes)
    return module


def loaded(text: str) -> Any:
    """The function `run` of the module that `text` spells. Its code lives as long as it does."""
    return loaded_by(text, lambda: text)


def loaded_by(
    facts: str,
    write: Callable[[], str],
    name: str = "run",
    signature: Any = _SIGNATURE,
    *,
    vectorise: bool = True,
) -> Any:
    """As `loaded`, for a text that follows from `facts`. It is written only if not on disk."""
    with _lock:
        key, target = cache.digest(facts, _host(), llvmlite.__version__, _own_source()), _target()
        code = cache.read(key)
        if code is None:
            code = target.emit_object(optimised(write(), target, vectorise))
            cache.write(key, code)
        engine = binding.create_mcjit_compiler(binding.parse_assembly(""), target)
        engine.add_object_file(binding.ObjectFileRef.from_data(code))
        engine.finalize_object()
        function: Any = signature(address := engine.get_function_address(name))
        function.engine, function.address = engine, address
        return function


@functools.cache
def _own_source() -> bytes:
    with open(__file__, "rb") as file:
        return file.read()
