"""The regression models that the diagnostics share, fitted for all proteins at once."""
