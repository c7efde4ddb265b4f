"""Converts the fitted models into one stored result per check and protein."""
