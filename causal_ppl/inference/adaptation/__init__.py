"""How the default fits its score to one table, and what it does about the faults that remain."""
