"""Files of every format to a `Sheet`, and what its cells and its layout mean."""
