"""Turns a run's recorded results into a card: classification, sections, figures and checked prose."""
