"""DAGs, CPDAGs, paths and d-separation, on plain arrays."""
