"""The tuned sampler, in Numba: the methods `mcmc` and `map`. docs/architecture.md has a glossary."""
