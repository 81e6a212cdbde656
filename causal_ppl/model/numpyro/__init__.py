"""The generative model in NumPyro."""
