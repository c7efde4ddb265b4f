"""Writes the simulated dataset that an analyst may read."""
