"""From a graph to a decision: what to adjust for, how far a hidden cause could mislead, and what to look at next."""
