"""All that we know about Numba, JAX and their caches."""
