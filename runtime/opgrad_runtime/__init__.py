"""Tensors, the dispatcher and the engine. Internal: programs use `opgrad`."""
