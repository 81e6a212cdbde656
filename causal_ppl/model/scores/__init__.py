"""Marginal likelihoods of a table's column given its parents. `interface` says what a score offers."""
