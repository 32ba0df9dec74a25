ops:
  # The tangents of an operator whose entry is `finite_differences`, side by side. The operators
  # that use it test it.
  - op: _finite_differences(Tensor[] operands, Any differences, int size, ScalarType dtype) -> Tensor
    dtype: {inputs: keep, result: dtype}
    complex: true
    role: differences
    shape: (size,)
    kernel:
      CPU: differences(operands, size, dtype.dtype)
