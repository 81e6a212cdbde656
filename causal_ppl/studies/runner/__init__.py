"""Reading a study, and doing and storing its runs."""
