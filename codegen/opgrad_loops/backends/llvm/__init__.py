"""Machine code through llvmlite, which nothing outside this package imports."""
