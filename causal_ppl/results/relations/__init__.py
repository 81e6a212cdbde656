"""What is particular to the result of a relation: stacked models, counts, and several relations at once."""
