"""Other structure learners and controls, behind the same interface."""
