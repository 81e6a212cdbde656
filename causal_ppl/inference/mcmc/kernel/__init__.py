"""The compiled part of the sampler: its state, its density and its moves."""
