"""Moves. Each is `move(rng, target, state)`: it keeps the target invariant, and counts what it tried and accepted."""
