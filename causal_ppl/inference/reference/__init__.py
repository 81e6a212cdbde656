"""Methods "exact" and "numpyro": plain references that the other methods are tested against."""
