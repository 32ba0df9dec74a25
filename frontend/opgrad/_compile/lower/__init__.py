"""From a graph to code."""
