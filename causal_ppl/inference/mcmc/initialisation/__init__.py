"""From a random start to the bulk of the posterior."""
