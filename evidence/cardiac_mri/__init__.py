"""Cardiac MRI: scan files in, one severity for each participant out."""
