"""The method `robust`: bagging on a table, and stacking on a relation."""
