"""BDeu, the score of categorical columns."""
