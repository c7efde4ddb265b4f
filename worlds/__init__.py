"""Simulated cohorts with ground truth, their lab, the scorer and the agent arena."""
