"""Evidence with a known truth: graphs, the data that they give, and networks from files."""
