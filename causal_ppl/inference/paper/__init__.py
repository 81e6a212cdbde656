"""Methods "q1" and "q2": the searches of Krajewska (2021), in JAX."""
