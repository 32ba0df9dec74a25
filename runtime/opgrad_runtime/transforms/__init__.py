"""The transforms: each wraps tensors, and handles an operator by calling the level below."""
