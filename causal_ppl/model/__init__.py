"""The priors, the scores of a table, and the generative model."""
