"""DAGs, CPDAGs and paths, as plain functions on arrays."""
