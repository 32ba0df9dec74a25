"""Turning the repeats that a Python loop leaves in a graph back into a scan.

`periods` finds them, `scans` replaces them, and `rows` first takes a loop's reads and writes of a
whole array out of it. `rewriting` is what they make a new graph with.
"""
