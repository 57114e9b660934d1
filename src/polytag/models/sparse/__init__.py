"""The `fast` model: n-gram features and a linear solver, in Numba."""
