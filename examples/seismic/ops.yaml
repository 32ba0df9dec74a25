package: seismic
imports: [waves]

ops:
  - op: record(Tensor speed, Tensor source, Tensor receivers, Tensor pulse) -> Tensor
    doc: The pressure at each receiver after each time step, for a pulse from the source's cell.
    shape: (n, m), (2), (r, 2), (t) -> (t, r)
    dtype: {inputs: float, source: index, receivers: index}
    samples: ["0.5 + t(5, 5) / 20, tensor([2, 2]), tensor([[1, 2], [3, 3]]), t(4)"]
    kernel: waves.record(speed, source, receivers, pulse)
