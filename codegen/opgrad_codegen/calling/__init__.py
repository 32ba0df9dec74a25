"""What a generated function does with its arguments, up to the kernel."""
