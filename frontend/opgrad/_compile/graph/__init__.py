"""The graph of a compiled function."""
