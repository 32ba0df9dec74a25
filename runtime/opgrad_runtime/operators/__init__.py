"""The record of an operator, and the checks around its kernels."""
