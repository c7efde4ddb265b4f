"""Runs and scores agent episodes on generated worlds. See docs/simulation.md."""
