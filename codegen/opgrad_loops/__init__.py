"""The loop compiler: from kernels to typed programs, their derivatives and machine code.

It knows arrays, and not tensors. docs/loop-compiler.md is the tour.
"""
