"""Work on bare arrays that many kernels share: threads, buffers, copies, sums."""
