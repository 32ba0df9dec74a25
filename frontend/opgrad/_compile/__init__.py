"""`opgrad.compile`: trace, derive the backward graph, and emit code for both."""
