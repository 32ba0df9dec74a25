"""Compiling loops to machine code, and what such loops may call."""
