"""What was observed: relations, tables and background knowledge."""
