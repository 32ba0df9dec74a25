"""Reverse mode: recording derivatives and writes, and the backward pass."""
