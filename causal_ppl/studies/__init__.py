"""Generators, metrics, the study runner and the paper's experiment."""
