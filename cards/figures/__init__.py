"""Figures drawn from a run's ledger rows. The entry point is `catalogue`."""
