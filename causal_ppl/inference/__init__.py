"""Samplers and searches, and the driver that runs their chains."""
