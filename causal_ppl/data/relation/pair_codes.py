"""What is known of a pair. Stored files and compiled kernels hold these numbers."""

ABSENT, PRESENT, UNKNOWN = 0, 1, -1
