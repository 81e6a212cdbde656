"""Whether a table keeps to the model's assumptions. `suite` runs every check."""
