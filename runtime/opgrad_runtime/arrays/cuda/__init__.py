"""The CUDA backend, on CuPy. Nothing here is imported until a tensor goes to the GPU."""
