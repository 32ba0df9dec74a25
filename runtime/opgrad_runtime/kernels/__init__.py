"""Functions on arrays and shapes that the built-in declarations name."""
