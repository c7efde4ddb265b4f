"""Experiment orders: quoting, purchase and reconciliation."""
