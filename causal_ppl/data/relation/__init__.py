"""A partly observed relation, and the forms in which one is given."""
