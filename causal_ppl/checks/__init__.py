"""Whether a table keeps to the model's assumptions. `examine` runs every check, and each file here holds one kind."""
