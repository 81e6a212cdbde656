"""The one result type, with its summaries, diagnostics and storage."""
