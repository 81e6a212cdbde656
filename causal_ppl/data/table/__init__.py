"""A table of measurements: its columns, their types, blanks, batches and interventions."""
