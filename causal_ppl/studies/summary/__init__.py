"""A finished study's tables and figures."""
