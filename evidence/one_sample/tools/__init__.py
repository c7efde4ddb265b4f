"""Tools that run for each card: exact estimates and plot data."""
