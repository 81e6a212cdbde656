"""What is known of a pair. Stored files and compiled kernels hold these numbers."""

ABSENT = 0
PRESENT = 1
UNKNOWN = -1
