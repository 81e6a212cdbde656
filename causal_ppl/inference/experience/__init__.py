"""What real tables have taught about directions, and how `mcmc` uses it where a table does not bear the model out."""
