"""Finding what in a table is no measurement of a case, before it is fitted."""
