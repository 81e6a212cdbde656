"""Chains as Python sees them: rounds, tempering and checkpoints."""
