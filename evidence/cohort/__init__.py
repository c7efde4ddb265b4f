"""Reads a cohort's dataset, in any supported format, behind one interface."""
