"""Campaigns: screen every protein, order experiments within a budget, and write the submission."""
