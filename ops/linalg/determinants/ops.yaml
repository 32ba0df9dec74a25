imports: [opgrad_runtime.kernels.linalg.lapack as lapack, opgrad_runtime.kernels.linalg.spectra as spectra]

templates:
  - &lapack {dtype: {inputs: inexact, refuse: float16}, complex: true}

ops:
  - op: linalg.det(Tensor A) -> Tensor
    doc: The determinant of each matrix. Its derivatives of every order hold at singular matrices too.
    <<: *lapack
    shape: (..., n, n) -> (...)
    variants: [out]
    lowering: linalg.det
    kernel: lapack.call(xp, "det", A)
    samples: ["t(3, 3)", "t(2, 1, 1)", "t(2, 3, 3) * tensor([1, 1, 0])", "t(3, 3) * tensor([1, 0, 0])"]
    invalid: ["t(2, 3)"]
    reference: np.linalg.eigvals(A).prod(-1) if np.iscomplexobj(A) else np.linalg.eigvals(A).prod(-1).real

  - op: det(Tensor input) -> Tensor
    doc: The same as `linalg.det`.
    variants: [method]
    composite: linalg.det(input)
    samples: ["t(2, 2)"]
    reference: input[0, 0] * input[1, 1] - input[0, 1] * input[1, 0]

  - op: _cofactors(Tensor A) -> Tensor
    <<: *lapack
    shape: (..., n, n) -> (..., n, n)
    kernel: spectra.cofactors(xp, A)

  - op: _cofactor_change(Tensor A, Tensor change) -> Tensor
    <<: *lapack
    shape: (..., n, n), (..., n, n) -> (..., n, n)
    kernel: spectra.cofactor_change(xp, A, change)

  - op: linalg.slogdet(Tensor A) -> (Tensor sign, Tensor logabsdet)
    doc: The sign or phase of each determinant and the logarithm of its magnitude; 0 and -inf if singular.
    dtype: {inputs: inexact, refuse: float16, logabsdet: real}
    complex: true
    shape: (..., n, n) -> (...), (...)
    variants: [out]
    lowering: linalg.slogdet
    kernel: tuple(lapack.call(xp, "slogdet", A))
    samples: ["invertible(3)", "invertible(2, 3)"]
    invalid: ["t(2, 3)"]
    reference: (np.sign(np.linalg.det(A)), np.log(abs(np.linalg.det(A))))

  - op: slogdet(Tensor input) -> (Tensor sign, Tensor logabsdet)
    doc: The same as `linalg.slogdet`.
    variants: [method]
    composite: linalg.slogdet(input)
    samples: ["invertible(3)"]
    reference: (np.sign(np.linalg.det(input)), np.log(abs(np.linalg.det(input))))

  - op: logdet(Tensor input) -> Tensor
    doc: The logarithm of each determinant, which is NaN where a real one is negative.
    variants: [method]
    composite: |
      phase, size = linalg.slogdet(input)
      return size + log(phase)
    samples: ["spd(2, 3)"]
    reference: np.log(np.linalg.det(input))
