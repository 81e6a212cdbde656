"""Posterior draws of a total causal effect.

`question` reads what was asked. `linear` answers it from the sums of products of a table of measurements without
blanks, and `g_formula` from the rows of any other table.
"""
