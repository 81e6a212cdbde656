"""The experiment of Krajewska (2021)."""
